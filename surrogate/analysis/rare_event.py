"""The probability of an event under the emulator, however rare, with its interval.

Subset simulation and a search for design points find where the event may be, and importance
sampling there measures it. Joint draws of the emulator at doubtful points show what it could be.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from surrogate.analysis.estimate import REACH, Estimate
from surrogate.analysis.event import Event
from surrogate.analysis.normal_space import NormalSpace
from surrogate.analysis.response import BLOCK_ENTRIES, sobol_engine, variance_of_mean
from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.numerics.design_points import design_points
from surrogate.numerics.importance import NormalMixture
from surrogate.numerics.subset_simulation import RAREST, Subset, subset_simulation

PARTICLES = 1000  # of each subset, which has only to find the event
POINTS = 2**12  # of the importance sample, which then has an error of about 3%
MOST_POINTS = 2**18
PRECISION = 0.015  # the relative standard error of sampling that an answer may keep
MOST_INPUTS = 1000  # for a goal, whose every step costs in proportion to them
DOUBTFUL = 256  # points at which the emulator is drawn jointly
DRAWS = 256
# A tail holds few runs, and a model errs more there than its posterior knows. Without this factor,
# a polynomial's 90% intervals cover 77% of the probabilities in benchmarks/statistics_coverage.py.
TAIL_ALLOWANCE = 1.25
# Where no run lies, it extrapolates. With that factor alone, over a third of its intervals miss.
UNTRIED_ALLOWANCE = 3.0
BLOCKS = 16  # of quasi-random points, whose scatter gives their error
#: With fewer effective points the mixture has missed the event's shape, and chains do better.
_FEWEST_EFFECTIVE = 25
_FEWEST_PREDICTED = 0.2  # of the points that may be in the event; else the prediction gets its own
_MORE_PARTICLES = 2**14


@dataclass(frozen=True, eq=False)
class EventSample:
    """Standard normal points `u` whose `weights` integrate over wherever the event may be.

    `event` is the rarer of the event that was asked for and its opposite. `nearest` is the last
    subset: in the event, by some chance, or else as near to it as any point is likely to come.
    """

    event: Event
    u: Matrix
    weights: Vector
    nearest: Subset
    proposal: NormalMixture | None  # None if the points are those of chains
    seed: int

    @classmethod
    def of(cls, event: Event, seed: int = 0) -> EventSample:
        rng, space = np.random.default_rng(seed), NormalSpace.of(event.joint.inputs)
        start = rng.standard_normal((PARTICLES, space.inputs.dimension + 1))
        margins = event.margin(space.points(start[:, 1:]))
        if np.mean(margins > 0) > 0.5 and event.excluded is None:
            event = event.opposite

        def with_luck(u: Matrix) -> Vector:
            """With a variable for the emulator's error, chains follow density times chance."""
            return event.margin(space.points(u[:, 1:]), u[:, 0])

        def predicted(u: Matrix) -> Vector:
            return event.margin(space.points(u))

        nearest = subset_simulation(with_luck, start, rng)
        found = [nearest.points[:, 1:]]
        if nearest.threshold == 0 and np.mean(predicted(found[0]) > 0) < _FEWEST_PREDICTED:
            found.append(subset_simulation(predicted, start[:, 1:], rng).points)
        points = event.joint.points[-PARTICLES:]
        seen = space.variables(points[event.margin(points) > 0])
        near = np.vstack([found[-1][:: max(1, PARTICLES // max(4 * len(seen), 16))], seen])
        peaks = design_points(predicted, near, space.inputs.discrete, rng)
        proposal = NormalMixture.around(found, rng).with_peaks(peaks)
        u = proposal.from_unit_cube(sobol_engine(start.shape[1], seed).random(POINTS))
        sample = cls(event, u, proposal.importance(u) / POINTS, nearest, proposal, seed)
        shares = sample.weights * sample.chance
        if nearest.threshold < 0 or shares.sum() ** 2 > _FEWEST_EFFECTIVE * (shares @ shares):
            return sample
        count = min(_MORE_PARTICLES, 4 * BLOCK_ENTRIES // start.shape[1])
        nearest = subset_simulation(with_luck, rng.standard_normal((count, start.shape[1])), rng)
        u = nearest.points[:: max(1, count // POINTS), 1:]
        chance = np.maximum(ndtr(event.standardised(space.points(u))[0]), 1e-6)
        return cls(event, u, nearest.probability / len(u) / chance, nearest, None, seed)

    @cached_property
    def space(self) -> NormalSpace:
        return NormalSpace.of(self.event.joint.inputs)

    @cached_property
    def x(self) -> Matrix:
        return self.space.points(self.u)

    @cached_property
    def standardised(self) -> tuple[Vector, Matrix]:
        return self.event.standardised(self.x)

    @cached_property
    def chance(self) -> Vector:
        """That each point is in the event."""
        return np.asarray(ndtr(self.standardised[0]))

    def doubtful(self, scores: Vector) -> tuple[Integers, Vector]:
        """Some rows, drawn by the doubt that these standardised margins leave, and new weights."""
        doubt = np.sqrt(ndtr(scores) * ndtr(-scores))
        rows, inclusion = thinned(self.weights * doubt * (doubt > RAREST), DOUBTFUL)
        return rows, self.weights[rows] / inclusion

    def rarer_probability(
        self, precision: float = PRECISION, allowance: float = TAIL_ALLOWANCE
    ) -> Estimate:
        """Of `event` as predicted. Sampling errs by `precision` of it, or too little to matter.

        The interval has what draws of the emulator take from the predicted event, and add to it,
        times `allowance`.
        """
        rng, scores = np.random.default_rng([self.seed, 1]), self.standardised[0]
        (rows, weights), inside = self.doubtful(scores), scores > 0
        rough = float(self.weights @ inside)
        lost = gained = np.zeros(DRAWS)
        if len(rows):
            draws = self.event.draws(self.x[rows], DRAWS, rng)
            lost = np.minimum(weights * inside[rows] @ ~draws / (rough or 1), 1)
            gained = weights * ~inside[rows] @ draws
        spread = float(np.std(lost - gained / rough)) if rough else np.inf
        value, error = self._predicted(inside, max(precision, min(spread / 4, 0.04)))
        down, up = allowance * np.quantile(gained - value * lost, [0.05, 0.95]) * [-1, 1]
        up = max(up, 0)
        # A normal posterior also puts the event where it is not, which hides what could be lost.
        down = np.clip(down, value * (1 - np.sqrt(value / (value + up or 1))), value)
        low = value - np.hypot(down, (value - down) * np.expm1(-REACH * error))
        high = value + np.hypot(up, (value + up) * np.expm1(REACH * error))
        if self.nearest.threshold < 0:
            high = max(high, RAREST)
        return Estimate(*np.clip([value, low, high], 0, 1))

    def as_asked(self, rarer: Estimate) -> Estimate:
        """The probability of the event that was asked for."""
        return rarer if self.event.sign > 0 else Estimate(1 - rarer, 1 - rarer.high, 1 - rarer.low)

    def _predicted(self, inside: Mask, precision: float) -> tuple[float, float]:
        """The probability of the event as predicted, and its relative standard error."""
        terms = self.weights * inside * len(inside)
        if self.proposal is None:
            return float(terms.mean()), self.nearest.relative_error
        d = self.u.shape[1]
        engine = sobol_engine(d + 1, self.seed).fast_forward(POINTS)
        while terms.any():
            blocks = terms.reshape(BLOCKS, -1).mean(axis=1)
            error = float(np.sqrt(variance_of_mean(blocks)) / terms.mean())
            if error <= precision or len(terms) >= min(MOST_POINTS, 8 * BLOCK_ENTRIES // d):
                return float(terms.mean()), error
            more = [terms]
            for _ in range(len(terms) // POINTS):
                u = self.proposal.from_unit_cube(engine.random(POINTS))
                holds = self.event.margin(self.space.points(u)) > 0
                more.append(np.zeros(POINTS))
                more[-1][holds] = self.proposal.importance(u[holds])
            terms = np.concatenate(more)
        return 0.0, 0.0


def allowance_for(runs_in_tail: int) -> float:
    """For a model whose runs were not chosen for this tail."""
    return TAIL_ALLOWANCE + (UNTRIED_ALLOWANCE - TAIL_ALLOWANCE) / (1 + runs_in_tail) ** 2


def thinned(sizes: Vector, count: int) -> tuple[Integers, Vector]:
    """Up to `count` rows, sampled systematically in proportion to `sizes`, and their chances."""
    if not sizes.any():
        return np.empty(0, dtype=np.int64), np.empty(0)
    inclusion = count * sizes / sizes.sum()
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(inclusion) + 0.5), prepend=0))
    return rows, np.minimum(inclusion[rows], 1)
