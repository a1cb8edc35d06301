"""Predictions at the user's points."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from surrogate.analysis.region import BoundedSurrogate
from surrogate.arrays import Array, Mask, Matrix
from surrogate.emulator.outputs import FittedOutput
from surrogate.errors import BuildError, ExtrapolationWarning, InputError, suggestion
from surrogate.inputs import Inputs
from surrogate.result.overview import Overview
from surrogate.runs import Runs
from surrogate.tables.points import points_of


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    overview: Overview
    _runs: Runs

    @cached_property
    def inputs(self) -> Inputs:
        return self.overview.inputs

    @cached_property
    def surrogate(self) -> BoundedSurrogate:
        if self.overview.fit is None:
            raise BuildError(
                f"There is no model yet, after {self.overview.tally.done} finished runs. "
                "Start the same build again to go on."
            )
        known = self.overview.fit.known(self._runs)
        return BoundedSurrogate.of(known.surrogate, known.runs)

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
        return _interval(self._output(output), self._checked(points), level)

    def estimates(
        self, points: Any, outputs: Iterable[str], level: float | None
    ) -> dict[str, tuple[Array, ...]]:
        """For each output `predict`, then `interval` if there is a level, with one warning."""
        chosen, x = {name: self._output(name) for name in outputs}, self._checked(points)
        estimates: dict[str, tuple[Array, ...]] = {}
        for name, fitted in chosen.items():
            ends = () if level is None else _interval(fitted, x, level)
            estimates[name] = (fitted.predict(x), *ends)
        return estimates

    def gradient(self, points: Any, output: str | None = None) -> Array:
        """Derivatives (n, *shape, d) with respect to each input, in the inputs' own units."""
        return self._output(output).gradient(self._checked(points))

    def outside(self, points: Any) -> Mask:
        """Where the stated error does not hold: far from the runs, implausible, or failing."""
        return self.surrogate.region.outside(points_of(self.inputs, points))

    def _checked(self, points: Any) -> Matrix:
        x = points_of(self.inputs, points)
        for flagged, where in self.surrogate.region.objections(x):
            _warn(flagged, where)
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


def _interval(fitted: FittedOutput, x: Matrix, level: float) -> tuple[Array, Array]:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, and is {level}.")
    return fitted.interval(x, level)


def _warn(flagged: Mask, where: str) -> None:
    count = f"{flagged.sum():,} of {len(flagged):,} points lie"
    subject = "The point lies" if len(flagged) == 1 else count
    message = f"{subject} {where}. The stated error does not hold there."
    warnings.warn(message, ExtrapolationWarning, stacklevel=4)
