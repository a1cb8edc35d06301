"""One Gaussian process for each draw of the hyperparameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Array, Mask, Matrix, Vector
from surrogate.methods.bayesian_gp.features import LARGEST_FEATURE, Features
from surrogate.methods.bayesian_gp.hyperparameters import Hyperparameters
from surrogate.methods.gp.expansion import KernelExpansion
from surrogate.methods.gp.kernel import Kernel, Term
from surrogate.methods.gp.kriging import Kriging, Predictive, TrainingSet
from surrogate.methods.gp.likelihood import conditioned
from surrogate.methods.gp.output_warping import OutputWarping
from surrogate.validation.kriging_residuals import (
    importance_weighted,
    leave_one_out,
    leave_one_out_log_density,
)

STRAY = 4.0  # times the usual distance from the median member, beyond which one is left out
LEADS = 4  # members whose own variances, which cost n² a point, stand for those of all


@dataclass(frozen=True, eq=False)
class Members:
    """Ordinary kriging of y (n,), in [0, 1], on each draw's features of the inputs t (n, d)."""

    hyperparameters: Hyperparameters
    t: Matrix
    y: Vector

    def features(self, t: Matrix) -> Array:
        """(draws, m, 2d + 3)."""
        values = Features(self.hyperparameters, t).values
        return np.asarray(np.clip(values, -LARGEST_FEATURE, LARGEST_FEATURE).mT)

    def values(self, features: Array) -> Matrix:
        """(draws, m) each member's prediction."""
        return np.array([each(f) for each, f in zip(self.expansions, features, strict=True)])

    def gradient(self, t: Matrix) -> Matrix:
        """(m, d) of the members' mean."""
        pairs = zip(self.expansions, self.features(t), strict=True)
        by_features = np.array([each.gradient(f) for each, f in pairs]).mT
        return np.asarray(Features(self.hyperparameters, t).by_inputs(by_features).mean(axis=0).T)

    def predictives(self, features: Array) -> list[tuple[Predictive, Vector]]:
        """For each lead, its posterior and the variance of y, of which its nugget is a part.

        The kernel's scale is at its best value here, though the likelihood integrates it out.
        """
        found = []
        for lead, f in zip(self.leads, features, strict=False):
            at = lead.at(f)
            found.append((at, lead.output_variance(at.mean, at.variance + lead.nugget[0])))
        return found

    def moments(self, t: Matrix) -> Matrix:
        """(m, 2) the posterior mean and variance: that within the members plus that between."""
        features = self.features(t)
        values = self.values(features)
        within = np.mean([variance for _, variance in self.predictives(features)], axis=0)
        return np.column_stack([values.mean(axis=0), within + values.var(axis=0)])

    def typical(self, t: Matrix) -> Mask:
        """The members that lie within STRAY times the usual distance from the median one, at t.

        A rare, wild draw would weigh far more among a few draws than it does in the posterior.
        """
        values = self.values(self.features(t))
        distance = np.linalg.norm(values - np.median(values, axis=0), axis=1)
        return np.asarray(distance <= STRAY * np.median(distance))

    @property
    def expansions(self) -> list[KernelExpansion]:
        return self._solved[0]

    @property
    def leads(self) -> list[Kriging]:
        return self._solved[1]

    @property
    def held_out(self) -> Vector:
        """The leave-one-out prediction of each y."""
        return self._solved[2]

    @cached_property
    def _solved(self) -> tuple[list[KernelExpansion], list[Kriging], Vector]:
        n, uncensored = len(self.y), np.array([-np.inf, np.inf])
        expansions, leads, held_out, log_density = [], list[Kriging](), [], []
        for draw, features in enumerate(self.features(self.t)):
            runs = np.ones(n, dtype=np.int64), np.zeros(n), uncensored
            fit = conditioned(
                self._kernel(draw), TrainingSet(np.arange(n), features, self.y, *runs)
            )
            expansions.append(fit.expansion)
            leads += [fit] * (draw < LEADS)
            held_out.append(fit.output(leave_one_out(fit.g, fit.weights, fit.precision)))
            log_slope = fit.kernel.output_warping(self.y)[1] - np.log(fit.unit)
            log_density.append(
                leave_one_out_log_density(fit.weights, fit.precision, fit.scale) + log_slope
            )
        return expansions, leads, importance_weighted(np.array(held_out), np.array(log_density))

    def _kernel(self, draw: int) -> Kernel:
        h, d = self.hyperparameters, self.t.shape[1]
        every = np.arange(h.log_trend.shape[1])
        terms = (
            Term("white", np.log(h.nugget()[draw]) / 2),
            Term("linear", 0.0, every, h.log_trend[draw]),
            Term("gaussian", 0.0, every[d:], h.log_inverse_lengths[draw]),
        )
        warping = OutputWarping(np.append(h.log_gaps[draw], 0))
        return Kernel(warping, np.zeros(len(every)), np.empty((0, len(every) + 1)), terms)
