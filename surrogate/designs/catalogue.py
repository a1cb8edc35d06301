"""Every design, by the name that users give it."""

from surrogate.designs.adaptive import Adaptive
from surrogate.designs.auto import AutoDesign
from surrogate.designs.base import Design
from surrogate.designs.leverage import Bernoulli, Pivotal
from surrogate.designs.ridge_line import RidgeLine
from surrogate.designs.sobol import Sobol
from surrogate.designs.stencil import Stencil
from surrogate.saved import configured

DESIGNS: dict[str, type[Design]] = {
    "auto": AutoDesign,
    "adaptive": Adaptive,
    "bernoulli": Bernoulli,
    "pivotal": Pivotal,
    "ridge-line": RidgeLine,
    "sobol": Sobol,
    "stencil": Stencil,
}


def as_design(given: object) -> Design:
    return given if isinstance(given, Design) else configured("design", given, DESIGNS)
