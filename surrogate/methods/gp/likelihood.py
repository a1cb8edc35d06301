"""The marginal likelihood of a kernel's hyperparameters, its gradient, and their optimisation.

With P and the weights a = P g of `Kriging`, the vector (dK/dp) a is how a hyperparameter p moves
the fitted values. The products of these vectors through P approximate the likelihood's curvature
(the "average information"). That one matrix gives Gauss-Newton steps, Laplace's approximation to
the evidence, and the correction of leave-one-out residuals.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.methods.gp.kernel import Kernel, Term
from surrogate.methods.gp.kriging import JITTER, MOST_OPTIMISED, Kriging, TrainingSet
from surrogate.methods.gp.output_warping import OutputWarping
from surrogate.validation.kriging_residuals import corrected_precision, leave_one_out

LEAST_NUGGET = 0.1  # the share below which it hardly matters what the nugget stands for


class GPFit(Kriging):
    """Kriging with derivatives by the hyperparameters, each in its prior's standard deviations."""

    def negative_log_marginal_likelihood(self) -> float:
        """((runs - 1) log scale + log det K + log 1ᵀK⁻¹1 + Σ (count - 1) log nugget) / 2.

        This is the restricted likelihood, up to a constant: the mean is integrated out, and the
        scale is at its best value. The last sum is for the replicates' scatter.
        """
        count = self.training.count
        twice = (
            (count.sum() - 1) * np.log(self.scale)
            + 2 * np.log(self.factor.diagonal()).sum()
            + np.log(self.mean_precision)
            + (count - 1) @ np.log(self.nugget)
        )
        return float(twice / 2)

    @cached_property
    def cost(self) -> float:
        """Minus the log of the marginal likelihood times the prior; infinite if K is singular."""
        if not self.factored:
            return np.inf
        prior_score = np.divide(*self.kernel.prior)
        cost = self.negative_log_marginal_likelihood() + float(prior_score @ prior_score / 2)
        return cost if np.isfinite(cost) else np.inf

    def projector(self) -> Matrix:
        """P = K⁻¹ - K⁻¹1 1ᵀK⁻¹ / 1ᵀK⁻¹1."""
        lower = lapack.dlauum(self.inverse_factor, lower=1)[0]
        whole: Matrix = lower + lower.T
        whole.flat[:: len(whole) + 1] /= 2
        constant = self.constant @ self.inverse_factor
        whole -= np.outer(constant, constant)
        return whole

    @cached_property
    def gradient_and_jacobian(self) -> tuple[Vector, Matrix]:
        """The gradient (p,) of `cost`, and a matrix J such that JᵀJ + I is about its Hessian.

        The marginal likelihood's part is tr(W dK/dp) / 2, with the misfit W = P - a aᵀ / scale.
        """
        prior_offset, prior_sd = self.kernel.prior
        misfit = self.projector()
        misfit -= np.outer(self.weights, self.weights / self.scale)

        # Each block has a column for each hyperparameter: (dK/dp) a, above tr(W dK/dp) / 2.
        feature, parameter, motion = feature_motions(self.kernel, self.training.t, self.features)
        through_features = np.zeros((len(misfit) + 1, len(feature)))
        blocks = []
        for index, term in enumerate(self.kernel.terms):
            shifts = np.ones((len(misfit), 1))  # d(log amplitude)/dp
            if len(term.window):
                slopes = term.log_amplitude_slopes(self.features)
                own, away = slopes[:, term.window], self.features[:, term.window] - term.centre
                shifts = np.hstack([shifts, own * away, -own, slopes[:, feature] * motion])
            amplitudes = self._by_amplitude(index, shifts, misfit)
            split = 1 + 2 * len(term.window)
            if len(term.window):
                through_features += amplitudes[:, split:]
            if index == 0:
                nugget_shifts = shifts[:, :split]
            blocks.append(amplitudes[:, :1])
            if len(term.columns):
                place = np.full(self.features.shape[1], -1)
                place[term.columns] = np.arange(len(term.columns))
                used = np.flatnonzero(place[feature] >= 0)
                moves = self._by_motion(index, term, place[feature[used]], motion[:, used], misfit)
                through_features[:, used] += moves[:, len(term.columns) :]
                blocks.append(moves[:, : len(term.columns)])
            blocks.append(amplitudes[:, 1:split])
        shared = through_features @ np.eye(parameter.max() + 1)[parameter]
        table = np.hstack([self._by_output_warping(), shared, *blocks]) * prior_sd

        # Each replicated point adds a residual, its scatter, which only the nugget moves.
        repeated = self.scatter > 0
        scatter = np.sqrt(self.scatter / self.nugget)[repeated]
        below = np.zeros((len(scatter), table.shape[1]))
        start = len(self.kernel.output_warping.parameters) + shared.shape[1]
        below[:, start : start + nugget_shifts.shape[1]] = (
            2 * scatter[:, None] * nugget_shifts[repeated]
        )
        jacobian = np.vstack([self.whiten(table[:-1]), below * prior_sd]) / self.scale**0.5
        # The mean and the scale are refitted at every step, so moves along them cost nothing.
        for free in (np.append(self.constant, 0 * scatter), np.append(self.residual, scatter)):
            jacobian -= np.outer(free, free @ jacobian / (free @ free + 1e-200))
        return table[-1] + prior_offset / prior_sd, jacobian

    def _by_output_warping(self) -> Matrix:
        parameters = self.kernel.output_warping.parameters
        block = np.empty((len(self.g) + 1, len(parameters)))
        for column, step in zip(block.T, 1e-4 * np.eye(len(parameters)), strict=True):
            up, down = (self.training.warped(OutputWarping(parameters + s)) for s in (step, -step))
            slope, scatter = (up[0] - down[0]) / 2e-4, (up[1] - down[1]) / 2e-4
            column[:-1] = -slope
            column[-1] = (self.weights @ slope + scatter @ (0.5 / self.nugget)) / self.scale
        return block

    def _by_amplitude(self, index: int, shifts: Matrix, misfit: Matrix) -> Matrix:
        """For dK = K * (v + v^T), with each column of `shifts` as v."""
        weighted = shifts * self.weights[:, None]
        if index == 0:
            own = self.nugget / self.training.count
            replicates = self.training.count - 1 - self.scatter / (self.nugget * self.scale)
            pull = misfit.diagonal() * own + replicates
            return np.vstack([2 * own[:, None] * weighted, pull @ shifts])
        value = self.parts[index - 1][0]
        jitter = JITTER * value.diagonal()
        product = value @ weighted
        pull = np.einsum("ij,ij->i", misfit, value) + misfit.diagonal() * jitter
        moved = shifts * product[:, :1] + product + 2 * jitter[:, None] * weighted
        return np.vstack([moved, pull @ shifts])

    def _by_motion(
        self, index: int, term: Term, place: Integers, motion: Matrix, misfit: Matrix
    ) -> Matrix:
        """For each log inverse length, then for each `motion` of the term's column at `place`.

        If scaled features z move by u, a curved term has dK = -G (z - z')(u - u'), with
        G = -2 dK/d(r^2). Expanding that product leaves only products of matrices.
        """
        a, scaled = self.weights, term.scaled(self.features)
        u = np.hstack([scaled, motion * term.inverse_lengths[place]])
        place = np.concatenate([np.arange(len(term.columns)), place])
        z = scaled[:, place]
        if term.shape == "linear":
            pull = (misfit @ scaled + JITTER * misfit.diagonal()[:, None] * scaled)[:, place]
            block = np.vstack([u * (a @ z) + z * (a @ u), np.einsum("ij,ij->j", u, pull)])
            return block * float(np.exp(2 * term.log_amplitude))
        slope, both, m = self.parts[index - 1][1], z * u, len(place)
        sums = slope @ (np.hstack([u, both, np.ones((len(a), 1))]) * a[:, None])
        moved = z * sums[:, :m] + u * sums[:, place] - both * sums[:, -1:] - sums[:, m:-1]
        coupled = misfit * slope
        pull = (coupled @ scaled - scaled * coupled.sum(axis=1)[:, None])[:, place]
        return np.vstack([moved, np.einsum("ij,ij->j", u, pull)])

    @cached_property
    def information(self) -> Matrix:
        jacobian = self.gradient_and_jacobian[1]
        return jacobian.T @ jacobian

    def curvature_factor(self, damping: float = 0.0) -> Matrix:
        """The Cholesky factor of JᵀJ + (1 + damping) I."""
        matrix = self.information.copy()
        matrix.flat[:: len(matrix) + 1] += 1 + damping + 1e-12 * matrix.diagonal()
        factor: Matrix = lapack.dpotrf(matrix, lower=1)[0]
        return factor

    @cached_property
    def negative_log_evidence(self) -> float:
        """Minus the log evidence for this kernel's structure, by Laplace's approximation."""
        if not np.isfinite(self.cost):
            return np.inf
        return self.cost + float(np.log(self.curvature_factor().diagonal()).sum())

    @cached_property
    def corrected_precision(self) -> Vector:
        """`precision` if the hyperparameters, too, were fitted without each observation."""
        if len(self.training) > MOST_OPTIMISED:
            return self.precision
        basis = lapack.dtrtrs(
            self.curvature_factor(), self.gradient_and_jacobian[1][: len(self.g)].T, lower=1
        )[0]
        return corrected_precision(self.precision, self.whiten(basis.T, transposed=True))

    @cached_property
    def held_out(self) -> Vector:
        """The leave-one-out prediction of each warped observation."""
        return leave_one_out(self.g, self.weights, self.corrected_precision)

    @property
    def nugget_share(self) -> float:
        """The nugget's share of a typical held-out residual's variance."""
        return float(np.median(self.nugget * self.precision))

    @cached_property
    def slopes(self) -> Matrix:
        """The posterior mean's derivatives (n, d) by the warped inputs, leaving out windows."""
        slopes, f = np.zeros(self.features.shape), self.features
        for term, (_, slope) in zip(self.kernel.terms[1:], self.parts, strict=True):
            slopes[:, term.columns] += term.slopes(f, f, slope, self.weights)
        return self.kernel.by_warped_inputs(self.features, slopes)

    @cached_property
    def relevance(self) -> Vector:
        """The root mean square slope along each input."""
        return np.asarray(np.sqrt(np.mean(self.slopes**2, axis=0)))


