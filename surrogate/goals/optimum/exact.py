"""The search of an exact simulator, whose answer is a real run.

Steps in a trust region go down from the best run. Once they gain no more, the runs explore: by
expected improvement over the whole box, and down from runs that lie in other valleys.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from surrogate.analysis.estimate import REACH
from surrogate.arrays import Integers, Matrix, Vector
from surrogate.formulas import Values
from surrogate.goals.optimum.evidence import MOST_FITTED
from surrogate.goals.optimum.landscape import Benchmark
from surrogate.goals.optimum.search import DesignSearch
from surrogate.goals.optimum.standing import Standing
from surrogate.goals.optimum.steps import PLAUSIBLE, Prospect, Step
from surrogate.numerics.groups import new_rows

_SHRINK = 0.48  # the trust region against the runs around its centre, so that failures narrow it
_LEAST_RADIUS = 0.1  # in a narrower one, steps crawl along a ridge and rounding hides its slope
#: Standard errors are multiplied by these. A step down should be greedy. And a model that has
#: seen one valley is too sure that there is no other.
_GREEDY, _BOLD = 0.6, 4.0
_SETTLED = 0.1  # of the aim: a descent that may gain less is over
_POLISHED = 1e-7  # of the optimum's size, below which not even a spare run goes to it
_VENTURE = 0.3  # of an input's range
_POLL = 0.08  # of an input's range
_POISED = 10.0  # the leverage up to which nearby runs speak for a point: at a third of the way
_APART = 0.1  # in each input, as a root mean square, from which two runs may lie in two valleys
_PROMISING = 0.1  # of the way to the best run, which a step in another valley must promise
_MOST_VALLEYS = 8
#: A run must stay the best for this many more, and for this many for each input, unless the model
#: rules out a better one.
_PATIENCE, _PATIENCE_AN_INPUT = 10, 8


@dataclass(frozen=True, eq=False)
class ExactSearch(DesignSearch):
    """For one objective."""

    @cached_property
    def standing(self) -> Standing:
        return self.evidence.standing

    def values(self, rows: Integers) -> Values:
        return self.evidence.values(rows)

    @cached_property
    def gain(self) -> float:
        """The models say what is left nearby. What lies elsewhere, they and the history share."""
        near = max(step.gain if step else 0.0 for step in (self._first_step, self._towards_crash))
        patience = _PATIENCE + _PATIENCE_AN_INPUT * self.evidence.box.dimension
        lately = self.standing.gain_since(len(self.evidence.x) - patience)
        if near > self._settled or lately <= near or self._poll(self.evidence.x[:0]):
            return max(near, lately)
        far = self._first_leap.gain if self._first_leap else 0.0
        return max(near, min(far, lately))

    def next_run(self, pending: Matrix, remaining: int) -> Vector | None:
        turn, first, settled = (
            len(self.evidence.taken) + len(pending),
            self._first_step,
            self._settled,
        )
        if turn % 2 and first and first.gain < self.aim:
            venture = self._venture(pending)
            if venture and venture.gain > self.aim:
                return venture.design
        descending = first and first.gain > (_POLISHED if turn % 4 == 3 else settled)
        if descending and (down := self._step(pending) if len(pending) else first):
            return down.design
        if not len(pending) and (halfway := self._towards_crash) and halfway.gain > settled:
            return halfway.design
        step = self._poll(pending) or (self._step_in_another_valley(pending) if turn % 4 else None)
        step = step or (self._leap(pending) if len(pending) else self._first_leap)
        return step.design if step else None

    def check(self, pending: Matrix, turn: int) -> Vector | None:
        """Half where the model could be wrong, and half in the widest gaps, whatever it says."""
        if turn % 2:
            box, taken = self.evidence.box, np.vstack([self.evidence.taken, pending])
            designs = box.spread(box.whole, 256, self.rng(pending))
            gaps = cdist(box.features(designs), box.features(taken[-4096:])).min(axis=1)
            if gaps.any():
                return np.asarray(designs[gaps.argmax()])
        step = self._leap(pending)
        return step.design if step else None

    @cached_property
    def _first_step(self) -> Step | None:
        return self._step(self.evidence.x[:0])

    @cached_property
    def _first_leap(self) -> Step | None:
        return self._leap(self.evidence.x[:0])

    @property
    def _settled(self) -> float:
        """A large constant in the objective makes a descent no less worth finishing."""
        return _SETTLED * self.aim * min(1, self.standing.gain_since(0) or 1)

    @property
    def _centre(self) -> Vector:
        return np.asarray(self.evidence.x[self.standing.order[0]])

    def _step(self, pending: Matrix) -> Step | None:
        centre = self._centre
        prospect, radius = self._near, self._radius(centre)
        if len(pending):  # the greedy step is under way, so this one hedges it
            prospect = replace(prospect.after(pending), boldness=1.0)
            radius *= 1 + len(pending) % 2
        return prospect.step_near(centre, radius, self.rng(pending))

    def _venture(self, pending: Matrix) -> Step | None:
        """A long, bold step. A descent that stalls on a ridge has not looked far along it."""
        prospect = replace(self._near.after(pending), boldness=_BOLD)
        return prospect.step_near(self._centre, _VENTURE, self.rng(pending))

    @cached_property
    def _towards_crash(self) -> Step | None:
        """Half way to a crash beside the best run: the edge may be anywhere between the two."""
        box, centre, crashed = self.evidence.box, self._centre, self.evidence.crashed
        distances = box.distances(crashed, centre)
        if distances.min(initial=np.inf) > _POLL:
            return None
        nearest = crashed[[distances.argmin()]]
        outlook, halfway = (
            self._near.landscape.outlook(nearest),
            box.snapped((nearest + centre) / 2),
        )
        gain = self.standing.benchmark.gain(outlook.losses())[0]
        useful = gain > 0 and self.standing.violation(outlook.excesses())[0] == 0
        if useful and new_rows(halfway, self.evidence.taken)[0]:
            return Step(halfway[0], float(np.log(gain / PLAUSIBLE)))
        return None

    def _poll(self, pending: Matrix) -> Step | None:
        """A step along an input, while the runs near the best leave the slope that way unknown.

        Descents gather on a bound or a line, and a model of those may be sure of a false optimum.
        """
        box, centre = self.evidence.box, self._centre
        free, taken = box.numeric & ~box.inputs.discrete, np.vstack([self.evidence.taken, pending])
        origin, axes = box.unit(centre[None]), _POLL * np.eye(len(free))[free]
        probes = box.snapped(box.points(origin + np.vstack([axes, -axes])))
        probes = np.where(np.vstack([axes, axes]) > 0, probes, centre)
        near = taken[box.distances(taken, centre) < 2 * _POLL]
        steps, known = ((box.unit(x) - origin)[:, free] / _POLL for x in (probes, near))
        scatter = known.T @ known + 1e-6 * np.eye(len(axes))
        leverage = np.einsum("ij,ji->i", steps, np.linalg.solve(scatter, steps.T))
        return self._near.best_of(probes[leverage > _POISED])

    def _leap(self, pending: Matrix) -> Step | None:
        order = self.standing.order
        good = self.evidence.x[order[: 1 + len(order) // 4]]
        prospect, rng = self._wide.after(pending), self.rng(pending)
        steps = [prospect.step_anywhere(good, rng)]
        if steps[0] and steps[0].gain < self.aim:
            steps.append(prospect.step_from_afar(rng))
        return max(filter(None, steps), key=lambda step: step.log_improvement, default=None)

    def _step_in_another_valley(self, pending: Matrix) -> Step | None:
        standing, box, rng = self.standing, self.evidence.box, self.rng(pending)
        wide, least = self._wide.after(pending), standing.merit[standing.order[0]]
        for row in islice(self._heads_of_valleys(), _MOST_VALLEYS):
            merit, head = standing.merit[[row]], standing.designs[row]
            own = Benchmark(merit[None], merit - least + self.aim * standing.benchmark.size)
            radius = self._radius(head)
            rival = replace(wide, benchmark=own).believing(
                pending[box.distances(pending, head) < 2 * radius]
            )
            glance = rival.best_of(box.near(np.tile(head, (64, 1)), radius, rng))
            if glance and glance.gain > _PROMISING:
                return rival.step_near(head, radius, rng)
        return None

    def _heads_of_valleys(self) -> Iterator[int]:
        """Runs with a hill between them and the nearest better run, the best first."""
        standing, box = self.standing, self.evidence.box
        order = standing.order[:256]
        x, shares = standing.designs[order], np.linspace(0.1, 0.9, 5)[:, None]
        for rank, row in enumerate(order[1:], 1):
            distances = box.distances(x[:rank], x[rank])
            if distances.min() > _APART * box.dimension**0.5:
                path = box.snapped(x[rank] + shares * (x[distances.argmin()] - x[rank]))
                outlook = self._wide.landscape.outlook(path)
                if (
                    standing.merit_of(outlook.losses(), outlook.excesses()).max()
                    >= standing.merit[row]
                ):
                    yield row

    def _radius(self, centre: Vector) -> float:
        """From the ball that holds enough runs for a plane, so it needs no history."""
        box = self.evidence.box
        distances = np.sort(box.distances(self.evidence.taken, centre))
        reach = distances[min(box.dimension + 1, len(distances) - 1)]
        return float(max(_SHRINK * reach / box.dimension**0.25, _LEAST_RADIUS))

    @cached_property
    def _near(self) -> Prospect:
        landscape = self.evidence.near(self._centre)
        return Prospect(landscape, self.standing.benchmark, self.evidence.taken, _GREEDY)

    @cached_property
    def _wide(self) -> Prospect:
        """The doubt where runs have crashed can never be removed, so it must not draw more."""
        crashed = self.evidence.crashed[-MOST_FITTED:]
        landscape = self.evidence.everywhere(self.standing.order).conditioned(crashed)
        return Prospect(landscape, self.standing.benchmark, self.evidence.taken, _BOLD)


@dataclass(frozen=True, eq=False)
class FrontSearch(ExactSearch):
    """For several objectives. Each run goes where the front is likely to be beaten by most."""

    @cached_property
    def gain(self) -> float:
        """Most of it is a gap in the front, which is certain and needs no allowance for luck."""
        if (leap := self._first_leap) is None:
            return 0.0
        hoped = self._wide.landscape.outlook(leap.design[None]).losses(-REACH)
        return float(
            np.clip(self.standing.benchmark.gain(hoped)[0], leap.gain / PLAUSIBLE, leap.gain)
        )

    def next_run(self, pending: Matrix, remaining: int) -> Vector | None:
        step = self._leap(pending) if len(pending) else self._first_leap
        return step.design if step else None

    def _leap(self, pending: Matrix) -> Step | None:
        prospect = replace(self._wide, boldness=1.0).after(pending)
        return prospect.step_anywhere(self.standing.leaders, self.rng(pending))
