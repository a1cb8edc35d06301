"""What a surrogate is for: statistics, sensitivity, optima and figures."""

import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from surrogate.analysis.distribution import checked_levels, unzipped
from surrogate.analysis.estimate import estimate
from surrogate.analysis.formula_statistics import FormulaStatistics
from surrogate.analysis.optimum import Optimum, optimum
from surrogate.analysis.response import Response
from surrogate.analysis.statistics import FailureRegionWarning, Statistics
from surrogate.errors import InputError
from surrogate.result.predictor import Predictor

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

    from surrogate.analysis.plots import Plots


class Answers(Predictor):
    """Statistics of the noise-free simulator under the inputs' distribution.

    Each is a float, or an array of the output's shape, with a 90% interval in `.low` and `.high`
    that includes the surrogate's own error. A failure region is left out, with a warning.
    """

    def mean(self, output: str | None = None) -> Any:
        return self._announced(output).mean()

    def std(self, output: str | None = None) -> Any:
        return self._announced(output).std()

    def quantile(self, q: ArrayLike, output: str | None = None) -> Any:
        """The value that a share `q` of cases lie below. Several `q` add a leading axis.

        `output` may also be a formula, such as "max(stress) / strength".
        """
        if output is None or {output, f"{output}_output"} & self.surrogate.outputs.keys():
            return self._announced(output).distribution.quantile(q)
        levels, formulas = checked_levels(q), self._formulas()
        found = [formulas.quantile(output, level) for level in levels.ravel().tolist()]
        return estimate(*unzipped(found).reshape(3, *levels.shape))

    def probability(
        self,
        event: str | None = None,
        *,
        above: ArrayLike | None = None,
        below: ArrayLike | None = None,
        output: str | None = None,
    ) -> Any:
        """The chance of an `event`, a formula such as "stress > 300 or max(sag) > 0.02".

        Or the chance that an output lies above one threshold, below one, or between the two.
        """
        if event is None:
            return self._announced(output).distribution.probability(above, below)
        if not (above is None and below is None and output is None):
            raise InputError("Give either an event as a formula, or an output's thresholds.")
        return self._formulas().probability(event)

    def sobol(
        self,
        output: str | None = None,
        *,
        grouped: bool = False,
        overall: bool = False,
        accuracy: float | None = None,
    ) -> xarray.Dataset:
        """The indices `first` and `total` along `input`, with `first_low`, `first_high` and so on.

        Args:
            grouped: One index for a whole array-valued input, in place of one for each element.
            overall: One index for a whole array output, in place of one for each value.
            accuracy: The half-width that numerical integration may add to an interval.
        """
        return self._announced(output).sobol(grouped, overall, accuracy)

    def pairwise(
        self, output: str | None = None, *, grouped: bool = False, overall: bool = False
    ) -> xarray.Dataset:
        """Second-order indices, `second`, along `input` and `other`, for 12 inputs at most."""
        return self._announced(output).pairwise(grouped, overall)

    def minimize(self, output: str | None = None, *, index: Any = None) -> Optimum:
        """The model's least `value` at a plausible `point`, with an interval for a run there.

        Of an array output, it is that of the value at `index`, or else the least of them all.
        """
        return _optimum(self._announced(output), 1, index)

    def maximize(self, output: str | None = None, *, index: Any = None) -> Optimum:
        """The model's greatest `value` at a plausible `point`: see `minimize`."""
        return _optimum(self._announced(output), -1, index)

    @property
    def plot(self) -> Plots:
        """The report's figures: `plot.sensitivity()`, `plot.curves()` and so on."""
        from surrogate.analysis.plots import Plots

        runs = self.surrogate.region.runs
        tolerance = None if self.overview.answer else self.overview.settings.tolerance
        return Plots(self.surrogate, self.statistics, runs, self.history, tolerance, self._settling)

    def statistics(self, output: str | None = None) -> Statistics:
        """What the methods above ask, for callers that state a failure region themselves."""
        return self._statistics[self._name(output)]

    @cached_property
    def _statistics(self) -> dict[str, Statistics]:
        region, outputs = self.surrogate.region, self.surrogate.outputs
        return {
            name: Statistics(name, Response(output, region, region.runs.outputs[name]))
            for name, output in outputs.items()
        }

    def _formulas(self) -> FormulaStatistics:
        if condition := next(iter(self._statistics.values())).condition:
            warnings.warn(condition, FailureRegionWarning, stacklevel=3)
        return FormulaStatistics(self.surrogate, self.surrogate.region.runs)

    def _settling(self) -> Figure:
        from surrogate.analysis.plots.settling import answer_against_runs

        fit, answer = self.overview.fit, self.overview.answer
        if not (fit and answer and (headline := answer.headline())):
            raise InputError("This study has no answer to plot. Try plot.error().")
        return answer_against_runs(fit.settling, headline.name, headline.logarithmic)

    def _announced(self, output: str | None) -> Statistics:
        statistics = self.statistics(output)
        if statistics.condition:
            warnings.warn(statistics.condition, FailureRegionWarning, stacklevel=3)
        return statistics

    def _repr_html_(self) -> str:
        from surrogate.result.notebook import as_html

        return as_html(self.overview, list(self._statistics.values()) if self.overview.fit else [])


def _optimum(statistics: Statistics, sign: float, index: Any) -> Optimum:
    response = statistics.response
    if index is None:
        return optimum(response, sign)
    shape = response.output.shape
    try:
        position = np.arange(response.size).reshape(shape)[index].item()
    except IndexError, TypeError, ValueError:
        raise InputError(
            f'index must pick one value of "{statistics.name}", whose shape is {shape}, and is '
            f"{index!r}."
        ) from None
    return optimum(response, sign, position)
