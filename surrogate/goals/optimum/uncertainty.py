"""Statistics over the uncertain inputs at any design, from one model of all the inputs together."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from surrogate.analysis.estimate import REACH, Estimate
from surrogate.analysis.event import Event
from surrogate.analysis.normal_space import NormalSpace
from surrogate.analysis.rare_event import EventSample
from surrogate.analysis.response import sobol_engine
from surrogate.arrays import Array, Matrix, Vector
from surrogate.emulator.joint import Named, input_values
from surrogate.formulas import Statistic, Values
from surrogate.goals.optimum.at_design import OutputsAtDesign
from surrogate.goals.optimum.landscape import Landscape
from surrogate.goals.optimum.problem import score_key
from surrogate.goals.optimum.standing import Standing
from surrogate.goals.optimum.tails import TailEdge
from surrogate.numerics.blocks import in_blocks
from surrogate.runs import Runs

#: Points for a mean or a spread at any design, and at the one where that is corrected.
_FEW, _MANY = 64, 2048
#: A tail's probability is sampled to about 3%, so a limit on one is kept by twice that.
_SAMPLING = 0.06


@dataclass(frozen=True, eq=False)
class UncertainLandscape(Landscape):
    """The statistics are sampled in full at one `design`, and followed from there by few points.

    A standard error of one takes a source to be off by as much at every point, which overstates it.
    """

    runs: Runs
    design: Vector
    measured: dict[object, Estimate] = field(default_factory=dict)
    allowance: float = _SAMPLING
    before: UncertainLandscape | None = None  # the landscape whose samples this one shares

    candidates: ClassVar[int] = 32
    points_a_design: ClassVar[int] = _FEW

    @classmethod
    def of(cls, plain: Landscape, runs: Runs, design: Vector) -> UncertainLandscape:
        return cls(plain.problem, plain.models, plain.crash_margin, runs, design)

    def at(self, design: Vector) -> UncertainLandscape:
        return self if np.array_equal(design, self.design) else self.of(self, self.runs, design)

    def measured_at(self, design: Vector) -> UncertainLandscape:
        here, measured = self.at(design), {}
        for statistic in self.problem.statistics:
            if statistic.kind == "P":
                sample = EventSample.of(here._event(statistic))
                measured[statistic.key] = sample.as_asked(sample.rarer_probability())
        return replace(here, measured=measured, before=here)

    def hopeful(self) -> UncertainLandscape:
        return replace(self, allowance=-_SAMPLING, before=self.before or self)

    def conditioned(self, pending: Matrix) -> UncertainLandscape:
        return replace(self, models=self.models.conditioned(pending), before=self.before or self)

    def values(self, designs: Matrix) -> Values:
        sampled = self.before or self
        named = self._named(designs, self._plain[_FEW], self._averaged)
        values = self._moments(named, len(designs), _FEW)
        values = {key: value + sampled._corrections[key] for key, value in values.items()}
        for statistic, (edge, side) in sampled._tails.items():
            named = self._named(designs, edge.u, statistic.of.names)
            moved = side * _by_design(sampled._level(statistic, named), len(designs), len(edge.u))
            if statistic.kind == "quantile":
                values[statistic.key] = side * edge.moved(moved)
                continue
            score = side * (edge.score(moved) + self.allowance / max(-ndtri(edge.share), 1))
            if statistic.key in self.measured:
                score = self._scores_of(self.measured[statistic.key])
            values |= {score_key(statistic.key): score, statistic.key: ndtr(score)}
        box = self.models.box
        fixed = input_values(box.inputs, designs)
        return values | {n: v for n, v in fixed.items() if box.chosen[box.inputs.slices[n]].all()}

    def run_for(self, design: Vector, standing: Standing, rng: Generator) -> Vector:
        """Of the formula that is most in doubt here, the run that cuts most variance from it."""
        outlook, tails = self.outlook(design[None]), (self.before or self)._tails
        mean, high = (np.append(outlook.losses(k), outlook.excesses(k)) for k in (0, 1))
        doubt, count = (high - mean) / standing.spreads, outlook.objectives
        doubt[count:] /= 1 + (mean[count:] / (high - mean + 1e-100)[count:]) ** 2 / 4
        formulas = self.problem.formulas
        odds = doubt[: len(formulas)] + 1e-100
        formula = formulas[rng.choice(len(formulas), p=odds / odds.sum())]
        samples = [tails[each][0].u for each in formula.statistics if each in tails]
        if formula.names or len(samples) < len(formula.statistics) or not samples:
            samples.append(self._plain[_FEW])
        u = np.vstack(samples)
        x = self._points(design[None], u)
        options = self._points(design[None], np.vstack([u, 1.25 * u, u.mean(axis=0)]))
        names = {*formula.names, *(name for each in formula.statistics for name in each.of.names)}
        worth = rng.random(len(options)) * 1e-12
        for output in self.models.only(names).outputs.values():
            process, z, at = output.process, output.chart(x), output.chart(options)
            explained = np.sum(process.covariance(z, at) ** 2, axis=0) / process.at(z)[1].sum()
            worth += explained / (process.at(at)[1] + process.kernel.nugget(at))
        if (crash := self.crash_margin) is not None:
            worth *= ndtr(-crash.mean(options) / np.sqrt(crash.variance(options)))
        return np.asarray(options[worth.argmax()])

    @cached_property
    def _plain(self) -> dict[int, Matrix]:
        """Even samples of the normal variables, each with a mean of 0 and a variance of 1."""
        cube = sobol_engine(int(np.sum(~self.models.box.chosen)), 0).random(_MANY)
        samples = {count: ndtri(cube[:count].clip(1e-9, 1 - 1e-9)) for count in (_FEW, _MANY)}
        return {count: (u - u.mean(axis=0)) / u.std(axis=0) for count, u in samples.items()}

    def _points(self, designs: Matrix, u: Matrix) -> Matrix:
        """Each design with each of the normal variables u."""
        chosen = self.models.box.chosen
        normal = np.zeros((len(u), len(chosen)))
        normal[:, ~chosen] = u
        x = NormalSpace.of(self.models.box.inputs).points(normal)
        return np.where(chosen, designs[:, None], x).reshape(-1, len(chosen))

    def _named(self, designs: Matrix, u: Matrix, names: tuple[str, ...]) -> Named:
        return self.models.perturbed(self._points(designs, u), names)

    @cached_property
    def _bare(self) -> tuple[str, ...]:
        return tuple({name: 0 for formula in self.problem.formulas for name in formula.names})

    @cached_property
    def _of_moments(self) -> list[Statistic]:
        return [each for each in self.problem.statistics if each.kind in ("mean", "std")]

    @cached_property
    def _averaged(self) -> tuple[str, ...]:
        return (*self._bare, *(name for each in self._of_moments for name in each.of.names))

    def _moments(self, named: Named, designs: int, points: int) -> dict[object, Array]:
        """Means and standard deviations, with the means that bare names stand for."""
        found: dict[object, Array] = {
            name: _by_design(named[name], designs, points).mean(axis=0) for name in self._bare
        }
        for each in self._of_moments:
            sample = _by_design(each.of(named), designs, points)
            found[each.key] = sample.mean(axis=0) if each.kind == "mean" else sample.std(axis=0)
        return found

    @cached_property
    def _corrections(self) -> dict[object, Array]:
        models, design = self.models.only(self._averaged), self.design[None]
        few, many = (
            self._moments(models.named(self._points(design, u)), 1, count)
            for count, u in self._plain.items()
        )
        return {key: many[key] - few[key] for key in few}

    @cached_property
    def _tails(self) -> dict[Statistic, tuple[TailEdge, float]]:
        """For each statistic that needs one: its edge, and 1 or -1 for the upper or lower tail."""
        found = {}
        for statistic in self.problem.statistics:
            if statistic.kind in ("P", "quantile"):
                limit = self.problem.limits.get(statistic.key)
                share = limit if statistic.level is None else 1 - statistic.level
                found[statistic] = self._tail(statistic, share)
        return found

    def _tail(self, statistic: Statistic, share: float | None) -> tuple[TailEdge, float]:
        models = self.models.only(statistic.of.names)

        def block(u: Matrix) -> Vector:
            values = self._level(statistic, models.named(self._points(self.design[None], u)))
            return np.broadcast_to(values[:, 0], len(u))

        def level(u: Matrix) -> Vector:
            return side * in_blocks(block, u, models.rows_at_once(1))

        plain, rng = self._plain[_FEW], np.random.default_rng(0)
        side = -1.0 if (np.mean(block(plain) > 0) if share is None else share) > 0.5 else 1.0
        return TailEdge.of(level, plain.shape[1], share and min(share, 1 - share), rng), side

    def _level(self, statistic: Statistic, named: Named) -> Array:
        """The number of a quantile, or the margin of an event."""
        if statistic.kind == "quantile":
            return np.asarray(statistic.of(named))
        return self._events[statistic].margins(named)

    @cached_property
    def _events(self) -> dict[Statistic, Event]:
        return {each: self._event(each) for each in self.problem.statistics if each.kind == "P"}

    def _event(self, statistic: Statistic) -> Event:
        joint = OutputsAtDesign.at(self.models.only(statistic.of.names), self.design)
        return Event.of(statistic.of, joint, self.runs)

    def _scores_of(self, probability: Estimate) -> Matrix:
        """Laid out as the draws of `values` are, with all its doubt given to the first source."""
        ends = np.clip([probability, probability.high, probability.low], 1e-12, 1 - 1e-12)
        middle, high, low = ndtri(ends)
        first = (np.arange(self.models.sources) == 0) / REACH
        return np.array(
            [[middle, *middle + np.outer([high - middle, low - middle], first).ravel()]]
        )


def _by_design(values: Array, designs: int, points: int) -> Array:
    """(points, *shape, designs, draws) from (*shape, designs × points, draws)."""
    shape, draws = values.shape[:-2], values.shape[-1]
    whole = np.broadcast_to(values, (*shape, designs * points, draws))
    return np.moveaxis(whole.reshape(*shape, designs, points, draws), -2, 0)
