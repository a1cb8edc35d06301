"""The outputs that the formulas name, each as a local Gaussian process."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surrogate.analysis.response import BLOCK_ENTRIES
from surrogate.arrays import Array, Matrix, Vector
from surrogate.emulator.constant import varies
from surrogate.emulator.joint import Named, input_values
from surrogate.goals.optimum.box import DesignBox
from surrogate.goals.optimum.process import Likelihood, LocalProcess
from surrogate.goals.optimum.warping import ShiftedLog

MOST_SOURCES = 3  # directions in which an array's error is followed
_EXACT = 1e-5  # of the range: with a standard error below it, no other form need be tried


@dataclass(frozen=True, eq=False)
class Chart:
    """The features of points, from a centre and in units of the runs' distance from it."""

    box: DesignBox
    logarithms: bool
    centre: Vector
    radius: float

    @classmethod
    def of(cls, box: DesignBox, logarithms: bool, centre: Vector, x: Matrix) -> Chart:
        chart = cls(box, logarithms, box.features(centre[None], logarithms)[0], 1.0)
        return replace(chart, radius=float(np.sqrt(np.mean(np.sum(chart(x) ** 2, axis=1)))) or 1.0)

    def __call__(self, x: Matrix) -> Matrix:
        return (self.box.features(x, self.logarithms) - self.centre) / self.radius


@dataclass(frozen=True, eq=False)
class LocalOutput:
    """y = offset + unwarped(g) basis, where g is `process` and errs along the rows of `errors`."""

    shape: tuple[int, ...]
    chart: Chart
    process: LocalProcess
    warping: ShiftedLog | None
    offset: Vector
    basis: Matrix
    errors: Matrix

    @classmethod
    def of(
        cls, charts: list[Chart], x: Matrix, values: Array, noisy: bool, local: bool
    ) -> LocalOutput:
        """The likeliest of the forms: in each chart, and with or without a warping."""
        table = values.reshape(len(x), -1)
        offset = table.min(axis=0)
        span = float(np.ptp(table, axis=0).max()) if varies(table).any() else 0.0
        y, basis = (table - offset) / (span or np.inf), np.array([[span]])
        if table.shape[1] > 1:
            directions = np.linalg.svd(y, full_matrices=False)[2]
            y, basis = y @ directions.T, span * directions
        # A warped output would give the median of noisy runs, where the mean is wanted.
        plain = noisy or table.shape[1] > 1 or not span
        options = [] if plain else ShiftedLog.options(y, -offset[0] / span)
        fits = []
        for chart in charts:
            likelihood = Likelihood(chart(x), y, noisy, local)
            if not chart.logarithms or not options:
                fits.append((*likelihood.best(None), chart))
                if _is_exact(fits[0][1]):
                    break
            if options:
                warping = likelihood.likeliest([*options, *[None] * chart.logarithms])
                fits.append((*likelihood.best(warping), chart))
        _, process, warping, chart = min(fits, key=lambda fit: fit[0])
        _, sizes, directions = np.linalg.svd(process.residuals, full_matrices=False)
        errors = (sizes[:, None] * directions)[:MOST_SOURCES]
        return cls(values.shape[1:], chart, process, warping, offset, basis, errors)

    def values(self, g: Array) -> Array:
        """(*shape, points, draws) from the process's values (points, draws, k)."""
        flat = (self.warping.inverse(g) if self.warping else g) @ self.basis + self.offset
        return flat.transpose(2, 0, 1).reshape(*self.shape, *g.shape[:2])


def _is_exact(process: LocalProcess) -> bool:
    between = (process.z + np.roll(process.z, 1, axis=0)) / 2
    variance = process.at(between)[1] + process.kernel.nugget(between)
    return bool(variance.max() * np.sum(process.residuals**2) <= _EXACT**2)


@dataclass(frozen=True, eq=False)
class LocalOutputs:
    box: DesignBox
    outputs: dict[str, LocalOutput]

    @classmethod
    def of(
        cls,
        box: DesignBox,
        x: Matrix,
        values: dict[str, Array],
        centre: Vector | None,
        noisy: Collection[str],
    ) -> LocalOutputs:
        """From finished runs at x. With no `centre`, they all count alike."""
        local, centre = centre is not None, box.middle if centre is None else centre
        charts = [Chart.of(box, logs, centre, x) for logs in {False, bool(box.positive.any())}]
        return cls(
            box, {n: LocalOutput.of(charts, x, y, n in noisy, local) for n, y in values.items()}
        )

    @cached_property
    def sources(self) -> int:
        return sum(len(output.errors) for output in self.outputs.values())

    @cached_property
    def size(self) -> int:
        """How many numbers one draw at one point has."""
        return sum(len(output.offset) for output in self.outputs.values())

    def rows_at_once(self, draws: int) -> int:
        return 1 + BLOCK_ENTRIES // (draws * max(self.size, 1))

    def only(self, names: Collection[str]) -> LocalOutputs:
        return replace(self, outputs={n: each for n, each in self.outputs.items() if n in names})

    def named(
        self, x: Matrix, errors: Array | None = None, names: Collection[str] | None = None
    ) -> Named:
        """The inputs and outputs, with each source off by `errors` (sources, n or 1, draws).

        Those count in standard errors. `names` spares the work on any other output.
        """
        named, end = input_values(self.box.inputs, x), 0
        charted = {chart: chart(x) for chart in {each.chart for each in self.outputs.values()}}
        for name, output in self.outputs.items():
            start, end = end, end + len(output.errors)
            if names is not None and name not in names:
                continue
            if errors is None or not errors.any():
                g = output.process.mean(charted[output.chart])[:, None]
            else:
                mean, variance = output.process.at(charted[output.chart])
                moves = errors[start:end].transpose(1, 2, 0) @ output.errors
                g = mean[:, None] + np.sqrt(variance)[:, None, None] * moves
            named[name] = output.values(g)
        return named

    def perturbed(self, x: Matrix, names: Collection[str] | None = None) -> Named:
        """The predictions as draw 0, then each source a standard error higher, then each lower."""
        return self.named(x, self._perturbations, names)

    @cached_property
    def _perturbations(self) -> Array:
        each = np.eye(self.sources)
        return np.hstack([0 * each[:, :1], each, -each])[:, None]

    def conditioned(self, pending: Matrix) -> LocalOutputs:
        if not len(pending):
            return self
        outputs = {
            name: replace(each, process=each.process.conditioned(each.chart(pending)))
            for name, each in self.outputs.items()
        }
        return replace(self, outputs=outputs)


def reaches(draws: Array) -> tuple[Array, Array]:
    """How far one standard error takes a formula of `LocalOutputs.perturbed` down, and up."""
    moves = (draws[..., 1:] - draws[..., :1]).reshape(*draws.shape[:-1], 2, draws.shape[-1] // 2)
    down, up = np.minimum(moves.min(axis=-2), 0), np.maximum(moves.max(axis=-2), 0)
    return np.linalg.norm(down, axis=-1), np.linalg.norm(up, axis=-1)
