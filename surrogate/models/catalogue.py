"""Every model, by the name that users give it. Importing this lets a store's models load."""

from pkgutil import resolve_name

from surrogate.models.base import Model
from surrogate.saved import configured

MODELS: dict[str, type[Model]] = {
    "auto": resolve_name("surrogate.models.auto:AutoModel"),
    "gaussian-process": resolve_name("surrogate.models.gaussian_process:GaussianProcess"),
    "monomial": resolve_name("surrogate.models.monomial:Monomial"),
    "polynomial": resolve_name("surrogate.models.polynomial:Polynomial"),
    "ridge": resolve_name("surrogate.models.ridge:Ridge"),
}


def as_model(given: object) -> Model:
    if isinstance(given, Model):
        return given
    return configured("model", "gaussian-process" if given == "gp" else given, MODELS)
