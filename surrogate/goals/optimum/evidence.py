"""The finished runs as the search sees them, and models of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.contracts.posterior import Posterior
from surrogate.emulator.crashes import crash_margin
from surrogate.emulator.joint import Named, run_values
from surrogate.goals.optimum.box import DesignBox
from surrogate.goals.optimum.landscape import Landscape
from surrogate.goals.optimum.models import LocalOutputs
from surrogate.goals.optimum.problem import DesignProblem, greatest
from surrogate.goals.optimum.standing import Standing
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Runs

MOST_FITTED = 120  # runs in a model of the whole box, or twice that under noise
_NEAREST, _NEAREST_AN_INPUT = 12, 4  # runs in a local model
_ROUNDING = 1e-6  # of an output's size, by which a parallel solver's repeats may differ
_SIZING = 8  # first runs, which fix the slack of an equality once and for all


@dataclass(frozen=True, eq=False)
class Evidence:
    """The done ones of `runs` have the `numbers`, the points x, and the `outputs` that matter."""

    problem: DesignProblem
    box: DesignBox
    runs: Runs

    @cached_property
    def numbers(self) -> Integers:
        return np.flatnonzero(self.runs.done)

    @cached_property
    def x(self) -> Matrix:
        return np.asarray(self.runs.points[self.numbers])

    @cached_property
    def outputs(self) -> dict[str, Array]:
        return {n: y[self.numbers] for n, y in self.runs.outputs.items() if n in self.problem.names}

    @cached_property
    def crashed(self) -> Matrix:
        return np.asarray(self.runs.points[self.runs.failed])

    @cached_property
    def taken(self) -> Matrix:
        return np.vstack([self.x, self.crashed])

    def values(self, rows: Integers | slice) -> Named:
        return run_values(self.box.inputs, self.runs, self.numbers[rows])

    @property
    def is_exact(self) -> bool:
        """Whether one run shows all that there is to know of a design."""
        return bool(self.box.chosen.all()) and not self.noisy

    @cached_property
    def standing(self) -> Standing:
        """Of the runs as they came out."""
        terms = self.sized.terms(self.values(slice(None)), len(self.x), 1)
        table, count = greatest(terms.rows[..., 0], terms.owner).T, len(self.problem.objectives)
        losses = table[:, :count]
        return Standing(self.x, losses, table[:, count:], self.box.holds(self.x), losses)

    @cached_property
    def sized(self) -> DesignProblem:
        return self.problem.sized(self.values(slice(_SIZING)))

    @cached_property
    def noisy(self) -> list[str]:
        """The outputs that came out differently at the same point."""
        first, group = equal_rows(self.x)
        return [
            name
            for name, y in self.outputs.items()
            if np.any(np.abs(y - y[first][group]) > _ROUNDING * np.median(np.abs(y), axis=0))
        ]

    def near(self, centre: Vector) -> Landscape:
        """From the nearest runs: enough for a quadratic, or with many inputs for its diagonal."""
        count = min(_NEAREST + _NEAREST_AN_INPUT * self.box.dimension, 2 * MOST_FITTED)
        return self._fitted(np.argsort(self.box.distances(self.x, centre))[:count], centre)

    def everywhere(self, order: Integers) -> Landscape:
        """If there are too many runs, from the first of `order` and others that lie far apart."""
        most = max(MOST_FITTED * (2 if self.noisy else 1), 3 * self.x.shape[1])
        if len(order) <= most:
            return self._fitted(order, None)
        rows, z = list(order[: most * (3 if self.noisy else 1) // 4]), self.box.features(self.x)
        gaps = np.full(len(z), np.inf)
        for turn in range(most):
            if turn == len(rows):
                rows.append(gaps.argmax())
            gaps = np.minimum(gaps, np.sum((z - z[rows[turn]]) ** 2, axis=1))
        return self._fitted(np.unique(rows), None)

    def _fitted(self, rows: Integers, centre: Vector | None) -> Landscape:
        outputs = {name: y[rows] for name, y in self.outputs.items()}
        models = LocalOutputs.of(self.box, self.x[rows], outputs, centre, self.noisy)
        return Landscape(self.sized, models, self._crash_margin)

    @cached_property
    def _crash_margin(self) -> Posterior | None:
        ended = ~self.runs.pending
        return crash_margin(self.box.inputs, self.runs.points[ended], self.runs.failed[ended])
