"""Predictions at the user's points."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from surrogate.arrays import Array, Mask, Matrix
from surrogate.errors import BuildError, ExtrapolationWarning, InputError, suggestion
from surrogate.inputs import Inputs
from surrogate.models.gaps import covered
from surrogate.models.outputs import FittedOutput, Surrogate
from surrogate.result.overview import Overview
from surrogate.runs import Runs
from surrogate.tables.points import points_of

_RARE = 1e-9  # an unbounded input's range ends at this quantile, which no fair sample passes


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    overview: Overview
    _runs: Runs

    @cached_property
    def inputs(self) -> Inputs:
        return self.overview.inputs

    @cached_property
    def surrogate(self) -> Surrogate:
        if self.overview.fit is None:
            raise BuildError(
                f"There is no model yet, after {self.overview.tally.done} finished runs. "
                "Start the same build again to go on."
            )
        return self.overview.fit.surrogate

    @property
    def history(self) -> tuple[tuple[int, float], ...]:
        """The finished runs and the stated error at each refit."""
        return self.overview.fit.history if self.overview.fit else ()

    def predict(self, points: Any, output: str | None = None) -> Array:
        """The output (n, *shape) at `points`: (n, d) in the inputs' order, or a table by name."""
        return self._output(output).predict(self._checked(points))

    def interval(
        self, points: Any, level: float = 0.95, output: str | None = None
    ) -> tuple[Array, Array]:
        """Bounds that hold the noise-free simulator's value at a share `level` of points."""
        fitted, x = self._output(output), self._checked(points)
        return _interval(fitted, x, fitted.predict(x), level)

    def estimates(
        self, points: Any, outputs: Iterable[str], level: float | None
    ) -> dict[str, tuple[Array, ...]]:
        """For each output `predict`, then `interval` if there is a level, with one warning."""
        chosen, x = {name: self._output(name) for name in outputs}, self._checked(points)
        estimates: dict[str, tuple[Array, ...]] = {}
        for name, fitted in chosen.items():
            values = fitted.predict(x)
            ends = () if level is None else _interval(fitted, x, values, level)
            estimates[name] = (values, *ends)
        return estimates

    def gradient(self, points: Any, output: str | None = None) -> Array:
        """Derivatives (n, *shape, d) with respect to each input, in the inputs' own units."""
        return self._output(output).gradient(self._checked(points))

    def outside(self, points: Any) -> Mask:
        """Where the stated error does not hold: out of the range studied, or where runs fail."""
        failures, x = self.surrogate.failures, points_of(self.inputs, points)
        outside = np.asarray(self._beyond(x).any(axis=1))
        return outside if failures is None else outside | failures.contains(x)

    @cached_property
    def _limits(self) -> tuple[Matrix, Matrix]:
        inputs = self.inputs
        tails = inputs.quantiles_at([_RARE, 1 - _RARE])
        low, high = np.where(np.isfinite(inputs.bounds), inputs.bounds, tails)
        # Room for the rounding of a bound that was typed or printed.
        rounding = 1e-7 * np.where(inputs.scaling.logged, [low, high], high - low)
        low, high, runs = low - rounding[0], high + rounding[1], self._runs
        if runs.given[runs.done].all():  # runs from elsewhere may stop short of the range
            first, last = covered(inputs, runs.points[runs.done])
            low, high = np.maximum(low, first), np.minimum(high, last)
        return low[None], high[None]

    def _beyond(self, x: Matrix) -> Mask:
        low, high = self._limits
        return (x < low) | (x > high)

    def _checked(self, points: Any) -> Matrix:
        x = points_of(self.inputs, points)
        beyond = self._beyond(x)
        if np.count_nonzero(beyond):  # quicker than any(), which counts for a single point
            row, column = np.argwhere(beyond)[0]
            low, high = (limit[0, column] for limit in self._limits)
            _warn(
                np.asarray(beyond.any(axis=1)),
                f"outside the range studied ({self.inputs.columns[column]} = {x[row, column]:g} "
                f"is not within {low:.5g} to {high:.5g})",
            )
        failures = self.surrogate.failures
        if failures is not None and (failing := failures.contains(x)).any():
            _warn(failing, f"where the simulator fails ({failures.describe()})")
        return x

    def _name(self, output: str | None) -> str:
        outputs = self.surrogate.outputs
        if output is None:
            if len(outputs) > 1:
                raise InputError(f"There are several outputs. Name one of: {', '.join(outputs)}.")
            return next(iter(outputs))
        for name in (output, f"{output}_output"):
            if name in outputs:
                return name
        raise InputError(f'There is no output "{output}". {suggestion(output, outputs)}')

    def _output(self, output: str | None) -> FittedOutput:
        return self.surrogate.outputs[self._name(output)]


def _interval(fitted: FittedOutput, x: Matrix, values: Array, level: float) -> tuple[Array, Array]:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, and is {level}.")
    half_width = NormalDist().inv_cdf(0.5 + level / 2) * fitted.spread(x)
    return values - half_width, values + half_width


def _warn(flagged: Mask, where: str) -> None:
    count = f"{flagged.sum():,} of {len(flagged):,} points lie"
    subject = "The point lies" if len(flagged) == 1 else count
    message = f"{subject} {where}. The stated error does not hold there."
    warnings.warn(message, ExtrapolationWarning, stacklevel=4)
