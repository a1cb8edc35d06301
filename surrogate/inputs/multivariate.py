"""An array-valued input whose elements are not independent."""

from dataclasses import dataclass, field

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.errors import InputError
from surrogate.inputs.distributions import Normal, float_array
from surrogate.saved import Saved


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Saved):
    """One array-valued input, jointly Gaussian, with `mean` (d,) and covariance `cov` (d, d)."""

    mean: Vector
    cov: Matrix = field(repr=False)
    unit: str = field(default="", kw_only=True, repr=False)

    def __post_init__(self) -> None:
        mean, cov = float_array("mean", self.mean), float_array("cov", self.cov)
        if mean.ndim != 1 or cov.shape != (mean.size, mean.size) or not mean.size:
            raise InputError(
                f"mean must have shape (d,) and cov (d, d), and they have {mean.shape} and "
                f"{cov.shape}."
            )
        if np.diag(cov).min() <= 0 or not np.allclose(cov, cov.T, atol=1e-12 * cov.max()):
            raise InputError("cov must be symmetric, with variances above 0 on its diagonal.")
        object.__setattr__(self, "mean", mean)
        object.__setattr__(self, "cov", cov)

    @property
    def size(self) -> int:
        return len(self.mean)

    @property
    def sd(self) -> Vector:
        return np.sqrt(np.diag(self.cov))

    quantile, cdf = Normal.quantile, Normal.cdf  # of each element by itself
