"""What a store keeps about a study, beside its runs."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

# The catalogues define every class that a store may hold.
import surrogate.designs.catalogue
import surrogate.emulator.catalogue
import surrogate.goals.catalogue  # noqa: F401
from surrogate.arrays import Integers, Mask
from surrogate.contracts.design import Design
from surrogate.contracts.model import Model
from surrogate.emulator.markers import FailureValues
from surrogate.emulator.outputs import Surrogate
from surrogate.goals.accuracy import Accuracy
from surrogate.goals.base import Answer, Goal, Knowledge
from surrogate.runs import Runs, Status
from surrogate.saved import Saved

type StopReason = Literal["tolerance", "budget", "interrupted"]


@dataclass(frozen=True)
class Settings(Saved):
    """The store's document "settings"."""

    budget: int
    tolerance: float | None
    model: Model
    design: Design
    replicates: int | None  # None is "auto"
    seed: int
    simulator: dict[str, str] = field(default_factory=dict)  # its fingerprint
    reading: str = ""  # the digest of how results are read
    design_since: int = 0  # the first run that this design chose
    goal: Goal = field(default_factory=Accuracy)
    failure_values: FailureValues = None
    inputs_assumed: bool = False  # from a table, since the user gave no distribution


@dataclass(frozen=True, eq=False)
class Fit(Saved):
    """The store's document "fit": the latest surrogate, and (runs, error) for each fit so far."""

    surrogate: Surrogate
    history: tuple[tuple[int, float], ...]
    thorough: bool
    failed: int  # the failed runs that its failure region was drawn from
    answer: Answer | None = None  # to the study's goal; None if the fit was made for another
    seen: Mask | None = None  # the done runs that it was fitted to, by number
    settling: tuple[tuple[int, float, float, float], ...] = ()  # runs, and the answer's headline

    def answered(self, settings: Settings, runs: Runs) -> Fit:
        """With the answer to the goal, which is also added to those of earlier fits."""
        seen, count = self.known(runs).runs, self.surrogate.runs
        answer = settings.goal.answer_within(self.surrogate, seen, settings.tolerance)
        settling = tuple(step for step in self.settling if step[0] < count)
        if (headline := answer.headline()) is not None:
            settling += ((count, headline.value, headline.low, headline.high),)
        return replace(self, answer=answer, settling=settling)

    def unanswered(self) -> Fit:
        return replace(self, answer=None, settling=())

    def known(self, runs: Runs) -> Knowledge:
        status = np.where(runs.done & ~self.saw(runs), Status.PENDING, runs.status)
        return Knowledge(self.surrogate, replace(runs, status=status), self.answer)

    def saw(self, runs: Runs) -> Mask:
        """Which of `runs` it was fitted to. During a build, others have finished since."""
        if self.seen is not None:
            return runs.done & np.isin(np.arange(len(runs)), np.flatnonzero(self.seen))
        # Format 1 has only their count, so they are taken to be the first that ended.
        done = np.flatnonzero(runs.done)
        in_turn = done[np.argsort((runs.started + runs.seconds)[done], kind="stable")]
        return np.isin(np.arange(len(runs)), in_turn[: self.surrogate.runs])


@dataclass(frozen=True, eq=False)
class Confirmation(Saved):
    """The store's document "confirmation": the latest test of a claim to meet `tolerance`.

    The runs from number `start` on test the model `claim`, and at least `runs` of them must be
    confirming runs. Once the tolerance is met, `claim` is dropped, `runs` counts all the confirming
    runs, and `hidden` is the share of the inputs on which a regime could have escaped every run.
    While `claim` stands refuted, each output's error is stated as at least its `least_errors`.
    """

    claim: Surrogate | None
    tolerance: float
    start: int
    runs: int
    hidden: float | None = None
    least_errors: dict[str, float] = field(default_factory=dict)
    answer: Answer | None = None  # that `claim` gave


@dataclass(frozen=True, eq=False)
class Baseline(Saved):
    """The store's document "baseline", until new runs are seen to agree with the `old` ones.

    `old` has their numbers. `doubted` is one of them that is to be made again, and `conflict` says
    how the runs were found to disagree.
    """

    fit: Fit
    old: Integers
    doubted: int | None = None
    conflict: str = ""
