"""`result.plot`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from surrogate.analysis.plots import behaviour, quality
from surrogate.analysis.statistics import Statistics
from surrogate.emulator.outputs import Surrogate
from surrogate.errors import InputError, suggestion
from surrogate.methods.ridge.fitted import FittedRidge
from surrogate.runs import Runs

MOST_CURVES = 24


@dataclass(frozen=True, eq=False, repr=False)
class Plots:
    """Each method returns a new matplotlib figure. Of several outputs, name one as `output`."""

    _surrogate: Surrogate
    _statistics: Callable[[str | None], Statistics]
    _runs: Runs
    _history: Sequence[tuple[int, float]]
    _tolerance: float | None
    _answer: Callable[[], Figure]

    def __call__(self, output: str | None = None) -> Figure:
        """The figure that says most: bands for an array output, else the response curves."""
        is_array = self._statistics(output).response.output.shape
        return self.bands(output) if is_array else self.curves(output)

    def answer(self) -> Figure:
        """The goal's answer, with its interval, against the number of runs."""
        return self._answer()

    def error(self) -> Figure:
        """The stated error against the number of runs."""
        return quality.error_against_runs(self._history, self._tolerance)

    def held_out(self, output: str | None = None) -> Figure:
        """Predicted against simulated values, each predicted without its own run."""
        return quality.held_out(self._statistics(output), self._runs)

    def points(self, output: str | None = None) -> Figure:
        """The sampled points, with the failed ones, in the inputs that matter most."""
        ranking = self._statistics(output or next(iter(self._surrogate.outputs))).ranking
        return quality.sampled_points(self._surrogate.inputs, self._runs, ranking)

    def sensitivity(self, output: str | None = None) -> Figure:
        """First-order and total Sobol indices, with their intervals."""
        statistics = self._statistics(output)
        if statistics.response.output.constant:
            raise InputError(f'No variation was found in "{statistics.name}": it has no indices.')
        return behaviour.sensitivity_bars(statistics)

    def distribution(self, output: str | None = None) -> Figure:
        """The output's histogram; of an array, that of the value which varies most."""
        return behaviour.histogram(self._statistics(output))

    def curves(self, output: str | None = None, inputs: Sequence[str] | None = None) -> Figure:
        """The mean response to each of `inputs`, by default the 24 most influential."""
        statistics, known = self._statistics(output), self._surrogate.inputs.columns
        names = [inputs] if isinstance(inputs, str) else inputs or []
        for name in names:
            if name not in known:
                raise InputError(f'There is no input "{name}". {suggestion(name, known)}')
        columns = [known.index(name) for name in names] or statistics.ranking[:MOST_CURVES].tolist()
        return behaviour.curves(statistics, columns)

    def ridge(self, output: str | None = None) -> Figure:
        """A ridge model's summary plot, and its directions."""
        statistics = self._statistics(output)
        if (ridge := leading_ridge(statistics)) is None:
            raise InputError(f'The model of "{statistics.name}" is not a ridge. Use model="ridge".')
        return behaviour.ridge_summary(statistics, ridge, self._runs)

    def bands(self, output: str | None = None) -> Figure:
        """Quantiles and total indices along a time series; the mean and spread of a 2-d field."""
        statistics = self._statistics(output)
        if not statistics.response.output.shape:
            raise InputError(
                f'"{statistics.name}" is one number, so it has no bands. Try distribution().'
            )
        return behaviour.bands(statistics)

    def __repr__(self) -> str:
        names = [name for name in vars(Plots) if not name.startswith("_")]
        return f"Figures: {', '.join(f'plot.{name}()' for name in names)}"


def leading_ridge(statistics: Statistics) -> FittedRidge | None:
    """The output's greatest component, if that is a ridge."""
    leading = statistics.response.models[statistics.response.leading]
    return leading if isinstance(leading, FittedRidge) else None
