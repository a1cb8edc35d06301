"""Subset simulation: reaching a rare part of the normal distribution, a tenth at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.random import Generator

from surrogate.arrays import Integers, Matrix, Vector

type Level = Callable[[Matrix], Vector]

STEPS = 10  # of each Markov chain, so a tenth of the points start the next subset
RAREST = 1e-12  # beyond which the inputs' quantiles are cut off
_ACCEPTANCE = 0.4
#: Points of one chain are alike, which multiplies the variance of each subset's share by this.
_CORRELATION = 4.0


@dataclass(frozen=True, eq=False)
class Subset:
    """Standard normal `points` given that their `values` reach `threshold`, chain after chain.

    That has a `probability`, which is estimated with this `relative_error`.
    """

    points: Matrix
    values: Vector
    threshold: float
    probability: float
    relative_error: float


def subset_simulation(
    level: Level,
    start: Matrix,
    rng: Generator,
    target: float = 0.0,
    rarest: float = RAREST,
) -> Subset:
    """The subset where `level` is above `target`, or the last before that or before `rarest`.

    `start` is a plain sample. Each subset keeps the highest tenth of the one before, and Markov
    chains from those points fill it again (Au and Beck, 2001).
    """
    found = Subset(start, level(start), -np.inf, 1.0, 0.0)
    size, steps = len(start), np.array([0.6, 0.6])
    while found.threshold < target and found.probability > 1.5 * rarest:
        values = found.values
        kept = max(size // STEPS, int(size * rarest / found.probability))
        threshold = min(float(np.sort(values)[-kept - 1]), target)
        if not np.any(values > threshold):  # a plateau at the top
            threshold = float(values[values < threshold].max(initial=-np.inf))
        share = float(np.mean(inside := values > threshold))
        if threshold <= found.threshold or not share:
            break
        seeds = np.resize(rng.permutation(np.flatnonzero(inside)), size // STEPS)
        points, values = _chains(level, found, np.sort(seeds), threshold, steps, rng)
        added = np.sqrt(_CORRELATION * (1 - share) / (share * size))
        error = float(np.hypot(found.relative_error, added))
        found = Subset(points, values, threshold, found.probability * share, error)
    return found


def _chains(
    level: Level, before: Subset, seeds: Integers, threshold: float, steps: Vector, rng: Generator
) -> tuple[Matrix, Vector]:
    """By moves u √(1 - s²) + s ξ, which keep the normal distribution. It adapts the `steps` s.

    Far in a tail, a move along the slope has to be short. So every other move leaves that
    direction alone, and can be long enough to renew the rest.
    """
    u, value, slope = before.points[seeds], before.values[seeds], _steepest(before)
    points, values = [], []
    for turn in range(STEPS):
        across = turn % 2 if u.shape[1] > 1 else 0
        step = np.minimum(steps[across] * rng.uniform(0.5, 1.5, (len(u), 1)), 1)
        move = (np.sqrt(1 - step**2) - 1) * u + step * rng.standard_normal(u.shape)
        if across:
            move -= np.outer(move @ slope, slope)
        accepted = (trial := level(u + move)) > threshold
        u, value = u + move * accepted[:, None], np.where(accepted, trial, value)
        steps[across] = min(steps[across] * np.exp(1.5 * (accepted.mean() - _ACCEPTANCE)), 2)
        points.append(u)
        values.append(value)
    return np.stack(points, axis=1).reshape(-1, u.shape[1]), np.stack(values, axis=1).ravel()


def _steepest(subset: Subset) -> Vector:
    """The direction of the least-squares plane through the values."""
    values = np.clip(subset.values, -1e100, 1e100)
    centred = subset.points - subset.points.mean(axis=0)
    scaled = (values - values.mean()) / (values.std() or 1)
    slope = scipy.sparse.linalg.lsqr(centred, scaled, iter_lim=8)[0]
    return np.asarray(slope / (np.linalg.norm(slope) or 1))
