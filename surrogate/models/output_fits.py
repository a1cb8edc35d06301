"""The scalar fits that one output needs, asked for in rounds so that they can run side by side."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.models.base import Effort, FittedModel
from surrogate.models.components import UNPREDICTABLE, PrincipalComponents
from surrogate.models.constant import FittedConstant, varies

# The variance that compression may lose, as a share of the components' own squared error.
LOSS = {"thorough": 0.1, "update": 0.7, "reuse": 0.7}
PATIENCE = 4  # unpredictable components in a row, after which no more are tried

# How many components have their form searched for at each refit, and how many others try it on.
LEADERS = {"thorough": 2, "update": 1, "reuse": 0}
FOLLOWERS = {"thorough": 64, "update": 2, "reuse": 0}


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
    compressed: bool = False


Rounds: TypeAlias = Generator[list[Job], list[FittedModel], Parts]
_Steps: TypeAlias = Generator[list[Job], list[FittedModel], None]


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
    earlier = (
        {}
        if before is None
        else dict(zip(map(bytes, before.basis), before.components, strict=True))
    )
    starts = [earlier.get(bytes(row)) for row in basis]
    fits = yield [
        Job(table[:, j], None if isinstance(start, FittedConstant) else start, effort)
        for j, start in zip(columns, starts, strict=True)
    ]
    return Parts(offset, basis, tuple(fits), np.zeros(size))


class CompressedFit:
    """Principal components, added until the rest is small beside their error, or unpredictable.

    Searching for a model's form (a kernel, a set of terms) takes far longer than solving for its
    coefficients, and the components of one output tend to share a form. So if `thrifty`, only the
    components with the largest errors are searched, and the others borrow what they find.
    """

    def __init__(
        self, compression: PrincipalComponents, before: Parts | None, effort: Effort, thrifty: bool
    ) -> None:
        self.compression, self.effort, self.thrifty = compression, effort, thrifty
        self.signs = np.ones(len(compression.basis))
        self.starts: list[FittedModel] = []
        self.fits: list[FittedModel] = []
        if before is not None and before.compressed:
            # Directions flip and change places, so each starts from the earlier one most like it.
            overlap = compression.basis @ before.basis.T
            match = np.abs(overlap).argmax(axis=1)
            self.signs = np.where(overlap[np.arange(len(match)), match] < 0, -1.0, 1.0)
            count = min(len(before.components), self._needed(before.components))
            self.starts = [before.components[k] for k in match[:count]]
        self.basis = compression.basis * self.signs[:, None]

    def rounds(self) -> Rounds:
        if self.starts:
            self.fits = yield [self._job(k, start, "reuse") for k, start in enumerate(self.starts)]
        else:
            first = range(min(len(self.basis), max(LEADERS[self.effort], 1)))
            self.fits = yield [self._job(k, None, self.effort) for k in first]
        yield from self._extend()
        if self.starts or self.effort == "thorough":
            yield from self._search()
            yield from self._extend()

        compression, kept = self.compression, len(self.fits)
        explained = compression.explained(self.fits, self.signs)
        if not compression.exact:  # the last components may be nothing but noise
            kept = 1 + int(np.flatnonzero(explained >= UNPREDICTABLE).max(initial=0))
        rest = compression.remainder(kept, float(np.clip(explained[-2:].mean(), 0, 1)))
        basis = self.basis[:kept]
        offset = compression.centre - compression.centre @ basis.T @ basis
        return Parts(offset, basis, tuple(self.fits[:kept]), rest.lost, rest.noise, True)

    def _extend(self) -> _Steps:
        while (count := len(self.fits)) < (needed := self._needed(self.fits)):
            explained = self.compression.explained(self.fits, self.signs)
            if count > PATIENCE and explained[-PATIENCE:].max() < UNPREDICTABLE:
                return
            more = range(count, min(needed, count + max(2, count // 2)))
            self.fits += yield [self._job(k, self.fits[-1], "reuse") for k in more]

    def _search(self) -> _Steps:
        worst_first = np.argsort([-fit.rmse for fit in self.fits]).tolist()
        leaders = worst_first[: LEADERS[self.effort] if self.thrifty else None]
        found = yield [self._job(k, self.fits[k], self.effort) for k in leaders]
        for k, fit in zip(leaders, found, strict=True):
            self.fits[k] = fit
        followers = worst_first[len(leaders) :][: FOLLOWERS[self.effort]]
        nearest = [min(leaders, key=lambda leader: abs(leader - k)) for k in followers]
        tried = yield [
            self._job(k, self.fits[leader], "reuse")
            for k, leader in zip(followers, nearest, strict=True)
        ]
        for k, fit in zip(followers, tried, strict=True):
            self.fits[k] = min(self.fits[k], fit, key=lambda fit: fit.rmse)

    def _job(self, k: int, start: FittedModel | None, effort: Effort) -> Job:
        # Scores are not centred, so that an output that only scales keeps its true zero.
        return Job(self.compression.table @ self.basis[k], start, effort)

    def _needed(self, fits: Sequence[FittedModel]) -> int:
        return self.compression.needed(LOSS[self.effort] * sum(fit.rmse**2 for fit in fits))
