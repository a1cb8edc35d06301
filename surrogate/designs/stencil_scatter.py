"""Runs for a ridge that differences cannot measure, because it is noisy or they cost too much."""

import numpy as np

from surrogate.arrays import Matrix
from surrogate.designs.base import Batch, StudyState
from surrogate.designs.stencil_link import gap_fillers
from surrogate.designs.stencil_runs import Kind, corners, draw, observations
from surrogate.errors import TooFewRunsError
from surrogate.models.base import FitContext, Observations
from surrogate.models.ridge import Ridge
from surrogate.models.ridge_fitted import FittedRidge

GROWTH = 0.2  # of the runs, in each batch of corners, which costs a fit
REPEATED = 0.12  # the share of runs that are replicates: they tell noise from a wrong model
CORNERS, FILLERS = 0.7, 0.12  # the rest stay random, to check the model where it will be used


def scattered(state: StudyState, count: int, rng: np.random.Generator) -> Batch:
    """Random points. Under noise, also replicates, and corners once the directions are known.

    At a corner every input is as far from its middle as it can be, so a run says three times as
    much about the directions, and more where the link is steep.
    """
    data = observations(state) if state.runs.done.any() else None
    if data is None or not data.noise:
        return Batch.of(draw(state, count, rng), 1, Kind.SCATTER.tag())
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
        filling = gap_fillers(state, model.scaling, directions, int(FILLERS * count), rng)
        placed = np.vstack([steep, filling])
    # Corners are worth the most, so they are the ones to run twice.
    again = placed if len(placed) >= repeats else data.x[rng.permutation(len(data.y))]
    random = draw(state, count - repeats - len(placed), rng)
    sizes = [len(random), len(placed), repeats]
    tags = np.repeat([Kind.SCATTER.tag(), Kind.CORNER.tag(), Kind.CORNER.tag()], sizes)
    return Batch(np.vstack([random, placed, again[:repeats]]), np.repeat([1.0, 0, 0], sizes), tags)


def _trusted_model(state: StudyState, data: Observations) -> FittedRidge | None:
    """A ridge that leaves little but noise. Short of that, corners would mislead the search."""
    if len(data.y) < 2 * state.inputs.dimension:
        return None
    ridge = Ridge(state.model.rank) if isinstance(state.model, Ridge) else Ridge()
    try:
        model = ridge.fit(data, FitContext(state.fitted, "update", state.seed))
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
