"""The posterior of the inputs given measurements, from runs that go where it is."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Integers, Matrix
from surrogate.contracts.design import StudyState
from surrogate.contracts.model import Effort, Model
from surrogate.emulator.failures import FailureRegion
from surrogate.emulator.joint import Shapes
from surrogate.emulator.outputs import Surrogate
from surrogate.errors import InputError, check_limit, listed, path_of, quoted, suggestion, texts
from surrogate.goals.base import Knowledge
from surrogate.goals.calibration.answer import CalibrationAnswer
from surrogate.goals.calibration.bands import bands_of
from surrogate.goals.calibration.design import RunChooser, first_points, is_searched
from surrogate.goals.calibration.emulation import Emulation
from surrogate.goals.calibration.inference import Inference
from surrogate.goals.calibration.matching import observed_in, settings_in
from surrogate.goals.calibration.measurements import (
    MOST_EXPERIMENTS,
    MeasuredTable,
    measured_tables,
)
from surrogate.goals.calibration.noise import FEWEST_ALONE
from surrogate.goals.calibration.stated_noise import checked_noise
from surrogate.goals.question import Question
from surrogate.inputs import Inputs
from surrogate.methods.gp.model import GaussianProcess
from surrogate.runs import Runs, Status
from surrogate.saved import same

MOST_UNKNOWNS = 50
MOST_CHOSEN = 64  # at a time
MOST_DRAWS = 100_000
SAMPLING = 1.4  # over √n: the Kolmogorov distance of n draws from their source, along a few axes
#: Below this error, half the runs look for other modes until that is done. Below half of it, all.
NEARLY_SURE = 0.08
#: On the distances that the emulator expects. With it, half of the real ones are below 0.8 of the
#: stated error, and nine in ten below 1.5.
ALLOWANCE = 1.5
#: A process knows little of its own error after a few runs, and 90% intervals would cover 75%. So
#: the answer is wider by this factor on the part of its error that is above TRUSTED.
TRUSTED, WIDENING = 0.15, 2.5
SURPRISE = 4.0  # standard errors

#: The inference behind an answer also serves to choose the next runs.
_INFERENCES: WeakKeyDictionary[CalibrationAnswer, Inference] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Calibrate(Question):
    """The posterior of the inputs given `data`. Their distributions are the prior.

    A tolerance applies to its Kolmogorov distance from the posterior of the simulator itself.

    Args:
        data: A mapping of outputs to measurements, a table or its file, or a list of those. It may
            also have coordinates, uncertainties, and the inputs that each experiment fixed.
        noise: A standard deviation, an array of them, a share such as "2%", or a column's name;
            or a mapping with one for each output. If left out or "relative", it is inferred.
        over: The inputs to report. By default, all that the data do not fix.
        discrepancy: Allow for a smooth error of the simulator itself.
        sheet: The sheet of a workbook that has several tables.
    """

    data: Any
    noise: Any = None
    over: Any = None
    discrepancy: bool = False
    sheet: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.discrepancy, bool):
            raise InputError(f"discrepancy must be true or false, and is {self.discrepancy!r}.")
        if self.data is None:
            raise InputError('Calibrate needs data: a file, or a mapping such as {"y": values}.')
        object.__setattr__(self, "noise", checked_noise(self.noise))
        object.__setattr__(self, "over", texts("over", self.over))
        object.__setattr__(self, "data", measured_tables(self.data, self.sheet))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calibrate) and same(self, other)

    def __repr__(self) -> str:
        names = dict.fromkeys(name for table in self.data for name in table.entries)
        return f"Calibrate({listed(names)})"

    @classmethod
    def subject_in_file(cls, written: Any, folder: Path) -> Any:
        if isinstance(written, list):
            return [cls.subject_in_file(each, folder) for each in written]
        return folder / path_of(written) if isinstance(written, str) else written

    def check(self, inputs: Inputs, outputs: Shapes | None) -> None:
        settings = settings_in(self._tables(inputs), inputs)
        check_limit(
            "The data", len(settings), MOST_EXPERIMENTS, "settings of the inputs", "Bin them."
        )
        unknown = int(np.isnan(settings[0]).sum())
        check_limit("A calibration", unknown, MOST_UNKNOWNS, "unknown inputs", "Fix some.")
        self._over(inputs, settings)

    def check_runs(self, inputs: Inputs, runs: Runs) -> None:
        self.check(inputs, None)
        if runs.done.any():
            observed_in(self._tables(inputs), self.noise, inputs, runs)

    def answer(self, surrogate: Surrogate, runs: Runs) -> CalibrationAnswer:
        return self.answer_within(surrogate, runs, None)

    def answer_within(
        self, surrogate: Surrogate, runs: Runs, tolerance: float | None
    ) -> CalibrationAnswer:
        return self.posterior(surrogate.inputs, runs, surrogate.failures, tolerance)

    def posterior(
        self,
        inputs: Inputs,
        runs: Runs,
        failures: FailureRegion | None = None,
        tolerance: float | None = None,
    ) -> CalibrationAnswer:
        """It needs only the runs, since it fits a process of its own."""
        inference = Inference.of(self._emulation(inputs, runs), failures)
        emulation, observed = inference.emulation, inference.likelihood.observed
        adequacy, searched = emulation.adequacy, is_searched(inference, int(np.sum(~runs.pending)))
        distances = ALLOWANCE * inference.distances
        error, cautious = distances.mean(), max(distances.mean(), np.quantile(distances, 0.9))
        settled = searched and (adequacy.matched or emulation.misfitted)
        shown = inference
        if error > TRUSTED:
            shown = inference.widened(1 + WIDENING * (min(error, 1) - TRUSTED))
        elif tolerance and error <= tolerance:
            shown = inference.extended(int(min((2 * SAMPLING / tolerance) ** 2, MOST_DRAWS)))
        errors = np.minimum(np.hypot([error, cautious], SAMPLING / len(shown.draws) ** 0.5), 1)
        answer = CalibrationAnswer(
            float(errors[0]),
            float(errors[1]) if settled and not len(emulation.unchecked) else 1.0,
            inputs,
            self._over(inputs, observed.settings),
            shown.x,
            observed.settings,
            inference.likelihood.noise.inferred(observed, shown.levels),
            tuple(series.name for series in observed.series if series.relative),
            not emulation.misfitted,
            adequacy.where,
            self.discrepancy,
            searched,
            int(runs.done.sum()),
            emulation.rows,
            emulation.remoteness,
            emulation.points[0],
            bands_of(shown),
            _cautions(failures, inference),
        )
        _INFERENCES[answer] = inference
        return answer

    def suited_model(self, model: Model) -> Model:
        """The answer does not rest on it, so it is spared a search that takes ten times as long."""
        return GaussianProcess() if model.automatic else model

    def refit_effort(self, fitted: int, finished: int) -> Effort:
        return "reuse"

    def least_batch(self, finished: int) -> int:
        """Each fit samples a posterior, and one run in twelve seldom moves it."""
        return max(1, finished // 12)

    def next_points(
        self, known: Knowledge | None, state: StudyState, count: int, rng: Generator
    ) -> Matrix:
        settings = settings_in(self._tables(state.inputs), state.inputs)
        first = max(int(np.isnan(settings[0]).sum()) + min(len(settings), 3), 3)
        runs, count = state.runs, min(count, MOST_CHOSEN)
        lacking = min(first - len(np.unique(runs.points[~runs.failed], axis=0)), state.remaining)
        # The very first run is alone, unless workers wait: it may show that the data do not suit.
        if known is None or lacking > 0 or 2 * known.surrogate.runs < first:
            return first_points(state, settings, max(count, lacking * bool(len(runs))))
        answer, turns = known.answer, len(runs) // (state.replicates or 1) + np.arange(count)
        period = 1 if answer.error < NEARLY_SURE / 2 else 2
        if answer.searched:
            period = 4
        exploring = int(np.sum(turns % period == 0)) * (answer.error < NEARLY_SURE)
        return self._chosen(known, state, count - exploring, exploring, rng)

    def confirming_points(self, claim: Knowledge, state: StudyState, rng: Generator) -> Matrix:
        """Half test the emulator where the posterior is, and half look for another mode."""
        count = min(self.fewest_confirming(state.inputs), state.remaining)
        return self._chosen(claim, state, count // 2, count - count // 2, rng)

    def is_borne_out(self, claim: Surrogate, runs: Runs, fresh: Integers, tolerance: float) -> bool:
        """Unless a run that matches the data about as well as any was far from its prediction."""
        earlier = np.arange(len(runs)) < fresh.min(initial=len(runs))
        before = replace(runs, status=np.where(earlier, runs.status, Status.PENDING))
        emulation = self._emulation(claim.inputs, before)
        missed, expected, plausible = emulation.misses(runs, fresh)
        # A miss of one noise moves a normal posterior by a Kolmogorov distance of 0.4 at most.
        return not np.any(plausible & (missed > SURPRISE * expected + tolerance / 0.4))

    def _tables(self, inputs: Inputs) -> list[MeasuredTable]:
        return [table.beside(inputs.variables) for table in self.data]

    def _emulation(self, inputs: Inputs, runs: Runs) -> Emulation:
        observed = observed_in(self._tables(inputs), self.noise, inputs, runs)
        return Emulation.of(inputs, runs, observed, self.discrepancy)

    def _chosen(
        self, known: Knowledge, state: StudyState, refining: int, exploring: int, rng: Generator
    ) -> Matrix:
        inference = _INFERENCES.get(known.answer) or Inference.of(
            self._emulation(state.inputs, known.runs), known.surrogate.failures
        )
        chooser = RunChooser(inference, state, rng)
        count, chosen = (
            refining + exploring,
            chooser.checking(known.pending)[: refining + exploring],
        )
        # Two exploring runs in three go down other valleys, if there are any.
        descending = int(np.sum(rng.random(exploring) < 2 / 3))
        wishes = {
            chooser.refining: refining,
            chooser.descending: refining + descending,
            chooser.exploring: count,
        }
        for choose, wanted in wishes.items():
            more = choose(max(wanted - len(chosen), 0), np.vstack([known.pending, chosen]))
            chosen = np.vstack([chosen, more])
        return chosen

    def _over(self, inputs: Inputs, settings: Matrix) -> tuple[str, ...]:
        free = [name for name, where in inputs.slices.items() if np.isnan(settings[0, where.start])]
        for name in self.over:
            if name not in inputs.variables:
                raise InputError(f"over: {quoted(name)} is no input. {suggestion(name, free)}")
            if name not in free:
                raise InputError(f"over: the data fix {quoted(name)}. Remove it from one of them.")
        if not free:
            raise InputError("The data fix every input, so there is nothing to calibrate.")
        return tuple(name for name in free if name in (self.over or free))


def _cautions(failures: FailureRegion | None, inference: Inference) -> tuple[str, ...]:
    found = []
    if failures is not None:
        found.append(f"Runs fail where {failures.describe()}, so the posterior leaves that out.")
    inferred = sum(len(g.rows) for g in inference.likelihood.noise.groups if g.inferred)
    if 0 < inferred < FEWEST_ALONE or (
        inferred and len(inference.likelihood.observed.values) < inference.unknowns.count + 3
    ):
        found.append("So few measurements hardly show their noise, so it is a guess. State it.")
    return tuple(found)
