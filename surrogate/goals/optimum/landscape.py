"""What the models expect of any design, and what running it may gain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import erfcx, log_ndtr, ndtr

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.contracts.posterior import Posterior
from surrogate.formulas import Values
from surrogate.goals.optimum.models import LocalOutputs, reaches
from surrogate.goals.optimum.problem import DesignProblem, Terms, greatest

if TYPE_CHECKING:
    from surrogate.goals.optimum.standing import Standing

#: Past the edge of the crashes, their doubt counts for this little. The objective there is pure
#: extrapolation, whose promise would else outweigh any small chance.
_BEYOND = 0.1
_SURE = 1e4  # standard errors, which stand for no doubt at all


@dataclass(frozen=True, eq=False)
class Outlook:
    """Each term's `mean` (terms, n), and how far one standard error takes it `down` and `up`."""

    mean: Matrix
    down: Matrix
    up: Matrix
    owner: Integers
    slack: Vector
    objectives: int

    @cached_property
    def is_limit(self) -> Mask:
        return np.asarray(self.owner >= self.objectives)

    def shifted(self, errors: float) -> Matrix:
        """Each term, higher by this many standard errors."""
        reach = self.up if errors > 0 else self.down
        return np.asarray(self.mean + errors * reach * (self.slack == 0)[:, None])

    def losses(self, errors: float = 0.0) -> Matrix:
        """The objectives (n, objectives)."""
        return greatest(self.shifted(errors), self.owner)[: self.objectives].T

    def excesses(self, errors: float = 0.0) -> Matrix:
        """(n, requirements), above 0 where one is not met."""
        return greatest(self.shifted(errors), self.owner)[self.objectives :].T

    def log_feasibility(self, boldness: float = 1.0) -> Vector:
        """Requirements count as independent, and the terms of one as moving together."""
        reach = boldness * np.where(self.mean > 0, self.down, self.up)
        with np.errstate(all="ignore"):
            score = np.nan_to_num(self.mean / reach, nan=-_SURE).clip(-_SURE, _SURE)
        return np.asarray(log_ndtr(-greatest(score, self.owner)[self.objectives :]).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Benchmark:
    """The `front` (m, objectives) that a design must beat, in units of each objective's `size`."""

    front: Matrix
    size: Vector

    def gain(self, losses: Matrix) -> Vector:
        """By how much each row beats every point of the front, in its best objective for that.

        With one objective this is the plain improvement. It is the maximin fitness.
        """
        return np.asarray(((self.front - losses[:, None]) / self.size).max(axis=2).min(axis=1))

    def corner(self, losses: Vector) -> Vector:
        """The limits that `losses` must get under to gain more, or inf where there is none."""
        best = ((self.front - losses) / self.size).argmax(axis=1)
        own = best[:, None] == np.arange(len(losses))
        return np.asarray(np.where(own, self.front, np.inf).min(axis=0))

    def log_improvement(self, outlook: Outlook, boldness: float = 1.0) -> Vector:
        """log(expected gain × the chance of feasibility), with errors times `boldness`."""
        mean = self.gain(outlook.losses())
        sd = boldness * (self.gain(outlook.losses(-1)) - mean)
        sd = np.maximum(sd, np.abs(mean) / _SURE + 1e-150)
        return np.log(sd) + log_unit_improvement(mean / sd) + outlook.log_feasibility(boldness)


def log_unit_improvement(z: Vector) -> Vector:
    """log(φ(z) + z Φ(z)), which does not underflow (Ament and others, 2024)."""
    low, high = np.minimum(z, 0), np.maximum(z, 0)
    tail = np.log1p(low * np.sqrt(np.pi / 2) * erfcx(-low / np.sqrt(2))) - low**2 / 2
    body = np.log(np.exp(-(high**2) / 2) + high * ndtr(high) * np.sqrt(2 * np.pi))
    return np.asarray(np.where(z < 0, tail, body) - np.log(2 * np.pi) / 2)


@dataclass(frozen=True, eq=False)
class Landscape:
    """The problem under the `models`. After a crash, not crashing is one more requirement."""

    problem: DesignProblem
    models: LocalOutputs
    crash_margin: Posterior | None

    #: The designs worth trying at random in a search of the whole box.
    candidates: ClassVar[int] = 512
    points_a_design: ClassVar[int] = 1

    def values(self, designs: Matrix) -> Values:
        """For the formulas, with the draws of `LocalOutputs.perturbed`."""
        return self.models.perturbed(designs)

    def at(self, design: Vector) -> Landscape:
        """With any statistics sampled at this design."""
        return self

    def measured_at(self, design: Vector) -> Landscape:
        """For this design alone, with any probabilities as exact as they can be."""
        return self

    def hopeful(self) -> Landscape:
        """With the error of any sampling taken to be in the design's favour."""
        return self

    def run_for(self, design: Vector, standing: Standing, rng: Generator) -> Vector:
        """The run that tells most about this design."""
        return design

    def conditioned(self, pending: Matrix) -> Landscape:
        return replace(self, models=self.models.conditioned(pending))

    def outlook(self, designs: Matrix) -> Outlook:
        rows = self.models.rows_at_once(1 + 2 * self.models.sources) // self.points_a_design + 1
        blocks = [self._terms(designs[at : at + rows]) for at in range(0, len(designs), rows)]
        draws, owner, slack = np.hstack([b.rows for b in blocks]), blocks[0].owner, blocks[0].slack
        mean, (down, up) = draws[..., 0], reaches(draws)
        if (crash := self.crash_margin) is not None:
            mean, doubt = np.vstack([mean, crash.mean(designs)]), np.sqrt(crash.variance(designs))
            down, up = np.vstack([down, doubt * _BEYOND]), np.vstack([up, doubt])
            owner, slack = np.append(owner, owner[-1] + 1), np.append(slack, 0)
        return Outlook(mean, down, up, owner, slack, len(self.problem.objectives))

    def _terms(self, designs: Matrix) -> Terms:
        return self.problem.terms(self.values(designs), len(designs), 1 + 2 * self.models.sources)
