"""Runs that fill the gaps along a ridge's directions, once those are known."""

import math

import numpy as np

from surrogate.arrays import Matrix
from surrogate.designs.base import Batch, StudyState
from surrogate.designs.stencil_runs import Kind, draw, inside
from surrogate.designs.stencil_survey import Subspace
from surrogate.inputs.space import Scaling

POOL = 1200
STRETCH = 0.5  # how much further out along the directions a copy of the pool lies


def link_batch(state: StudyState, found: Subspace, count: int, rng: np.random.Generator) -> Batch:
    """Points that fill gaps and, once the link is well covered, as many plain random ones."""
    rank, placed = len(found.directions), int(Kind.LINK.among(state.runs.tag).sum())
    count = min(max(count, math.ceil(placed / 8), 2 * rank), state.remaining)
    plain = max(count - max(30 * rank - placed, 0), 0) // 2
    filling = gap_fillers(state, found.scaling, found.directions, count - plain, rng)
    weight = np.repeat([1.0, 0.0], [plain, len(filling)])
    return Batch.of(np.vstack([draw(state, plain, rng), filling]), weight, Kind.LINK.tag())


def gap_fillers(
    state: StudyState, scaling: Scaling, directions: Matrix, count: int, rng: np.random.Generator
) -> Matrix:
    """Points (count, d), each far from all other runs along the orthonormal `directions` (k, d).

    They reach into the tails, where a link fitted to random points makes most of its error. Across
    the directions they are random, so they also show any part that is not a ridge.
    """
    from scipy.spatial import KDTree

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
    apart = state.runs.done & (Kind.LINK.among(state.runs.tag) | (state.runs.weight > 0))
    if apart.sum() > 2 and (sd := np.std(state.values[apart])) > 0:
        distances, nearest = KDTree(made[apart]).query(u, k=2)
        rise = np.abs(np.diff(state.values[apart][nearest])[:, 0]) / sd
        worth *= np.sqrt(1 + np.minimum(rise / (distances.sum(axis=1) + 0.02), 8))

    gap = KDTree(made).query(u)[0]
    chosen = []
    for _ in range(count):
        chosen.append(np.argmax(gap * worth))
        gap = np.minimum(gap, np.linalg.norm(u - u[chosen[-1]], axis=1))
    return pool[chosen]
