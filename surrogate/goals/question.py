"""A goal that asks for one answer, and so chooses its own runs."""

from abc import abstractmethod
from dataclasses import dataclass

from numpy.random import Generator

from surrogate.arrays import Matrix
from surrogate.contracts.design import Batch, Design, Shortlist, StudyState
from surrogate.designs.adaptive import Adaptive
from surrogate.designs.auto import AutoDesign
from surrogate.emulator.outputs import Surrogate
from surrogate.goals.accuracy import Accuracy
from surrogate.goals.base import Goal, Knowledge


@dataclass(frozen=True)
class Question(Goal):
    """It takes the place of the adaptive design. Any other design that a user names is obeyed."""

    @abstractmethod
    def next_points(
        self, known: Knowledge | None, state: StudyState, count: int, rng: Generator
    ) -> Matrix:
        """Up to `count` points to run. `known` is None until there is a fit.

        No points means to wait for the pending runs or, if there are none, to end the build.
        """

    def suited(self, design: Design) -> Design:
        return Adaptive() if isinstance(design, AutoDesign) else design

    def propose(
        self, design: Design, known: Knowledge | None, state: StudyState, count: int, rng: Generator
    ) -> Batch:
        if not isinstance(design, Adaptive):
            return design.propose(state, count, rng)
        return Batch.of(self.next_points(known, state, count, rng), 0.0)

    def most_valuable(self, surrogate: Surrogate, shortlist: Shortlist) -> Matrix:
        """For `next_points` to fall back on the adaptive design."""
        return Accuracy().most_valuable(surrogate, shortlist)

    def least_batch(self, finished: int) -> int:
        """Each run can move the answer, until the study is so large that one is a twentieth."""
        return max(1, finished // 20)
