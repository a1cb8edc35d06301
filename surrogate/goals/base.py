"""The seam between the loop and a goal: an answer, the worth of a run, and when to stop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Integers, Matrix
from surrogate.contracts.design import Batch, Design, Shortlist, StudyState
from surrogate.contracts.model import Effort, Model
from surrogate.designs.confirming import confirming_points, fewest_confirming
from surrogate.emulator.joint import Shapes, shapes_of
from surrogate.emulator.outputs import Surrogate
from surrogate.inputs import Inputs
from surrogate.runs import Runs
from surrogate.saved import Saved

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Headline(NamedTuple):
    """The one number by which an answer is followed from run to run, with its 90% interval."""

    name: str
    value: float
    low: float
    high: float
    logarithmic: bool = False


class Illustration(NamedTuple):
    heading: str
    caption: str
    figure: Figure


@dataclass(frozen=True, eq=False)
class Answer(Saved):
    """A goal's estimate. Each goal adds the fields that it has to tell.

    `error` is what a tolerance applies to. `cautious_error` adds a margin for that estimate's own
    error, since a build stops on its luckiest one.
    """

    error: float
    cautious_error: float

    def with_runs(self, runs: Runs) -> Self:
        """For an answer that can tell more, given the runs that it came of."""
        return self

    def headline(self) -> Headline | None:
        """For the progress line, and the plot of how the answer settled."""
        return None

    def rows(self) -> list[tuple[str, str]]:
        """What a summary and a report lead with: labels of up to 7 letters, and sentences."""
        return []

    def as_dict(self) -> dict[str, Any]:
        """For --json."""
        return {"error": self.error}

    def advice(self, tolerance: float | None) -> list[str]:
        """What to try next, unless the tolerance is met."""
        return []

    def illustrations(self) -> list[Illustration]:
        """For the report."""
        return []

    def __str__(self) -> str:
        rows = (f"{label:8}{text}".replace("\n", "\n" + " " * 8) for label, text in self.rows())
        return "\n".join(rows) or repr(self)


@dataclass(frozen=True, eq=False)
class Knowledge:
    """The latest fit, and its answer. In `runs`, those that it has not seen are pending."""

    surrogate: Surrogate
    runs: Runs
    answer: Any

    @property
    def pending(self) -> Matrix:
        return np.asarray(self.runs.points[self.runs.pending])


@dataclass(frozen=True)
class Goal(Saved, ABC):
    """The settings of a question. It keeps no state, so a store can change its goal."""

    @classmethod
    def subject_in_file(cls, written: Any, folder: Path) -> Any:
        """Its first argument, from what follows its name under [goal] in a file in `folder`."""
        return written

    def check(self, inputs: Inputs, outputs: Shapes | None) -> None:
        """Raise InputError if it does not suit them. `outputs` is None until a run has finished."""

    def check_runs(self, inputs: Inputs, runs: Runs) -> None:
        """As `check`, for a goal that needs more of the outputs than their shapes."""
        self.check(inputs, shapes_of(runs))

    @abstractmethod
    def answer(self, surrogate: Surrogate, runs: Runs) -> Answer:
        """From the model of the finished ones of `runs`."""

    def answer_within(self, surrogate: Surrogate, runs: Runs, tolerance: float | None) -> Answer:
        """For a goal whose own sampling has to be finer than the study's tolerance."""
        return self.answer(surrogate, runs)

    def suited(self, design: Design) -> Design:
        """The design to use, given the one that the user named."""
        return design

    def suited_model(self, model: Model) -> Model:
        """The model to fit, given the one that the user named."""
        return model

    def propose(
        self, design: Design, known: Knowledge | None, state: StudyState, count: int, rng: Generator
    ) -> Batch:
        return design.propose(state, count, rng)

    def refit_effort(self, fitted: int, finished: int) -> Effort:
        """For a fit to `finished` runs while a build goes on, when the last was to `fitted`."""
        return "update"

    def least_batch(self, finished: int) -> int:
        """The fewest runs to choose at a time, unless the user says."""
        return max(4, finished // 10)

    @abstractmethod
    def most_valuable(self, surrogate: Surrogate, shortlist: Shortlist) -> Matrix:
        """The candidates whose runs would do most for the answer, given those pending."""

    @abstractmethod
    def is_borne_out(self, claim: Surrogate, runs: Runs, fresh: Integers, tolerance: float) -> bool:
        """Whether the runs `fresh`, made since the model `claim`, leave its answer standing."""

    def has_held(self, claimed: Answer, answer: Answer, tolerance: float) -> bool:
        """Whether `answer` is still the one that was put to the test, or needs its own."""
        return True

    def least_errors(
        self, claim: Surrogate, runs: Runs, fresh: Integers, tolerance: float
    ) -> dict[str, float]:
        """For each output in which the runs `fresh` refute `claim`, the least error to state."""
        return {}

    def fewest_confirming(self, inputs: Inputs) -> int:
        return fewest_confirming(inputs)

    def confirming_points(self, claim: Knowledge, state: StudyState, rng: Generator) -> Matrix:
        """The runs that test an answer. By default they look everywhere for a missed regime."""
        return confirming_points(state, rng)

    def is_met(self, answer: Answer, tolerance: float) -> bool:
        """Asked once confirming runs have borne out an answer with an `error` within tolerance."""
        return answer.cautious_error <= tolerance
