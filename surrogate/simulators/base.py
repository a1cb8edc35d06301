"""The seam between an executor and a simulator: one run in, its outcome out."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

from surrogate.inputs import Inputs
from surrogate.runs import Outcome, Request


class RunFailedError(Exception):
    """Raised by a simulator, with the cause and the place of the log, to fail one run."""


class Simulator(ABC):
    """Maps one run to its outputs. It is sent to workers by cloudpickle, and never stored."""

    #: The cores that one run occupies.
    cores: int = 1

    @property
    @abstractmethod
    def seeded(self) -> bool:
        """Whether runs receive their seed, which suggests that they are noisy."""

    @abstractmethod
    def fingerprint(self) -> dict[str, str]:
        """Named texts or digests that change when the simulator's answers may have changed."""

    @abstractmethod
    def prepare(self, inputs: Inputs, folder: Path | None) -> Self:
        """Refuse, before any run, what cannot work. Runs may keep their files under `folder`."""

    @abstractmethod
    def run(self, request: Request) -> Any:
        """A number, an array, or a mapping of names to them."""


def attempt(simulator: Simulator, request: Request) -> Outcome:
    """Make one run in this process. A failure is an outcome, not an exception."""
    raise NotImplementedError
