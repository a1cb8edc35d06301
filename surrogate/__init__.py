"""Fast models of slow simulators, from few runs, with an error that you can trust."""

# Public names load on first use, so that importing the package costs next to nothing.
from importlib import import_module
from typing import Any

_HOMES = {
    "Adaptive": "designs.adaptive",
    "Bernoulli": "designs.leverage",
    "BuildError": "errors",
    "Choice": "inputs",
    "Command": "simulators.command",
    "ExtrapolationWarning": "errors",
    "GaussianProcess": "models.gaussian_process",
    "InputError": "errors",
    "LogNormal": "inputs",
    "LogUniform": "inputs",
    "Monomial": "models.monomial",
    "MultivariateNormal": "inputs",
    "Normal": "inputs",
    "Pivotal": "designs.leverage",
    "Polynomial": "models.polynomial",
    "Result": "result",
    "Ridge": "models.ridge",
    "RidgeLine": "designs.ridge_line",
    "Slurm": "execution.slurm",
    "Sobol": "designs.sobol",
    "Stencil": "designs.stencil",
    "Study": "study",
    "SurrogateError": "errors",
    "SurrogateRegressor": "regressor",
    "TruncatedNormal": "inputs",
    "UMBridge": "simulators.umbridge",
    "Uniform": "inputs",
    "build": "study",
    "fit": "study",
    "load": "result",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'surrogate' has no attribute {name!r}")
    return getattr(import_module(f"surrogate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
