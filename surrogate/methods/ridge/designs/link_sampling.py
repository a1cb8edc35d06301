"""Where a ridge's runs go after its survey: along the directions if known, or else scattered."""

import math

import numpy as np
import scipy

from surrogate.arrays import Matrix
from surrogate.contracts.design import Batch, StudyState
from surrogate.contracts.model import FitContext, Observations
from surrogate.errors import TooFewRunsError
from surrogate.inputs.space import Scaling
from surrogate.methods.ridge.designs.gradient_survey import ActiveSubspace
from surrogate.methods.ridge.designs.tagged_runs import Role, corners, draw, given_rank, inside
from surrogate.methods.ridge.fitted import FittedRidge
from surrogate.methods.ridge.model import Ridge

POOL = 1200
STRETCH = 0.5  # how much further out along the directions a copy of the pool lies
GROWTH = 0.2  # of the runs, in each batch of corners, which costs a fit
REPEATED = 0.12  # the share of runs that are replicates: they tell noise from a wrong model
CORNERS, FILLERS = 0.7, 0.12  # the rest stay random, to check the model where it will be used


def link_batch(
    state: StudyState, found: ActiveSubspace, count: int, rng: np.random.Generator
) -> Batch:
    """Points that fill gaps and, once the link is well covered, as many plain random ones."""
    rank, placed = len(found.directions), int(Role.LINK.among(state.runs.tag).sum())
    count = min(max(count, math.ceil(placed / 8), 2 * rank), state.remaining)
    plain = max(count - max(30 * rank - placed, 0), 0) // 2
    filling = _maximin_points(state, found.scaling, found.directions, count - plain, rng)
    weight = np.repeat([1.0, 0.0], [plain, len(filling)])
    return Batch.of(np.vstack([draw(state, plain, rng), filling]), weight, Role.LINK.tag())


def _maximin_points(
    state: StudyState, scaling: Scaling, directions: Matrix, count: int, rng: np.random.Generator
) -> Matrix:
    """Points (count, d), each far from all other runs along the orthonormal `directions` (k, d).

    They reach into the tails, where a link fitted to random points makes most of its error. Across
    the directions they are random, so they also show any part that is not a ridge.
    """
    drawn = draw(state, POOL + 2 * count, rng)
    z = scaling(drawn)
    along = z @ directions.T
    middle = along.mean(axis=0)
    whitening = np.linalg.inv(np.linalg.qr(along - middle, mode="r")) * np.sqrt(len(z))
    # The regression of z on its projection, so that stretched points respect any correlation.
    shift = (along - middle) @ whitening @ whitening.T @ directions
    if (correlation := state.inputs.correlation) is not None:
        shift = shift @ correlation
    stretched = inside(state.inputs, scaling.inverse(z + STRETCH * shift))
    pool = np.vstack([drawn, stretched[state.viable(stretched)]])
    u, made = (
        (scaling(points) @ directions.T - middle) @ whitening
        for points in (pool, state.runs.points)
    )

    radius = np.sum(u * u, axis=1)
    worth = np.maximum(np.exp(-radius / 20), 0.3)
    worth[radius > max(radius[: len(drawn)].max(), 17 + 2 * len(directions))] = 0
    # A front or a peak needs closer runs, and shows as a steep slope between the nearest two.
    apart = state.runs.done & (Role.LINK.among(state.runs.tag) | (state.runs.weight > 0))
    if apart.sum() > 2 and (sd := np.std(state.values[apart])) > 0:
        distances, nearest = scipy.spatial.KDTree(made[apart]).query(u, k=2)
        rise = np.abs(np.diff(state.values[apart][nearest])[:, 0]) / sd
        worth *= np.sqrt(1 + np.minimum(rise / (distances.sum(axis=1) + 0.02), 8))

    gap = scipy.spatial.KDTree(made).query(u)[0]
    chosen = []
    for _ in range(count):
        chosen.append(np.argmax(gap * worth))
        gap = np.minimum(gap, np.linalg.norm(u - u[chosen[-1]], axis=1))
    return pool[chosen]


def scattered(state: StudyState, count: int, rng: np.random.Generator) -> Batch:
    """Random points. Under noise, also replicates, and corners once the directions are known.

    At a corner every input is as far from its middle as it can be, so a run says three times as
    much about the directions, and more where the link is steep.
    """
    data = state.observations if state.runs.done.any() else None
    if data is None or not data.noise:
        return Batch.of(draw(state, count, rng), 1, Role.SCATTER.tag())
    count = min(max(count, round(GROWTH * len(state.runs))), state.remaining)
    model = _trusted_model(state, data)
    repeats = 0
    if state.replicates is None and len(data.y) > state.inputs.dimension:
        owed = REPEATED * (len(state.runs) + count) - data.repeats
        repeats = int(np.clip(owed, 0, min(count // 3, len(data.y))))
    placed = np.empty((0, state.inputs.dimension))
    if model is not None:
        steep = _steep_corners(state, model, int(CORNERS * (count - repeats)), rng)
        directions = np.linalg.qr(model.projection.T)[0].T
        filling = _maximin_points(state, model.scaling, directions, int(FILLERS * count), rng)
        placed = np.vstack([steep, filling])
    # Corners are worth the most, so they are the ones to run twice.
    again = placed if len(placed) >= repeats else data.x[rng.permutation(len(data.y))]
    random = draw(state, count - repeats - len(placed), rng)
    sizes = [len(random), len(placed), repeats]
    tags = np.repeat([Role.SCATTER.tag(), Role.CORNER.tag(), Role.CORNER.tag()], sizes)
    return Batch(np.vstack([random, placed, again[:repeats]]), np.repeat([1.0, 0, 0], sizes), tags)


def _trusted_model(state: StudyState, data: Observations) -> FittedRidge | None:
    """A ridge that leaves little but noise. Short of that, corners would mislead the search."""
    if len(data.y) < 2 * state.inputs.dimension:
        return None
    try:
        model = Ridge(given_rank(state)).fit(data, FitContext(state.fitted, "update", state.seed))
    except TooFewRunsError:
        return None
    # A few replicates may understate the noise, and a small misfit does little harm.
    return model if model.misfit < max(data.noise or 0, 0.03 * model.sd) < model.sd / 2 else None


def _steep_corners(
    state: StudyState, model: FittedRidge, count: int, rng: np.random.Generator
) -> Matrix:
    """Corners drawn by how much they would cut the error that comes from the directions."""
    pool = corners(state, 10 * count + 20, rng)
    pool = pool[state.viable(pool)]
    typical = model.project(draw(state, 500, rng))
    u = model.project(pool)
    slopes, usual = model.link_gradient(u), model.link_gradient(typical)
    worth = _squared_length(slopes, usual.T @ usual / len(usual))
    # Far out along the directions the link is unknown, and would absorb what the run says.
    radius = _squared_length(u - typical.mean(axis=0), np.atleast_2d(np.cov(typical.T)))
    chance = np.minimum(worth, 4 * model.rank) ** 2 * np.exp(-radius / 5) + 1e-12
    return pool[np.argsort(rng.exponential(size=len(pool)) / chance)[:count]]


def _squared_length(rows: Matrix, covariance: Matrix) -> Matrix:
    return np.asarray(np.sum(rows @ np.linalg.pinv(covariance) * rows, axis=1))
