"""The result of a build."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surrogate.analysis.forecast import Forecast
from surrogate.errors import path_of
from surrogate.goals.calibration.goal import Calibrate
from surrogate.result.answers import Answers
from surrogate.result.compressed import Compressed
from surrogate.result.overview import Overview
from surrogate.result.record import StopReason
from surrogate.store.aside import SetAside
from surrogate.store.columns import to_dataset
from surrogate.store.reading import is_in_use, read_store
from surrogate.store.tally import Tally

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Result(Answers):
    """A fitted surrogate and the runs behind it. Print it for a summary and what to try next."""

    _aside: Sequence[SetAside] = ()

    @property
    def error(self) -> float:
        """The worst output's root mean square error, over that output's standard deviation.

        It is against the noise-free simulator, under the inputs' distribution; infinite until
        there is a model.
        """
        return self.overview.error

    @property
    def answer(self) -> Any:
        """The answer to the study's goal. Print it for the answer in words."""
        fit, goal = self.overview.fit, self.overview.settings.goal
        answer = (fit and fit.answer) or goal.answer(self.surrogate, self.surrogate.region.runs)
        return answer.with_runs(self._runs)

    def calibrate(self, data: Any, noise: Any = None, over: Any = None, **others: Any) -> Any:
        """The answer to `Calibrate` with these arguments, from the runs that there are."""
        goal, surrogate = Calibrate(data, noise, over, **others), self.surrogate
        goal.check_runs(self.inputs, self._runs)
        return goal.answer(surrogate, self._runs).with_runs(self._runs)

    @property
    def errors(self) -> dict[str, float]:
        return self.overview.errors

    @property
    def noise(self) -> dict[str, float]:
        """The standard deviation of one run, for each output, in its own units."""
        return {name: output.noise for name, output in self.surrogate.outputs.items()}

    @property
    def stop_reason(self) -> StopReason:
        return self.overview.stop_reason

    @property
    def store(self) -> Path | None:
        return self.overview.store

    @property
    def runs(self) -> xarray.Dataset:
        """Every run: its inputs, outputs, `status`, `seed`, timings and any cause of failure."""
        return to_dataset(self.inputs, self._runs).copy(deep=True)

    @property
    def set_aside(self) -> list[dict[str, Any]]:
        """Returned values that `runs` lacks, as `run`, `inputs`, `outputs`, `axes` and `reason`."""
        return [
            {
                "run": kept.outcome.index,
                "inputs": self.inputs.values(kept.outcome.point),
                "outputs": {name: values.copy() for name, values in kept.outcome.returned.items()},
                "axes": dict(kept.outcome.axes),
                "reason": kept.reason,
            }
            for kept in self._aside
        ]

    def model(self, output: str | None = None) -> Any:
        """The fitted model. That of an array output has its `components`, `basis` and `offset`."""
        fitted = self._output(output)
        if fitted.shape:
            return fitted
        (model,) = fitted.components
        return model.chosen

    def forecast(self, tolerance: float | None = None) -> Forecast:
        """About how many more runs `tolerance` needs, or that this model cannot reach it."""
        return self.overview.forecast(tolerance)

    def compress(self, terms: int, output: str | None = None) -> Compressed:
        """A polynomial of at most `terms` terms in the model's place, with its own true error."""
        return Compressed.of(self.overview, self._runs, self._name(output), terms)

    def __repr__(self) -> str:
        return str(self.overview)


def load(store: str | os.PathLike[str]) -> Result:
    """The result that a store holds now, also while a build is writing to it."""
    path = path_of(store)
    contents = read_store(path)
    runs = contents.ledger.runs()
    inputs, tally = contents.ledger.inputs, Tally.of(runs)
    overview = Overview.of(inputs, contents.documents, tally, path, is_in_use(path))
    return Result(overview, runs, contents.ledger.left_out())
