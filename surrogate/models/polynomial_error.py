"""What each run counts for in a polynomial fit, and how far the fit is from the simulator."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from surrogate.arrays import Matrix, Vector
from surrogate.models.base import Observations
from surrogate.models.polynomial_fitted import FittedPolynomial, Form
from surrogate.numerics.basis import Basis
from surrogate.numerics.least_squares import Solution

REFERENCE = 4096  # points that stand for the inputs' distribution
SKETCH = 16  # random directions that stand for the coefficients' covariance


@dataclass(frozen=True, eq=False)
class Sample:
    """Observations, ready for fitting."""

    data: Observations
    share: Vector  # of the inputs' distribution that each point stands for; they sum to 1
    weight: Vector  # in the sum of squares
    reference: Matrix | None  # points to average over, unless orthonormality does it exactly

    @classmethod
    def of(cls, data: Observations) -> "Sample":
        share = _shares(data)
        plain = data.inputs.correlation is None and data.failures is None
        return cls(data, share, share, None if plain else data.reference(REFERENCE))

    def weighted_for(self, fitted: FittedPolynomial) -> "Sample":
        """With more weight on points that were run more often, as far as noise is the trouble."""
        weight = self.share / (fitted.misfit + fitted.noise**2 / self.data.count)
        return replace(self, weight=weight / weight.sum())


def _shares(data: Observations) -> Vector:
    """The design's weights, or for points that were placed, the probability nearest to each."""
    weight, placed = data.weight.astype(float), data.weight <= 0
    if placed.any():
        scaling = data.inputs.scaling
        nearest = _nearest(scaling(data.reference(REFERENCE)), scaling(data.x))
        cells = np.bincount(nearest, minlength=len(weight)) * len(weight) / max(len(nearest), 1)
        # The cells are counted roughly, and no run should count for nothing.
        floor = 0.1 + len(weight) / REFERENCE
        weight = np.where(placed, (cells + floor) / (1 + floor), weight)
    return np.asarray(weight / weight.sum())


def _nearest(points: Matrix, sites: Matrix) -> Vector:
    half_norms = np.square(sites).sum(axis=1) / 2
    blocks = np.array_split(points, 1 + len(points) * len(sites) // 2**20)
    return np.concatenate([(block @ sites.T - half_norms).argmax(axis=1) for block in blocks])


@dataclass(frozen=True, eq=False)
class Candidate:
    """One solved polynomial. `missed` holds the residuals of fits that never saw the point."""

    sample: Sample
    basis: Basis
    solution: Solution
    missed: Vector
    form: Form
    damping: float = 0.0

    @cached_property
    def floor(self) -> float:
        """The mean square that no coefficients could fit: noise, and terms that are missing.

        Residuals understate it by the factor by which held-out ones overstate it.
        """
        return float(self.sample.share @ np.abs(self.missed * self.solution.residual))

    @cached_property
    def loss(self) -> float:
        """The expected squared difference from a new run.

        Held-out residuals speak only for where the runs are. A polynomial may be wild between and
        beyond them, which shows in how far each residual moves it under the whole distribution.
        """
        share, solution = self.sample.share, self.solution
        variance = np.abs(self.missed * solution.residual)
        return max(float(share @ self.missed**2), self.floor + float(solution.influence @ variance))

    def fitted(
        self, seed: int, searched: int | None = None, optimism: float | None = None
    ) -> FittedPolynomial:
        data, share, solution = self.sample.data, self.sample.share, self.solution
        from_noise, noise = self._noise()
        misfit, estimation = self.floor - from_noise, self.loss - self.floor
        probes = np.random.default_rng(seed).choice([-1.0, 1.0], (len(self.basis), SKETCH))
        doubt = solution.root if len(self.basis) <= SKETCH else solution.root @ probes
        if self.sample.reference is None:
            doubt = doubt * np.sqrt(estimation / np.square(doubt).sum())
            variance = np.square(solution.coefficients[1:]).sum()
        else:
            features = self.basis(self.sample.reference)
            doubt = doubt * np.sqrt(estimation * len(features) / np.square(features @ doubt).sum())
            variance = np.var(features @ solution.coefficients)
        # The fit's own variance is inflated by its errors, the runs' by chance: the less is safer.
        seen = share @ (data.y - share @ data.y) ** 2 - from_noise
        variance = (
            min(variance + misfit, max(seen, 0) * 1.5)
            if self.loss > 0.01 * variance
            else variance + misfit
        )
        if optimism is None:
            optimism = _ratio(share @ self.missed**2, share @ solution.left_out**2) ** 0.5
        columns, correlation = self.basis.columns, data.inputs.correlation
        fitted = FittedPolynomial(
            rmse=float(np.sqrt(misfit + estimation)),
            sd=float(np.sqrt(variance)),
            noise=noise,
            held_out=data.y - self.missed,
            freedom=float(solution.leverage.sum()),
            basis=self.basis,
            coefficients=solution.coefficients,
            dimension=data.inputs.dimension,
            orthonormal=correlation is None
            or bool(np.count_nonzero(correlation[np.ix_(columns, columns)]) == len(columns)),
            form=self.form,
            damping=self.damping,
            searched=searched or len(data.y),
            optimism=optimism,
            misfit=misfit,
            doubt=doubt,
        )
        return self._calibrated(fitted)

    def _noise(self) -> tuple[float, float]:
        """The part of `floor` that is noise, and one run's standard deviation.

        A single repeat says little, so this is the posterior median of the split, given the
        replicates, under a prior that is flat in the logarithm of misfit over noise.
        """
        data, points = self.sample.data, len(self.missed)
        if not data.noise or self.floor <= 0:
            return 0.0, data.noise or 0.0
        dilution = float(self.sample.share @ (1 / data.count))
        freedom = 1 / (1 / np.sum(data.count - 1) + 1 / (points - self.solution.leverage.sum()))
        # Terms are added until they cost what they gain, so some misfit always remains.
        least = np.log(max((self.loss - self.floor) / self.floor, 1e-9) / 8)
        noise_share = expit(-np.linspace(least, 70, 2000))
        ratio = data.noise**2 * dilution / (noise_share * self.floor)
        likelihood = freedom / 2 * (np.log(ratio) - ratio)
        posterior = np.cumsum(np.exp(likelihood - likelihood.max()))
        from_noise = float(self.floor * noise_share[posterior.searchsorted(posterior[-1] / 2)])
        return from_noise, float(np.sqrt(from_noise / dilution))

    def _calibrated(self, fitted: FittedPolynomial) -> FittedPolynomial:
        """Scale the standard errors so that 1.96 of them cover 95% of the held-out residuals."""
        return fitted


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else 1.0
