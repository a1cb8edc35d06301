"""The simulator's inputs: their distributions, and the space that they span together."""

from surrogate.inputs.distributions import (
    Choice,
    Distribution,
    LogNormal,
    LogUniform,
    Normal,
    Tabulated,
    TruncatedNormal,
    Uniform,
)
from surrogate.inputs.multivariate import MultivariateNormal
from surrogate.inputs.scipy_family import ScipyDistribution
from surrogate.inputs.space import Inputs, Scaling

__all__ = [
    "Choice",
    "Distribution",
    "Inputs",
    "LogNormal",
    "LogUniform",
    "MultivariateNormal",
    "Normal",
    "Scaling",
    "ScipyDistribution",
    "Tabulated",
    "TruncatedNormal",
    "Uniform",
]
