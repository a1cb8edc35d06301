"""`Minimize` and `Maximize`: the best design, from runs that are spent on nothing else."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Integers, Matrix
from surrogate.contracts.design import StudyState
from surrogate.contracts.model import Effort, Model
from surrogate.emulator.joint import Shapes, shapes_of
from surrogate.emulator.outputs import Surrogate
from surrogate.errors import InputError, check_limit, texts
from surrogate.formulas import parse
from surrogate.goals.base import Knowledge
from surrogate.goals.optimum.answer import BestDesign
from surrogate.goals.optimum.estimated import EstimatedSearch
from surrogate.goals.optimum.evidence import Evidence
from surrogate.goals.optimum.exact import ExactSearch, FrontSearch
from surrogate.goals.optimum.findings import best_design
from surrogate.goals.optimum.opening import first_runs, opening_points
from surrogate.goals.optimum.reading import read_box, read_problem
from surrogate.goals.optimum.search import CHECKS, DesignSearch
from surrogate.goals.question import Question
from surrogate.inputs import Inputs
from surrogate.methods.gp.model import GaussianProcess
from surrogate.runs import Runs, Status

MOST_OBJECTIVES = 8
MOST_CONSTRAINTS = 200
MOST_CHOSEN = 64  # at a time

#: The search behind each fit's answer also serves to choose the next runs.
_SEARCHES: WeakKeyDictionary[Surrogate, tuple[object, DesignSearch]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Optimize(Question):
    """The best `objective`, a formula such as "mass", among designs that meet all of `subject_to`.

    With a list of objectives, the answer is their Pareto front. `over` names the inputs that may be
    chosen. The rest stay uncertain, and P(event), mean(y), std(y) and quantile(y, 0.95) range over
    them. A tolerance applies to how much the optimum may still improve, relative to its size.
    """

    objective: str | Sequence[str]
    subject_to: str | Sequence[str] = ()
    over: str | Sequence[str] | None = None

    @property
    @abstractmethod
    def sign(self) -> float:
        """1 if lower is better, else -1."""

    def __post_init__(self) -> None:
        for name, most in (("objective", MOST_OBJECTIVES), ("subject_to", MOST_CONSTRAINTS)):
            given = getattr(self, name)
            formulas = (
                () if given is None else given if isinstance(given, list | tuple) else [given]
            )
            check_limit(name, len(formulas), most, "formulas")
            for formula in formulas:
                parse(formula)
            object.__setattr__(self, name, tuple(formulas))
        if not self.objective:
            raise InputError('The objective is missing. Give a formula, such as "mass".')
        if self.over is not None:
            object.__setattr__(self, "over", texts("over", self.over))

    def check(self, inputs: Inputs, outputs: Shapes | None) -> None:
        box = read_box(self.over, inputs)
        read_problem(self.objective, self.sign, self.subject_to, box, outputs)

    def answer(self, surrogate: Surrogate, runs: Runs) -> BestDesign:
        return self.answer_within(surrogate, runs, None)

    def answer_within(
        self, surrogate: Surrogate, runs: Runs, tolerance: float | None
    ) -> BestDesign:
        return best_design(self._search(surrogate, runs, tolerance))

    def suited_model(self, model: Model) -> Model:
        """The search has its own models, and would else spend most of its time on this one."""
        return GaussianProcess() if model.automatic else model

    def refit_effort(self, fitted: int, finished: int) -> Effort:
        """For the same reason, its form is renewed only as the runs double."""
        return "update" if finished.bit_length() > fitted.bit_length() > 3 else "reuse"

    def next_points(
        self, known: Knowledge | None, state: StudyState, count: int, rng: Generator
    ) -> Matrix:
        box, taken = read_box(self.over, state.inputs), state.runs.points
        lacking = min(first_runs(box) - len(np.unique(taken, axis=0)), state.remaining)
        if known is None or lacking > 0 or 2 * known.surrogate.runs < first_runs(box):
            return opening_points(box, taken, max(count, lacking), rng)
        search, pending = self._search(known.surrogate, known.runs, state.tolerance), known.pending
        for turn in range(min(count, MOST_CHOSEN)):
            if (point := search.next_run(pending, state.remaining - turn)) is None:
                break
            pending = np.vstack([pending, point])
        return pending[len(known.pending) :]

    def fewest_confirming(self, inputs: Inputs) -> int:
        return CHECKS

    def confirming_points(self, claim: Knowledge, state: StudyState, rng: Generator) -> Matrix:
        search, points = self._search(claim.surrogate, claim.runs, state.tolerance), claim.pending
        for turn in range(min(CHECKS, state.remaining)):
            if (point := search.check(points, turn)) is not None:
                points = np.vstack([points, point])
        return points[len(claim.pending) :]

    def is_borne_out(self, claim: Surrogate, runs: Runs, fresh: Integers, tolerance: float) -> bool:
        """Unless a fresh run beats the answer. If it is estimated, its checks must come last."""
        if not len(fresh):
            return True
        evidence = self._evidence(claim.inputs, runs)
        if not evidence.is_exact:
            return bool(runs.confirming[fresh].all())
        return evidence.standing.gain_since(int(np.sum(evidence.numbers < fresh[0]))) <= tolerance

    def _evidence(self, inputs: Inputs, runs: Runs) -> Evidence:
        box = read_box(self.over, inputs)
        problem = read_problem(self.objective, self.sign, self.subject_to, box, shapes_of(runs))
        return Evidence(problem, box, runs)

    def _search(self, surrogate: Surrogate, runs: Runs, tolerance: float | None) -> DesignSearch:
        key = self, tolerance, np.flatnonzero(runs.status != Status.PENDING).tobytes()
        known, search = _SEARCHES.get(surrogate, (None, None))
        if known != key or search is None:
            evidence = self._evidence(surrogate.inputs, runs)
            exact = ExactSearch if len(self.objective) == 1 else FrontSearch
            search = (exact if evidence.is_exact else EstimatedSearch)(evidence, tolerance)
            _SEARCHES[surrogate] = key, search
        return search


@dataclass(frozen=True)
class Minimize(Optimize):
    __doc__ = Optimize.__doc__
    sign = 1.0


@dataclass(frozen=True)
class Maximize(Optimize):
    __doc__ = Optimize.__doc__
    sign = -1.0