def feature_motions(
    kernel: Kernel, t: Matrix, features: Matrix
) -> tuple[Integers, Integers, Matrix]:
    """Each pair of a feature and a hyperparameter that moves it, and the derivative."""
    d, powers = len(kernel.input_warping), kernel.warping_powers
    warped, every = features[:, :d], np.arange(d)
    by_power = (t * (1 + powers * warped) - warped) / powers
    feature, parameter, motion = [every], [every], [by_power]
    for j, projection in enumerate(kernel.projections):
        feature.append(np.full(2 * d + 1, d + j))
        parameter += [every, d + j * (d + 1) + np.arange(d + 1)]
        inner = np.hstack([by_power * projection[:-1], warped, np.ones((len(t), 1))])
        motion.append(inner / np.cosh(features[:, d + j, None]))
    return np.concatenate(feature), np.concatenate(parameter), np.hstack(motion)


def optimised(fit: GPFit, steps: int, enough: float = 0.1, rival: float = np.inf) -> GPFit:
    """With its hyperparameters after up to `steps` Levenberg-Marquardt steps on `cost`.

    It stops when a step gains less than `enough`, or too little to catch up with the cost `rival`.
    """
    damping = 1.0
    for taken in range(steps if np.isfinite(fit.cost) else 0):
        gradient = fit.gradient_and_jacobian[0]
        for _ in range(4):
            # JᵀJ is up to twice the true curvature, so the steps are lengthened.
            step = -1.4 * lapack.dpotrs(fit.curvature_factor(damping), gradient, lower=1)[0]
            step /= max(1.0, np.abs(step).max())
            hoped = -gradient @ step
            if not hoped > enough:
                return fit
            kernel = fit.kernel.moved(step * fit.kernel.prior[1]).softened(fit.training.t)
            trial = GPFit(kernel, fit.training)
            if trial.cost < fit.cost:
                break
            damping = 8 * damping + 4
        else:
            return fit
        gain, fit = fit.cost - trial.cost, trial
        damping *= 0.3 if gain > 0.35 * hoped else 2
        if gain < enough or (taken >= 2 and fit.cost - 6 * gain > rival):
            break
    return fit


def conditioned(kernel: Kernel, training: TrainingSet) -> GPFit:
    """The fit, with as much more nugget as it takes to factor the covariance."""
    for _ in range(40):
        fit = GPFit(kernel, training)
        if np.isfinite(fit.cost):
            return fit
        kernel = kernel.with_nugget(max(kernel.terms[0].log_amplitude + 1, -14))
    raise FloatingPointError("The covariance of the runs cannot be factored.")


def likelier(first: GPFit, second: GPFit) -> GPFit:
    return min(first, second, key=lambda fit: fit.negative_log_evidence)
