"""The design that promises most within one region."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix, Vector
from surrogate.goals.optimum.descent import Descent
from surrogate.goals.optimum.landscape import Benchmark, Landscape
from surrogate.numerics.groups import new_rows

#: Where a design is as good as the best, its expected improvement is 0.4 standard errors. This
#: many times as much is then the end of a 90% interval.
PLAUSIBLE = 4.0
#: The hope and the caution of each `Descent`, in standard errors. Between them they come near the
#: greatest expected improvement, which is too steep beside a constraint to be climbed directly.
_ATTITUDES = ((-0.5, 1.2), (0.6, 0.3))
_MOST_STARTS = 12
_FARTHER = 3.0  # times the trust region, where the wary descent may go


@dataclass(frozen=True, eq=False)
class Step:
    """A `design`, and the logarithm of its expected improvement relative to the optimum's size."""

    design: Vector
    log_improvement: float

    @property
    def gain(self) -> float:
        """What it might plausibly gain."""
        return PLAUSIBLE * float(np.exp(min(self.log_improvement, 50)))


@dataclass(frozen=True, eq=False)
class Prospect:
    """What is to be gained over the `benchmark` by designs other than those `taken`."""

    landscape: Landscape
    benchmark: Benchmark
    taken: Matrix
    boldness: float = 1.0

    def best_of(self, designs: Matrix) -> Step | None:
        designs = designs[new_rows(designs, self.taken)]
        if not len(designs):
            return None
        scores = self.benchmark.log_improvement(self.landscape.outlook(designs), self.boldness)
        return Step(designs[scores.argmax()], float(scores.max()))

    def step(
        self, regions: list[Matrix], candidates: Matrix, start: Vector | None = None
    ) -> Step | None:
        """The best of the candidates, and of descents from `start` and from the best of them."""
        drawn = self.best_of(candidates)
        if drawn is None:
            return None
        starts = drawn.design if start is None else start, drawn.design
        ends = [
            Descent(
                self.landscape, self.benchmark, corners, hope * max(self.boldness, 1), caution
            ).end(at)
            for (hope, caution), at, corners in zip(_ATTITUDES, starts, regions, strict=True)
        ]
        if self.landscape.crash_margin is not None:  # only a run near the edge can narrow it
            ends.append(Descent(self.landscape, self.benchmark, regions[1], 0, 0.02).end(starts[0]))
        return self.best_of(np.vstack([*ends, drawn.design]))

    def step_near(self, centre: Vector, radius: float, rng: Generator) -> Step | None:
        box = self.landscape.models.box
        candidates = box.near(np.tile(centre, (self.landscape.candidates // 4, 1)), radius, rng)
        return self.step(
            [box.around(centre, _FARTHER * radius), box.around(centre, radius)], candidates, centre
        )

    def step_anywhere(
        self, good: Matrix, rng: Generator, start: Vector | None = None
    ) -> Step | None:
        """Half the candidates lie around the designs that are `good`."""
        box, half = self.landscape.models.box, self.landscape.candidates // 2
        around = box.near(good[rng.integers(len(good), size=half)], 0.5, rng)
        return self.step(
            [box.whole] * 2, np.vstack([box.spread(box.whole, half, rng), around]), start
        )

    def step_from_afar(self, rng: Generator) -> Step | None:
        """By many descents, since the models themselves may have many local optima."""
        box = self.landscape.models.box
        descent = Descent(self.landscape, self.benchmark, box.whole, *_ATTITUDES[1])
        starts = box.spread(box.whole, min(box.dimension, _MOST_STARTS), rng)
        return self.best_of(np.vstack([descent.end(start) for start in starts]))

    def after(self, pending: Matrix) -> Prospect:
        """As if the pending runs had come out as predicted: the kriging believer."""
        if not len(pending):
            return self
        taken = np.vstack([self.taken, pending]) if len(self.taken) else self.taken
        after = replace(self, landscape=self.landscape.conditioned(pending), taken=taken)
        return after.believing(pending) if len(self.taken) else after

    def believing(self, pending: Matrix) -> Prospect:
        """With the predictions of the pending runs, where feasible, as designs to beat."""
        if not len(pending):
            return self
        outlook = self.landscape.outlook(pending)
        believed = outlook.losses()[(outlook.excesses() <= 0).all(axis=1)]
        front = np.vstack([self.benchmark.front, believed])
        return replace(self, benchmark=replace(self.benchmark, front=front))
