"""Gaussian processes on plain arrays: a kernel, its likelihood, and a search over kernels."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from surrogate.numerics.process import loops as loops
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["loops"])
