"""The loop: propose, run, record, refit, stop."""

from surrogate.study.ask_tell import Study
from surrogate.study.building import build
from surrogate.study.existing import fit

__all__ = ["Study", "build", "fit"]
