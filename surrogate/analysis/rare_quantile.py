"""A quantile of a formula under the emulator, however far in a tail, with its interval."""

import numpy as np

from surrogate.analysis.estimate import REACH, Estimate
from surrogate.analysis.normal_space import NormalSpace
from surrogate.analysis.rare_event import (
    BLOCKS,
    DOUBTFUL,
    DRAWS,
    PARTICLES,
    POINTS,
    allowance_for,
    thinned,
)
from surrogate.analysis.response import sobol_engine, variance_of_mean
from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import Excluded
from surrogate.emulator.joint import JointOutputs
from surrogate.formulas import Formula
from surrogate.numerics.design_points import design_points
from surrogate.numerics.importance import NormalMixture
from surrogate.numerics.subset_simulation import subset_simulation

_WIDER = 20  # times the tail: the points that the emulator's error could move into it


def rare_quantile(
    number: Formula, joint: JointOutputs, q: float, excluded: Excluded | None, seen: Vector
) -> Estimate:
    """Among the points that are not `excluded`, sampled as `rare_event` samples an event.

    `seen` has the number in each real run.
    """
    rng, space = np.random.default_rng(0), NormalSpace.of(joint.inputs)
    sign, d = 1 if q > 0.5 else -1, joint.inputs.dimension
    tail = min(q, 1 - q) * (1 - (excluded.share if excluded else 0))

    def level(u: Matrix) -> Vector:
        x = space.points(u)
        values = sign * joint.apply(number, x, joint.means(x)[..., None])[:, 0]
        return np.where(excluded.contains(x), -np.inf, values) if excluded else values

    subset = subset_simulation(level, rng.standard_normal((PARTICLES, d)), rng, np.inf, tail)
    peaks = design_points(
        lambda u: level(u) - subset.threshold, subset.points, joint.inputs.discrete, rng
    )
    proposal = NormalMixture.around([subset.points], rng).with_peaks(peaks)
    u = proposal.from_unit_cube(sobol_engine(d + 1, 0).random(4 * POINTS))
    values, weights = level(u), proposal.importance(u) / len(u)
    value = float(_exceeded(values[:, None], weights[:, None], tail)[0])
    blocks = [each.reshape(BLOCKS, -1).T for each in (values, BLOCKS * weights)]
    sampling = REACH * np.sqrt(variance_of_mean(_exceeded(blocks[0], blocks[1], tail)))

    order = np.argsort(-values)[: np.isfinite(values).sum()]
    beyond = np.cumsum(weights[order])
    sizes = weights[order] / np.maximum(beyond, tail) * (beyond - weights[order] < _WIDER * tail)
    kept, inclusion = thinned(sizes, DOUBTFUL)
    rows, x = order[kept], space.points(u[order[kept]])
    drawn = sign * joint.apply(number, x, joint.joint_draws(x, DRAWS, rng))
    shares = (weights[rows] / inclusion)[:, None]
    moves = _exceeded(drawn, shares, tail) - _exceeded(values[rows, None], shares, tail)
    reach = allowance_for(int(np.sum(sign * seen > value))) * np.abs(
        np.quantile(moves, [0.05, 0.95])
    )
    down, up = np.hypot(reach, sampling)
    return Estimate(sign * value, *sorted([sign * (value - down), sign * (value + up)]))


def _exceeded(values: Matrix, weights: Matrix, tail: float) -> Vector:
    """For each column, the value that rows with a weight of `tail` reach."""
    order = np.argsort(-values, axis=0)
    beyond = np.cumsum(np.take_along_axis(np.broadcast_to(weights, values.shape), order, 0), 0)
    place = np.minimum(np.sum(beyond < tail, axis=0), len(values) - 1)
    return np.asarray(np.take_along_axis(values, order, 0)[place, np.arange(len(place))])
