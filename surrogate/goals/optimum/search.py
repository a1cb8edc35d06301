"""What every search for a best design provides. Each is made afresh from the runs so far."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.formulas import Values
from surrogate.goals.optimum.evidence import Evidence
from surrogate.goals.optimum.standing import Standing

AIM = 5e-3  # stands in for the tolerance, if there is none or it is looser
CHECKS = 4  # runs that test an answer


@dataclass(frozen=True, eq=False)
class DesignSearch(ABC):
    evidence: Evidence
    tolerance: float | None

    @property
    @abstractmethod
    def standing(self) -> Standing:
        """The designs from which the answer is taken."""

    @property
    @abstractmethod
    def gain(self) -> float:
        """How much better another design may plausibly be, relative to the optimum's size."""

    @abstractmethod
    def values(self, rows: Integers) -> Values:
        """For the formulas, at these designs of the standing. Draw 0 is the best estimate."""

    @abstractmethod
    def next_run(self, pending: Matrix, remaining: int) -> Vector | None:
        """None if every design has been run. The budget allows `remaining` runs, with this one."""

    @abstractmethod
    def check(self, pending: Matrix, turn: int) -> Vector | None:
        """One of the CHECKS runs that test the answer."""

    @property
    def reach(self) -> float:
        """The gain, with any part of it that more runs would not remove."""
        return self.gain

    @property
    def aim(self) -> float:
        return min(self.tolerance or AIM, AIM)

    def rng(self, pending: Matrix) -> Generator:
        """The same runs always lead to the same choice, and a seed sets the first ones."""
        return np.random.default_rng(len(self.evidence.taken) + len(pending))
