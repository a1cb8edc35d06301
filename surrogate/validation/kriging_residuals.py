"""Leave-one-out residuals of a Gaussian process, and how much of them is the simulator's noise."""

import numpy as np
from scipy.special import softmax

from surrogate.arrays import Matrix, Vector


def leave_one_out(values: Vector, weights: Vector, precision: Vector) -> Vector:
    """Each of the values g, predicted from the others: gᵢ - (P g)ᵢ / Pᵢᵢ, with variance 1 / Pᵢᵢ.

    P is the inverse covariance, `weights` is P g and `precision` is P's diagonal (Sundararajan and
    Keerthi, 1999). With the P of `Kriging`, the constant mean is estimated anew each time.
    """
    return values - weights / precision


def leave_one_out_log_density(weights: Vector, precision: Vector, scale: float) -> Vector:
    """log p(gᵢ | the others), up to a constant, for the covariance times `scale`.

    It is that of the normal residual (P g)ᵢ / Pᵢᵢ, whose variance is scale / Pᵢᵢ.
    """
    return np.asarray(np.log(precision / scale) - weights**2 / (precision * scale)) / 2


def corrected_precision(precision: Vector, sensitivity: Matrix) -> Vector:
    """Pᵢᵢ - |Sᵢ|², for a leave-one-out that refits the hyperparameters too.

    To first order each is one more basis function with a normal prior, and takes its share of P by
    Woodbury's identity. S (n, p) is P times those functions, whitened by their posterior precision.
    First order cannot be trusted to enlarge a residual more than 100 times.
    """
    return np.asarray(np.maximum(precision - np.sum(sensitivity**2, axis=1), precision / 100))


def noise_share(replicate_sd: float, nugget: float) -> float:
    """The part of a nugget that is noise; the rest is detail too fine for the runs, and so error.

    A few replicates may show half the true deviation, so up to twice theirs counts as noise.
    """
    return min(1.0, (2 * replicate_sd) ** 2 / nugget)


def denoised(residual: Vector, noise: Vector, precision: Vector) -> tuple[Vector, Vector]:
    """The mean and variance of the model's own miss, given a residual of variance 1 / precision.

    With s = 1 - noise * precision the share that is not noise, they are s residual and s noise.
    """
    share = np.maximum(1 - noise * precision, 1e-6)
    return share * residual, share * noise


def importance_weighted(held_out: Matrix, log_density: Matrix) -> Vector:
    """Leave-one-out predictions (n,) from those of each draw (draws, n) of the hyperparameters.

    The draws saw every observation. Weighting each by 1 / p(yᵢ | the others, that draw) takes yᵢ
    out of their posterior again, by Bayes' rule: this is importance-sampling leave-one-out.
    """
    return np.asarray(np.sum(softmax(-log_density, axis=0) * held_out, axis=0))
