"""How far a solved polynomial is from the simulator."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from surrogate.arrays import Vector
from surrogate.models.polynomial_fitted import FittedPolynomial, Form
from surrogate.models.polynomial_sample import Sample
from surrogate.numerics.basis import Basis
from surrogate.numerics.least_squares import LeastSquares, Solution

SKETCH = 16  # random directions that stand for the coefficients' covariance
ROUNDING = 3e-14  # of the output's size: no smaller error is claimed, or told apart
DAMPING_POWER = 4  # the penalty on a term grows as this power of its degree
CLOSE = 0.5  # standard deviations of the inputs, within which two runs are nearly replicates


@dataclass(frozen=True, eq=False)
class Candidate:
    """One solved polynomial. `missed` holds the residuals of fits that never saw the point."""

    sample: Sample
    basis: Basis
    solution: Solution
    missed: Vector
    form: Form
    damping: float
    searched: int
    optimism: float = 1.0

    @classmethod
    def solve(
        cls,
        sample: Sample,
        problem: LeastSquares,
        form: Form,
        terms: int | None = None,
        damping: float = 0.0,
    ) -> "Candidate | None":
        """The fit of the problem's first `terms` terms, judged by leaving out each point."""
        basis = replace(problem.basis, terms=problem.basis.terms[:terms])
        penalty = damping * problem.basis.degrees[:terms] ** float(DAMPING_POWER)
        if (solution := problem.solve(terms, penalty if damping else None)) is None:
            return None
        return cls(sample, basis, solution, solution.left_out, form, damping, len(sample.share))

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
        moved = float(solution.influence @ np.abs(self.missed * solution.residual))
        rounding = ROUNDING**2 * float(share @ self.sample.data.y**2)
        return max(float(share @ self.missed**2), self.floor + moved, rounding)

    def fitted(self, seed: int) -> FittedPolynomial:
        sample, data, solution = self.sample, self.sample.data, self.solution
        basis = self.basis.with_terms(self.basis.terms)
        from_noise, noise = self._noise()
        misfit, estimation = self.floor - from_noise, self.loss - self.floor
        doubt = solution.root
        if len(basis) > SKETCH:
            doubt = doubt @ np.random.default_rng(seed).choice([-1.0, 1.0], (len(basis), SKETCH))
        if sample.reference is None:
            size, variance = np.square(doubt).sum(), np.square(solution.coefficients[1:]).sum()
        else:
            features = basis(sample.reference)
            size = np.square(features @ doubt).sum() / len(features)
            variance = np.var(features @ solution.coefficients)
        # A good fit knows the output's variance better than the runs do, and a poor one worse.
        seen = max(sample.variance() - from_noise, misfit)
        distrust = min(1.0, 4 * estimation / seen) if seen > 0 else 1.0
        variance = (1 - distrust) * (variance + misfit) + distrust * seen
        misfit += sample.unseen * variance
        return FittedPolynomial(
            rmse=float(np.sqrt(misfit + estimation)) if np.ptp(data.y) else 0.0,
            sd=float(np.sqrt(variance)),
            noise=noise,
            held_out=data.y - self.missed,
            freedom=float(solution.leverage.sum()),
            basis=basis,
            coefficients=solution.coefficients,
            dimension=data.inputs.dimension,
            orthonormal=basis.orthonormal_under(data.inputs),
            form=self.form,
            damping=self.damping,
            searched=self.searched,
            optimism=self.optimism,
            # Half of the coefficients' error is bias, which is no larger where they are unsure.
            steady=float(misfit + estimation / 2),
            doubt=doubt * np.sqrt(estimation / 2 / size),
            repeated=data.noise is not None,
        )

    def _noise(self) -> tuple[float, float]:
        """The part of `floor` that is noise, and one run's standard deviation.

        A single repeat says little, so this is the posterior median of the split, given the
        replicates, under a prior that is flat in the logarithm of misfit over noise.
        """
        data, fitted = self.sample.data, self.solution.leverage.sum()
        noise, repeats = data.noise, float(np.sum(data.count - 1))
        if noise is None and fitted < len(data.y) / 5:
            noise, repeats = self._noise_of_neighbours()
        if not noise or self.floor <= 0:
            return 0.0, noise or 0.0
        dilution = float(self.sample.share @ (1 / data.count))
        freedom = 1 / (1 / repeats + 1 / (len(data.y) - fitted))
        # Terms are added until they cost what they gain, so some misfit always remains.
        least = np.log(max((self.loss - self.floor) / self.floor, 1e-9) / 8)
        noise_share = expit(-np.linspace(least, 70, 2000))
        ratio = noise**2 * dilution / (noise_share * self.floor)
        likelihood = freedom / 2 * (np.log(ratio) - ratio)
        posterior = np.cumsum(np.exp(likelihood - likelihood.max()))
        from_noise = float(self.floor * noise_share[posterior.searchsorted(posterior[-1] / 2)])
        # Where the replicates scatter more than the residuals, they are the ones to believe.
        return from_noise, max(float(np.sqrt(from_noise / dilution)), noise * (repeats >= 10))

    def _noise_of_neighbours(self) -> tuple[float, float]:
        """Without replicates: noise shows as residuals that are no more alike for being close."""
        from scipy.spatial import cKDTree

        data, residual = self.sample.data, self.solution.residual
        if data.inputs.dimension > 8:  # no runs are close
            return 0.0, 0.0
        z = data.inputs.scaling(data.x)
        distance, other = (found[:, 1] for found in cKDTree(z).query(z[:4000], k=2))
        (close,) = np.nonzero(distance <= min(CLOSE, np.median(distance)))
        if len(close) < 20:
            return 0.0, 0.0
        # The median of |a - b| is 0.954 standard deviations, and pays no heed to a kink or a step.
        noise = float(np.median(np.abs(residual[close] - residual[other[close]]))) / 0.954
        return (noise if noise**2 > 0.6 * self.floor else 0.0), len(close) / 5


def best(*candidates: Candidate | None) -> Candidate | None:
    """The one with the least loss, and of equals the first."""
    found = [candidate for candidate in candidates if candidate and np.isfinite(candidate.loss)]
    return min(found, key=lambda candidate: candidate.loss, default=None)
