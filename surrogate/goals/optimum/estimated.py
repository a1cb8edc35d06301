"""The search where no run shows a design's worth: under noise, or with inputs that stay uncertain.

The answer is the best design that the models are sure of, and the last runs are made there.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surrogate.analysis.estimate import REACH
from surrogate.arrays import Integers, Matrix, Vector
from surrogate.formulas import Values
from surrogate.goals.optimum.descent import Descent
from surrogate.goals.optimum.landscape import Landscape
from surrogate.goals.optimum.search import CHECKS, DesignSearch
from surrogate.goals.optimum.standing import Standing
from surrogate.goals.optimum.steps import Prospect, Step
from surrogate.goals.optimum.uncertainty import UncertainLandscape
from surrogate.numerics.groups import equal_rows

_WARY = 0.5  # standard errors against each objective, so that no answer rests on extrapolation
#: A design is chosen REACH standard errors inside each limit. The runs that check it move the
#: models a little, and it stands unless they leave it fewer than this many.
_STILL_INSIDE = 1.0
_MOST_MOVES = 4  # of the design at which the statistics are sampled
_MOVED = 0.03  # of the box, within which a sample still serves


@dataclass(frozen=True, eq=False)
class EstimatedSearch(DesignSearch):
    @cached_property
    def standing(self) -> Standing:
        """With one objective, only its first design can be the answer."""
        if self._checked is not None:
            return self._checked[1]
        return self._unchecked

    @cached_property
    def checks(self) -> int:
        """How many of the last runs were made at the answer."""
        return 0 if self._checked is None else self._runs_at_last_design

    def values(self, rows: Integers) -> Values:
        landscape = self._settled[0] if self._checked is None else self._checked[0]
        designs = self.standing.designs[rows]
        return (landscape.at(designs[0]) if self._several else landscape).values(designs)

    @cached_property
    def gain(self) -> float:
        """Until there are runs enough for each input's curvature, the models' word is worthless."""
        standing, few = self.standing, len(self.evidence.x) < 2 * self.evidence.x.shape[1] + 8
        given_up = standing.benchmark.gain(self._unchecked.benchmark.front).max()
        gain = self._first_step.gain + max(given_up, 0)
        return float(max(gain, standing.gain_since(0)) if few else gain)

    @cached_property
    def reach(self) -> float:
        if not (self.checks and self.evidence.problem.limits):
            return self.gain
        hopeful, standing = self._settled[0].hopeful(), self.standing
        descent = Descent(hopeful, standing.benchmark, self.evidence.box.whole, 0, 0)
        losses = hopeful.outlook(descent.end(standing.designs[0])).losses()
        return self.gain + float(standing.benchmark.gain(losses).max(initial=0))

    def next_run(self, pending: Matrix, remaining: int) -> Vector:
        if remaining <= CHECKS < len(self.evidence.x) // 3:
            return self.check(pending, CHECKS - remaining)
        step = self._step(pending) if len(pending) else self._first_step
        return self._run_for(step.design, pending)

    def check(self, pending: Matrix, turn: int) -> Vector:
        """All at one design, though the models move in between, or else spread along the front."""
        if turn and not self._several:
            latest = pending if len(pending) else self.evidence.runs.points
            return self._run_for(self.evidence.box.designs(latest)[-1], pending)
        good = self._unchecked.leaders
        return self._run_for(good[turn * (len(good) - 1) // (CHECKS - 1)], pending)

    def _run_for(self, design: Vector, pending: Matrix) -> Vector:
        landscape = self._settled[0].at(design).conditioned(pending)
        return landscape.run_for(design, self._unchecked, self.rng(pending))

    @cached_property
    def _first_step(self) -> Step:
        return self._step(self.evidence.x[:0])

    def _step(self, pending: Matrix) -> Step:
        standing = self._unchecked
        good = standing.leaders
        prospect = Prospect(self._settled[0], standing.benchmark, pending[:0]).after(pending)
        step = prospect.step_anywhere(good, self.rng(pending), None if self._several else good[0])
        assert step is not None  # any design may be run again
        return step

    @property
    def _several(self) -> bool:
        return len(self.evidence.problem.objectives) > 1

    @cached_property
    def _tried(self) -> Matrix:
        """The designs that have been run, the latest first."""
        designs = self.evidence.box.designs(self.evidence.x[::-1])
        return designs[equal_rows(designs)[0]]

    @cached_property
    def _settled(self) -> tuple[Landscape, Matrix]:
        """The models with their statistics sampled at the best design, and that design if one."""
        evidence, box = self.evidence, self.evidence.box
        landscape = evidence.everywhere(np.arange(len(evidence.x))[::-1])
        if not box.chosen.all():
            landscape = UncertainLandscape.of(landscape, evidence.runs, self._tried[0])
        if self._several:
            return landscape, self._tried[:0]
        drawn = box.spread(box.whole, landscape.candidates // 2, self.rng(evidence.x[:0]))
        designs = np.vstack([self._tried[: landscape.candidates // 2], drawn])
        standing, sampled_at = _judged(landscape, designs), self._tried[0]
        best = designs[standing.order[0]]
        for left in reversed(range(_MOST_MOVES)):
            ends = Descent(landscape, standing.benchmark, box.whole, -_WARY, 1.01 * REACH).end(best)
            options = _judged(landscape, np.vstack([ends, best]))
            merit = standing.merit_of(options.losses, options.excesses)
            best = options.designs[np.lexsort([merit, ~options.feasible])[0]]
            if not left or box.chosen.all() or box.distances(best[None], sampled_at)[0] < _MOVED:
                break
            landscape, sampled_at = landscape.at(best), best
        return landscape, best[None]

    @cached_property
    def _unchecked(self) -> Standing:
        landscape, best = self._settled
        count = landscape.candidates * (4 if self._several else 1)
        standing = _judged(landscape, np.vstack([best, self._tried[:count]]))
        if not self._several:
            return replace(standing, eligible=np.arange(len(standing.designs)) == 0)
        rows = standing.best  # each is judged again, with the statistics sampled there
        for row in rows:
            own = _judged(landscape.at(standing.designs[row]), standing.designs[[row]])
            standing = standing.with_row(row, own)
        return replace(standing, eligible=np.isin(np.arange(len(standing.designs)), rows))

    @cached_property
    def _runs_at_last_design(self) -> int:
        designs = self.evidence.box.designs(self.evidence.x[::-1])
        return int(np.argmin(np.append((designs == designs[0]).all(axis=1), False)))

    @cached_property
    def _checked(self) -> tuple[Landscape, Standing] | None:
        """If the last runs share a design that is feasible, and as good as any within the doubt."""
        if self._several or self._runs_at_last_design < CHECKS - 1:
            return None
        landscape, others = self._settled[0].measured_at(self._tried[0]), self._unchecked
        own = _judged(landscape, self._tried[:1], _STILL_INSIDE)
        behind = -others.benchmark.gain(own.losses)[0]
        if not own.feasible[0] or behind > max(self._first_step.gain, self.aim):
            return None
        return landscape, others.with_row(0, own)


def _judged(landscape: Landscape, designs: Matrix, caution: float = REACH) -> Standing:
    outlook = landscape.outlook(designs)
    eligible = landscape.models.box.holds(designs)
    return Standing(
        designs, outlook.losses(_WARY), outlook.excesses(caution), eligible, outlook.losses()
    )
