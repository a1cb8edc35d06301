"""All the outputs of a simulator, each as a few components that scalar models fit."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.contracts.model import FittedModel, normal_score
from surrogate.emulator.constant import ROUNDING, FittedConstant
from surrogate.emulator.factorial import Factors, RowError
from surrogate.emulator.failures import FailureRegion
from surrogate.emulator.logarithmic import FittedLogarithm
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Axis, Runs
from surrogate.saved import Saved

ENOUGH_POINTS_IF_NOTHING_VARIES = 100


@dataclass(frozen=True, eq=False)
class FittedOutput(Saved):
    """y(x) = offset + sum over k of components[k](x) * basis[k], reshaped to `shape`.

    A scalar output has one component, an offset of 0 and a basis of 1. `rmse`, `sd` and `noise`
    are root mean squares over the output's values.
    """

    shape: tuple[int, ...]
    axes: tuple[Axis, ...]
    offset: Vector  # (size,)
    basis: Matrix  # (k, size), with orthonormal rows
    components: tuple[FittedModel, ...]
    lost: Vector  # (size,) the mean square error that compression adds to each value
    lost_noise: float = 0.0  # one run's variance outside the basis, summed over the values
    compressed: bool = False  # if not, each component is one of the output's values
    among_rows: RowError | None = None  # of a factorial table, whose error is then that one

    @property
    def constant(self) -> bool:
        """Whether no variation was found."""
        return isinstance(self.components[0], FittedConstant)

    @property
    def rmse(self) -> float:
        return self._over_values([c.rmse for c in self.components], self.lost.sum())

    @property
    def sd(self) -> float:
        return self._over_values([c.sd for c in self.components], self.lost.sum())

    @property
    def noise(self) -> float:
        """One run's standard deviation."""
        return self._over_values([c.noise for c in self.components], self.lost_noise)

    @property
    def error(self) -> float:
        return self.among_rows.error if self.among_rows else self.error_throughout

    @property
    def error_throughout(self) -> float:
        """Under the inputs' distribution, and so also between the levels of a factorial table."""
        if not self.shape:
            return self.components[0].error
        return self.rmse / self.sd if self.sd > 0 else float(self.rmse > 0)

    @property
    def ratio_error(self) -> float | None:
        """The worst value's error as a share of itself, if all are fitted by their logarithms."""
        errors = [c.ratio_error for c in self.components if isinstance(c, FittedLogarithm)]
        if len(errors) < len(self.components):
            return None
        return self.among_rows.ratio if self.among_rows else max(errors)

    @property
    def cautious_error(self) -> float:
        """Values that are fitted one by one must each meet a tolerance, whatever their scales."""
        if self.among_rows:
            return 1.25 * self.error
        if not self.compressed:
            return max(component.cautious_error for component in self.components)
        cautious = [max(c.cautious_error * c.sd, c.rmse) for c in self.components]
        rmse = self._over_values(cautious, 1.25**2 * self.lost.sum())
        return rmse / self.sd if self.sd > 0 else float(rmse > 0)

    @property
    def neediest(self) -> int:
        """The component that most needs runs."""
        needs = [c.rmse if self.compressed else c.error for c in self.components]
        return int(np.argmax(needs))

    @property
    def held_out(self) -> Array:
        """(m, *shape) each distinct point, in the order first run, predicted without it."""
        return self._combined([component.held_out for component in self.components])

    def predict(self, x: Matrix) -> Array:
        """Values (n, *shape)."""
        if not self.shape:
            return self.components[0].predict(x)
        return self._combined([component.predict(x) for component in self.components])

    def standard_error(self, x: Matrix) -> Array:
        """Standard errors (n, *shape)."""
        if not self.shape:
            return self.components[0].standard_error(x)
        scores = np.column_stack([component.standard_error(x) for component in self.components])
        variance = scores**2 @ self.basis**2
        variance += self.lost
        return np.sqrt(variance, out=variance).reshape(len(x), *self.shape)

    def interval(self, x: Matrix, level: float) -> tuple[Array, Array]:
        """Bounds (n, *shape), which are narrower where a factorial table's levels cross."""
        low, high = self._interval(x, level)
        if self.among_rows and (known := self.among_rows.factors.crossings(x)).any():
            values = self.predict(x[known])
            reach = normal_score(level) * self.among_rows.misses.reshape(self.shape)
            low[known] = np.maximum(low[known], values - reach)
            high[known] = np.minimum(high[known], values + reach)
        return low, high

    def _interval(self, x: Matrix, level: float) -> tuple[Array, Array]:
        """To each side, the components' reaches add in quadrature."""
        if not self.shape:
            return self.components[0].interval(x, level)
        scores = [component.predict(x) for component in self.components]
        ends = np.array([component.interval(x, level) for component in self.components])
        down, up = (ends.transpose(1, 2, 0) - np.transpose(scores)) ** 2
        squares = np.vstack([np.maximum(self.basis, 0), np.minimum(self.basis, 0)]) ** 2
        values, lost = self._combined(scores), normal_score(level) ** 2 * self.lost
        below = np.sqrt(np.hstack([down, up]) @ squares + lost).reshape(values.shape)
        above = np.sqrt(np.hstack([up, down]) @ squares + lost).reshape(values.shape)
        return values - below, values + above

    def misses(self, x: Matrix, values: Array) -> tuple[Matrix, Matrix]:
        """How far runs are from the predictions, and the standard deviation expected of that.

        Both are (n, k), over the output's standard deviation: k is 1 for a compressed output,
        whose values are pooled, and else each value is judged by itself, as a tolerance is.
        """
        size = len(self.offset)
        values, spread = values.reshape(-1, size), self.standard_error(x).reshape(-1, size)
        miss = np.abs(values - self.predict(x).reshape(-1, size))
        miss[miss <= ROUNDING * np.abs(values)] = 0
        sd, noise = np.array([[c.sd, c.noise] for c in self.components]).T @ self.basis
        if self.compressed:
            miss, spread = (np.hypot.reduce(a, 1)[:, None] / size**0.5 for a in (miss, spread))
            sd, noise = self.sd, self.noise
        scale = np.maximum(sd, np.maximum(miss * 1e-100, 1e-300))  # a constant has a sd of 0
        return miss / scale, np.hypot(spread, noise) / scale

    def no_better_than(self, error: float) -> FittedOutput:
        """The same predictions, with errors and intervals that allow for this relative error."""
        if self.error >= error:
            return self
        added = float(np.sqrt(error**2 - self.error**2))
        return replace(self, components=tuple(c.penalised(added * c.sd) for c in self.components))

    def gradient(self, x: Matrix) -> Array:
        """Derivatives (n, *shape, d)."""
        if not self.shape:
            return self.components[0].gradient(x)
        scores = np.stack([component.gradient(x) for component in self.components], axis=1)
        return (self.basis.T @ scores).reshape(len(x), *self.shape, x.shape[1])

    def describe(self) -> str:
        size, count = len(self.offset), len(self.components)
        if size == 1 or self.constant:
            return self.components[0].describe()
        if self.compressed:
            loss = np.sqrt(self.lost.mean()) / self.sd if self.sd > 0 else 0.0
            first = _continuing(self.components[0].describe())
            return (
                f"{size:,} values compressed to {count} component{'s' * (count > 1)}, with a loss "
                f"of {loss:.2g} that the error includes. The first: {first}"
            )
        worst = self.components[self.neediest]
        place = np.unravel_index(self.basis[self.neediest].argmax(), self.shape)
        return (
            f"{size:,} values fitted one by one. The worst is [{', '.join(map(str, place))}], with "
            f"an error of {worst.error:.2g} of its own standard deviation: "
            + _continuing(worst.describe())
        )

    def advice(self) -> str | None:
        """What to try instead, if the model does not suit the component that matters most."""
        return self.components[0 if self.compressed else self.neediest].advice()

    def _combined(self, scores: list[Vector]) -> Array:
        values = np.column_stack(scores) @ self.basis
        values += self.offset
        return values.reshape(len(values), *self.shape)

    def _over_values(self, sizes: list[float], variance: float) -> float:
        return float(np.hypot.reduce([*sizes, np.sqrt(variance)]) / np.sqrt(len(self.offset)))


