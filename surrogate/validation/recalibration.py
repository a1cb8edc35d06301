"""From a Gaussian process's posterior variance to its true error, by way of held-out residuals.

benchmarks/error_corrections.py measures what each correction contributes.
"""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.contracts.model import FitContext, Model, Observations
from surrogate.errors import TooFewRunsError
from surrogate.saved import Saved

EVENED = 0.35  # the share of the squared error with which 95% intervals cover 95%


@dataclass(frozen=True, eq=False)
class Recalibration(Saved, tag="Calibration"):
    """For each observation, the squared error `seen` when it is held out, and that `expected`.

    `noise_share` is the part of the nugget that is the simulator's noise, and so no error.
    `mean_nugget` is the nugget's mean over the inputs, or None in a model saved without it.
    """

    seen: Vector
    expected: Vector
    noise_share: float
    mean_nugget: float | None = None

    def scaled(self, factor: float) -> Recalibration:
        return replace(self, seen=self.seen * factor)

    def local_error(self, variance: Vector, influence: Matrix) -> Vector:
        """variance Σ w² seen / Σ w² expected, for the weights w (m, n) of the observations.

        One kernel suits some places better than others, as the residuals there show.
        """
        sums = influence**2 @ np.column_stack([self.seen, self.expected, np.ones(len(self.seen))])
        # A prediction that averages many observations has squared weights that sum to little.
        seen, expected = sums[:, :2].T / np.minimum(sums[:, 2], 1)
        # Among censored runs next to nothing is expected, and a ratio to that would have no limit.
        return np.asarray(variance * seen / np.maximum(expected, variance / 2))

    def evened_error(self, squared_error: Vector, mean: float, nugget: Vector) -> Vector:
        """With a share of its `mean` spread over the inputs, since its place is uncertain.

        It is spread evenly, or in proportion to the noise if that varies, since noise does not
        leave its place in doubt. None goes right at the runs of an exact simulator.
        """
        louder = nugget / self.mean_nugget - 1 if self.mean_nugget else 0
        spread = mean * (1 + self.noise_share * louder)
        away = squared_error / (squared_error + spread / 500)
        return (1 - EVENED) * squared_error + EVENED * spread * away


def trusted_members(weights: Vector, own_errors: Vector) -> tuple[Integers, Vector]:
    """The members of a mixture that take part, the heaviest first, and their shares.

    A few extreme runs can win a member its weight while it is far off between them. So one whose
    own mean squared error is 100 times the least is left out, as is one with a weight under 2%.
    """
    if len(own_errors) == 1:
        return np.zeros(1, dtype=int), np.ones(1)
    weights = (weights + 1e-6) * ~(own_errors > 100 * own_errors.min())
    ranked = np.argsort(-weights)[: np.count_nonzero(weights > weights.sum() / 50)]
    return ranked, weights[ranked] / weights[ranked].sum()


def error_hidden_by_noise(noise_variance: float, runs: int, inputs: int) -> float:
    """p σ² / runs, the variance of fitting p more parameters, with p = 2 + 2 min(inputs, 3).

    Structure fainter than that does not show through the noise, so the kernel leaves it out.
    """
    return (2 + 2 * min(inputs, 3)) * noise_variance / runs


def selection_optimism(precision: Vector, corrected: Vector) -> float:
    """2.3^s, the factor by which held-out residuals understate the root mean squared error.

    Holding out does not repeat the search for structure. That matters more the larger the share
    s = mean(1 - corrected / precision) of the observations that the hyperparameters use up. The
    constant is measured, on the core and tuning problems of benchmarks/problems.py.
    """
    return float(2.3 ** np.mean(1 - corrected / precision))


def small_sample_weight(points: int, inputs: int) -> float:
    """1 up to 8 + 4 log2(1 + inputs) points, from where it falls to 0 at twice as many."""
    return float(np.clip(2 - points / (8 + 4 * np.log2(1 + inputs)), 0, 1))


def small_sample_error(rmse: float, model: Model, data: Observations, seed: int) -> float:
    """rmse^(1 - w) e^w, where e is the error of whole new fits on folds, if that is larger.

    With very few runs, the choice of kernel and of columns rests on each of them. w is the
    `small_sample_weight`.
    """
    if not (weight := small_sample_weight(*data.x.shape)):
        return rmse
    return float(rmse ** (1 - weight) * max(k_fold_error(model, data, seed), rmse) ** weight)


def k_fold_error(model: Model, data: Observations, seed: int) -> float:
    n = len(data.y)
    residual, fold = np.empty(n), np.arange(n) % (n if n < 10 else 5)
    for left_out in np.unique(fold)[:, None] == fold:
        try:
            fitted = model.fit(data.without(left_out), FitContext(effort="update", seed=seed))
        except TooFewRunsError:
            return float(data.y.std(ddof=1))
        residual[left_out] = data.y[left_out] - fitted.predict(data.x[left_out])
    noise = (data.noise or 0) ** 2 * np.mean(1 / data.count)
    return float(np.sqrt(max(np.mean(residual**2) - noise, 0)))
