"""The scalar fits that one output needs, asked for in rounds so that they can run side by side."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.models.base import FittedModel
from surrogate.models.components import UNPREDICTABLE, Compression
from surrogate.models.constant import FittedConstant, varies

Effort: TypeAlias = Literal["thorough", "update", "reuse"]

# The variance that compression may lose, as a share of the components' own squared error.
LOSS = {"thorough": 0.1, "update": 0.5, "reuse": 0.5}
FIRST_ROUND = 2
PATIENCE = 4  # unpredictable components in a row, after which no more are tried
LESSER: dict[Effort, Effort] = {"thorough": "update", "update": "reuse", "reuse": "reuse"}
FULL_EFFORT = 2  # how many components, those with the largest errors, get the effort asked for


class Job(NamedTuple):
    """One scalar to fit, with a value for each finished run."""

    values: Vector
    previous: FittedModel | None
    effort: Effort


@dataclass(frozen=True)
class Parts:
    """See `FittedOutput`, which has these fields."""

    offset: Vector
    basis: Matrix
    components: tuple[FittedModel, ...]
    lost: Vector
    lost_noise: float = 0.0


Rounds: TypeAlias = Generator[list[Job], list[FittedModel], Parts]


def fit_separately(table: Matrix, points: int, before: Parts | None, effort: Effort) -> Rounds:
    """A component for each column of `table` (n, size) that varies."""
    size = table.shape[1]
    changing = varies(table)
    columns = np.flatnonzero(changing) if changing.any() else np.array([0])
    basis = (columns[:, None] == np.arange(size)).astype(float)
    offset = np.where(basis.any(axis=0), 0.0, table[0])
    if not changing.any():
        return Parts(
            offset, basis, (FittedConstant.of(float(table[0, 0]), points),), np.zeros(size)
        )
    earlier, _ = _nearest(basis, before)
    fits = yield [
        Job(table[:, j], start, effort) for j, start in zip(columns, earlier, strict=True)
    ]
    return Parts(offset, basis, tuple(fits), np.zeros(size))


def fit_compressed(compression: Compression, before: Parts | None, effort: Effort) -> Rounds:
    """Principal components, added until the rest is small beside their error or unpredictable."""
    earlier, signs = _nearest(compression.basis, before)
    basis = compression.basis * signs[:, None]
    if before is None or earlier[0] is None:
        count = min(FIRST_ROUND, len(basis))
    else:
        count = min(len(before.components), compression.needed(_allowed(before.components, effort)))
    urgent = np.argsort([-(start.rmse if start else np.inf) for start in earlier[:count]])
    fits: list[FittedModel] = []
    while len(fits) < count:
        jobs = []
        for k in range(len(fits), count):
            start = earlier[k] or (fits[-1] if fits else None)
            full = start is None or k in urgent[:FULL_EFFORT]
            # Scores are not centred, so that an output that only scales keeps its true zero.
            jobs.append(
                Job(compression.table @ basis[k], start, effort if full else LESSER[effort])
            )
        fits += yield jobs
        explained = compression.explained(fits, signs)
        if count > PATIENCE and explained[-PATIENCE:].max() < UNPREDICTABLE:
            break
        count = min(compression.needed(_allowed(fits, effort)), count + max(2, count // 2))
    kept = len(fits)
    if not compression.exact:  # the last components may be nothing but noise
        kept = 1 + int(np.flatnonzero(explained >= UNPREDICTABLE).max(initial=0))
    rest = compression.remainder(kept, float(np.clip(explained[-2:].mean(), 0, 1)))
    offset = compression.centre - compression.centre @ basis[:kept].T @ basis[:kept]
    return Parts(offset, basis[:kept], tuple(fits[:kept]), rest.lost, rest.noise)


def _allowed(fits: "list[FittedModel] | tuple[FittedModel, ...]", effort: Effort) -> float:
    return LOSS[effort] * sum(fit.rmse**2 for fit in fits)


def _nearest(basis: Matrix, before: Parts | None) -> tuple[list[FittedModel | None], Vector]:
    """For each direction, the earlier component most like it, and the sign that makes it so.

    Principal directions flip and change places as runs are added.
    """
    if before is None or isinstance(before.components[0], FittedConstant):
        return [None] * len(basis), np.ones(len(basis))
    overlap = basis @ before.basis.T
    match = np.abs(overlap).argmax(axis=1)
    best = overlap[np.arange(len(basis)), match]
    starts = [before.components[k] if like else None for k, like in zip(match, best, strict=True)]
    return starts, np.where(best < 0, -1.0, 1.0)
