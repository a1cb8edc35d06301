"""The noise of the measurements: given or inferred, absolute or relative."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.goals.calibration.discrepancy import discrepancy_factor
from surrogate.goals.calibration.observed import Observed, Series

#: The lognormal prior on a noise that is not given, as a share of the data's size: with these,
#: 95% of it lies from 0.06% to 150%.
MEDIAN_SHARE, LOG_SD = 0.03, 2.0
LEAST_SHARE = 1e-5  # or exact data would have runs chase a posterior of no width
FEWEST_ALONE = 5  # values, below which outputs share one relative noise


@dataclass(frozen=True, eq=False)
class NoiseGroup:
    """Measurements whose covariance over `Noise.sd` is one level times I + U `excess` Uᵀ.

    The level is 1 unless it is `inferred`. Then `estimate` is the present guess of the noise, as a
    share of the data's size. U, the `shapes`, is what a discrepancy term adds.
    """

    rows: Integers
    inferred: bool
    estimate: float = 1.0
    shapes: Matrix | None = None
    excess: Vector | None = None
    widening: float = 1.0  # the level of a given noise, where the simulator cannot explain the data

    @property
    def variances(self) -> Vector | float:
        """The diagonal of the covariance at a level of 1."""
        if self.shapes is None or self.excess is None:
            return 1.0
        return np.asarray(1 + self.shapes**2 @ self.excess)

    def whitened(self, values: Array) -> Array:
        """Of values (m,) or (m, k)."""
        if self.shapes is None or self.excess is None:
            return values
        shrunk = self.shapes * (1 - 1 / np.sqrt(1 + self.excess))
        return np.asarray(values - shrunk @ (self.shapes.T @ values))


@dataclass(frozen=True, eq=False)
class Noise:
    sd: Vector
    groups: tuple[NoiseGroup, ...]

    @classmethod
    def of(cls, observed: Observed, predicted: Vector | None, discrepancy: bool = False) -> Noise:
        """With what is not given estimated from `predicted`, the best match so far."""
        values = observed.values
        best, sd = values if predicted is None else predicted, np.empty(len(values))
        members: dict[tuple[bool, str], list[Integers]] = {}
        for series, rows in zip(observed.series, observed.rows, strict=True):
            inferred = bool(np.isnan(series.sd[0]))
            sd[rows] = _unit(series, best[rows], inferred) * (1 if inferred else series.sd)
            alone = inferred and len(rows) >= FEWEST_ALONE
            members.setdefault((inferred, series.name * alone), []).append(rows)
        groups = []
        for (inferred, _), parts in members.items():
            group = NoiseGroup(rows := np.concatenate(parts), inferred)
            if inferred and predicted is not None:
                share = np.sqrt(np.mean(((values - best) / sd)[rows] ** 2))
                group = replace(group, estimate=float(np.hypot(share, _least(len(rows)))))
                sd[rows] *= group.estimate
            if discrepancy:
                group, shrinking = _with_discrepancy(group, observed, (values - best) / sd)
                sd[rows] *= shrinking
            groups.append(group)
        return cls(sd, tuple(groups))

    @property
    def unknowns(self) -> int:
        return sum(group.inferred for group in self.groups)

    def levels(self, scores: Matrix) -> Matrix:
        """Variances (groups, n), from the normal scores (n, unknowns) of those inferred."""
        levels, inferred = np.ones((len(self.groups), len(scores))), iter(scores.T)
        for level, group in zip(levels, self.groups, strict=True):
            level *= group.widening
            if group.inferred:
                share = MEDIAN_SHARE * np.exp(LOG_SD * np.clip(next(inferred), -20, 20))
                level[:] = (share**2 + LEAST_SHARE**2) / group.estimate**2
        return levels

    def inferred(self, observed: Observed, levels: Matrix) -> dict[str, Vector]:
        """For each output whose noise is inferred, its sd or its share at these `levels`."""
        found = {}
        for group, level in zip(self.groups, levels, strict=True):
            for series, rows in zip(observed.series, observed.rows, strict=True):
                if group.inferred and rows[0] in group.rows:
                    unit = group.estimate if series.relative else self.sd[rows[0]]
                    found[series.name] = unit * np.sqrt(level)
        return found

    def widened(self, residuals: Vector) -> Noise:
        """With each given noise raised to the size of these residuals, by Birge's ratio."""
        white, groups = residuals / self.sd, []
        for group in self.groups:
            ratio = float(np.mean(group.whitened(white[group.rows]) ** 2))
            groups.append(group if group.inferred else replace(group, widening=max(ratio, 1)))
        return replace(self, groups=tuple(groups))

    def guessed_scores(self) -> tuple[Vector, Vector]:
        """The normal scores of the estimates, and generous standard deviations for them."""
        each = [(g.estimate, len(g.rows)) for g in self.groups if g.inferred]
        estimates, counts = np.reshape(each, (-1, 2)).T
        return np.log(estimates / MEDIAN_SHARE) / LOG_SD, 1 / np.sqrt(counts)

    def misfits(self, residuals: Matrix) -> Vector:
        """(n,) the sums of squares of residuals (n, m), whitened."""
        white = [group.whitened((residuals / self.sd).T[group.rows]) for group in self.groups]
        return np.asarray(np.sum(np.vstack(white) ** 2, axis=0))


def _least(count: int) -> float:
    """A few values can be matched exactly, which says nothing of their noise."""
    return max(MEDIAN_SHARE * np.exp(-count / 2), LEAST_SHARE)


def _unit(series: Series, predicted: Vector, inferred: bool) -> Vector | float:
    """What the noise is a multiple of."""
    size = float(np.sqrt(np.mean(series.values**2))) or 1.0
    if series.relative:
        # Weights from the data alone would favour the values that noise has lowered.
        measured = np.maximum(np.abs(series.values), 1e-6 * size)
        return np.clip(np.abs(predicted), measured / 2, measured * 4)
    if not inferred:
        return 1.0
    return (float(series.values.std()) if len(series.values) >= FEWEST_ALONE else 0) or size


def _with_discrepancy(
    group: NoiseGroup, observed: Observed, residuals: Vector
) -> tuple[NoiseGroup, float]:
    """And the share of an inferred noise that is left beside it."""
    parts = [
        discrepancy_factor(series, observed.settings, residuals[rows], group.inferred)
        for series, rows in zip(observed.series, observed.rows, strict=True)
        if rows[0] in group.rows
    ]
    shapes = scipy.linalg.block_diag(*(shapes for shapes, _, _ in parts))
    excess, left = np.concatenate([excess for _, excess, _ in parts]), max(p[2] for p in parts)
    return replace(group, estimate=group.estimate * left, shapes=shapes, excess=excess), left
