"""Every model, by the name that users give it. Importing this lets a store's models load."""

from surrogate.models.auto import AutoModel
from surrogate.models.base import Model
from surrogate.models.gaussian_process import GaussianProcess
from surrogate.models.monomial import Monomial
from surrogate.models.polynomial import Polynomial
from surrogate.models.ridge import Ridge
from surrogate.saved import configured

MODELS: dict[str, type[Model]] = {
    "auto": AutoModel,
    "gaussian-process": GaussianProcess,
    "monomial": Monomial,
    "polynomial": Polynomial,
    "ridge": Ridge,
}


def as_model(given: object) -> Model:
    if isinstance(given, Model):
        return given
    return configured("model", "gaussian-process" if given == "gp" else given, MODELS)
