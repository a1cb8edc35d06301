"""The likelihood of the data, with the emulator's error added to the noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Array, Matrix, Vector
from surrogate.goals.calibration.noise import Noise, NoiseGroup
from surrogate.goals.calibration.observed import Observed
from surrogate.goals.calibration.process import VectorProcess

#: The emulator's own estimate of its variance may be off by these factors, with these chances.
DOUBTS, CHANCES = np.array([0.5, 6.0]), np.array([0.8, 0.2])


@dataclass(frozen=True, eq=False)
class Projection:
    """One group's whitened residuals, along the directions in which the emulator can move them.

    There they are `target` - scores `transform`, with independent errors, of variance s² times
    `variances`. `rest` is the sum of their squares in all other directions.
    """

    group: NoiseGroup
    target: Vector
    transform: Matrix
    variances: Vector
    rest: float

    def log_likelihood(self, residuals: Array, doubt: Vector, level: Vector) -> Vector:
        """Of residuals (..., n, r), at s² = `doubt` and a noise variance of `level`."""
        total = level[:, None] + doubt[:, None] * self.variances
        others = len(self.group.rows) - len(self.target)
        outside = self.rest / level + others * np.log(level) if self.group.inferred else 0
        return np.asarray(-(np.sum(residuals**2 / total + np.log(total), axis=-1) + outside) / 2)


@dataclass(frozen=True, eq=False)
class DataLikelihood:
    """N(data; mean(x), noise + s²(x) R ⊗ Σ), for the covariance R between the experiments' errors.

    R is averaged over the points `near`, so that one decomposition serves every x.

    If the simulator cannot explain the data, `anchor` is its best fit, whose residuals no other
    point may then take credit for removing. Else the posterior would go wherever the emulator
    knows least.
    """

    observed: Observed
    noise: Noise
    process: VectorProcess  # of the readings over `noise.sd`
    near: Matrix
    anchor: Matrix | None = None

    @cached_property
    def _between_experiments(self) -> Matrix:
        if len(self.observed.settings) == 1:
            return np.ones((1, 1))
        each = [self.observed.in_experiments(x[None]) for x in self.near]
        variances = np.mean([self.process.at(x)[1] for x in each], axis=0)
        mean = np.mean([self.process.covariance(x) for x in each], axis=0)
        np.fill_diagonal(mean, variances)
        return np.asarray(mean / variances.mean())

    @cached_property
    def projections(self) -> list[Projection]:
        process, experiment = self.process, self.observed.experiment
        sizes, directions = np.linalg.eigh(self._between_experiments)
        root = np.kron(directions * np.sqrt(np.maximum(sizes, 1e-6)), np.diag(process.errors))
        offset, found = self.observed.values / self.noise.sd - process.first, []
        for group in self.noise.groups:
            rows = group.rows
            own = experiment[rows, None] == np.arange(len(sizes))
            effect = (own[:, :, None] * process.basis.T[rows, None]).reshape(len(rows), -1)
            effect, target = group.whitened(effect), group.whitened(offset[rows])
            axes, errors, _ = np.linalg.svd(effect @ root, full_matrices=False)
            along = target @ axes
            transform = effect.T @ axes
            if self.anchor is not None:
                along = process.at(self.observed.in_experiments(self.anchor))[0].ravel() @ transform
            rest = float(np.sum((target - axes @ along) ** 2))
            found.append(Projection(group, along, transform, errors**2, rest))
        return found

    def residuals(self, x: Matrix) -> tuple[list[Matrix], Vector]:
        """For each projection (n, r), and s² (n,)."""
        scores, doubts = self.process.at(self.observed.in_experiments(x))
        usual = self._between_experiments.diagonal()
        scores = scores.reshape(len(x), len(usual) * scores.shape[1])
        # An experiment whose error is nearly 0 must not magnify the others'.
        doubt = np.mean(doubts.reshape(len(x), len(usual)) / np.maximum(usual, 0.3), axis=1)
        return [each.target - scores @ each.transform for each in self.projections], doubt

    def __call__(self, x: Matrix, levels: Matrix) -> Vector:
        """Its logarithm (n,), where each group's noise variance is `levels` (groups, n)."""
        residuals, doubt = self.residuals(x)
        each = [self.total(residuals, factor * doubt, levels) for factor in DOUBTS]
        return np.asarray(np.logaddexp(*(np.log(CHANCES)[:, None] + each)))

    def total(self, residuals: list[Array], doubt: Vector, levels: Matrix) -> Array:
        parts = zip(self.projections, residuals, levels, strict=True)
        return np.sum([each.log_likelihood(r, doubt, level) for each, r, level in parts], axis=0)

    def predicted(self, x: Matrix) -> tuple[Matrix, Vector]:
        """The measurements (n, m), and the mean over x of the emulator's variance for each."""
        values, variance = predicted_readings(self.process, self.observed, x)
        return values * self.noise.sd, variance * self.noise.sd**2

    def misfit(self, x: Matrix) -> tuple[Vector, Vector]:
        """The predicted sum of squared residuals, and what the emulator's error may add to it."""
        residuals, doubt = self.residuals(x)
        parts = zip(self.projections, residuals, strict=True)
        misfit = np.sum([np.sum(r**2, axis=1) + each.rest for each, r in parts], axis=0)
        return misfit, doubt * self.variance

    @cached_property
    def variance(self) -> float:
        """The emulator's, summed over the whitened data, at s = 1."""
        return float(sum(each.variances.sum() for each in self.projections)) + 1e-300


def predicted_readings(
    process: VectorProcess, observed: Observed, x: Matrix
) -> tuple[Matrix, Vector]:
    """As `DataLikelihood.predicted`, in the process's units. Each is of its own experiment."""
    values, variance = (
        np.empty((len(x), len(observed.values))),
        process.errors**2 @ process.basis**2,
    )
    for number, setting in enumerate(observed.settings):
        own = observed.experiment == number
        scores, doubt = process.at(np.where(observed.fixed, setting, x))
        values[:, own] = process.first[own] + scores @ process.basis[:, own]
        variance[own] *= doubt.mean()
    return values, variance