@dataclass(frozen=True, eq=False)
class Surrogate(Saved):
    """A fitted model of every output, from `runs` finished runs."""

    inputs: Inputs
    outputs: dict[str, FittedOutput]
    failures: FailureRegion | None
    runs: int

    @property
    def error(self) -> float:
        return max(output.error for output in self.outputs.values())

    @property
    def cautious_error(self) -> float:
        if all(output.constant for output in self.outputs.values()):
            # More likely a rare event or a fault than the truth, so it takes more to believe.
            points = len(next(iter(self.outputs.values())).components[0].held_out)
            return float(points < ENOUGH_POINTS_IF_NOTHING_VARIES)
        return max(output.cautious_error for output in self.outputs.values())

    def for_rows_like(self, runs: Runs) -> Surrogate:
        """If the runs form a factorial table, with the errors for inputs like its own."""
        first, group = equal_rows(points := runs.points[runs.done])
        if (factors := Factors.of(self.inputs, points[first])) is None:
            return self
        outputs = dict(self.outputs)
        for name, output in self.outputs.items():
            if not output.constant:
                rows = runs.outputs[name][runs.done].reshape(len(points), -1)
                held_out = output.held_out[group].reshape(rows.shape)
                found = RowError.of(factors, rows, held_out, output.noise)
                outputs[name] = replace(output, among_rows=found)
        return replace(self, outputs=outputs)

    def misses(self, runs: Runs, rows: Integers) -> tuple[Matrix, Matrix]:
        """`FittedOutput.misses` of these finished runs, with all the outputs side by side."""
        if not len(rows):
            return np.zeros((0, 1)), np.zeros((0, 1))
        x = runs.points[rows]
        each = [fit.misses(x, runs.outputs[name][rows]) for name, fit in self.outputs.items()]
        return np.hstack([miss for miss, _ in each]), np.hstack([doubt for _, doubt in each])

    def guide(self, runs: Runs) -> tuple[FittedModel, Vector]:
        """The component that most needs runs, and its value in each run (NaN unless done)."""
        name, output = max(
            self.outputs.items(), key=lambda item: (not item[1].constant, item[1].cautious_error)
        )
        k = output.neediest
        values = np.full(len(runs), np.nan)
        table = runs.outputs[name].reshape(len(runs), -1)
        values[runs.done] = table[runs.done] @ output.basis[k]  # the offset is orthogonal to it
        return output.components[k], values


def _continuing(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
