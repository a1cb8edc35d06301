"""The least or greatest value of an output, and what a run at that point would give."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrogate.analysis.estimate import REACH, Estimate, carried_over
from surrogate.analysis.response import Response
from surrogate.analysis.search import Search

MOST_NAMED = 20
# Standard errors to the better side and to the worse, which is longer by the winner's curse. The
# simulator passes each in 1 of 20 cases on the tuning problems of benchmarks/optima.py.
_REACHES = np.array([-1.9, 2.3])
_SAME_POINT = 1e-6  # in standard deviations of each input: as near as the search gets


@dataclass(frozen=True, eq=False)
class Optimum:
    """The model's best `value`, at `point`, by name, and at `index` within an array output.

    The interval is for what the noise-free simulator gives at `point`. `run` is the number of a
    finished run that was made there, or None if no run has confirmed it.
    """

    value: Estimate
    point: dict[str, Any]
    index: tuple[int, ...] = ()
    run: int | None = None

    @property
    def evidence(self) -> str:
        if self.run is None:
            return "No real run has confirmed this: run the simulator at this point to be sure."
        return f"Run {self.run} was made at this point."

    @property
    def place(self) -> str:
        named = [f"{name} = {_written(value)}" for name, value in self.point.items()]
        more = ", ..." if len(named) > MOST_NAMED else ""
        within = f"in value {list(self.index)}, " if self.index else ""
        return f"{within}at {', '.join(named[:MOST_NAMED])}{more}"

    def __repr__(self) -> str:
        return f"{self.value!r} {self.place}\n{self.evidence}"


def optimum(response: Response, sign: float, position: int | None = None) -> Optimum:
    """Minimises `sign` times the output's value at `position`, or else the least of them all."""
    if response.logarithm:
        logarithm, scale = response.logarithm
        best_logarithm = optimum(logarithm, sign, position)
        return replace(best_logarithm, value=carried_over(best_logarithm.value, scale.inverse))
    output, inputs, runs = response.output, response.inputs, response.region.runs
    chosen = np.arange(response.size) if position is None else np.array([position])
    search = Search(response, sign * output.offset[chosen], sign * output.basis[:, chosen])
    best = search.best()[None]
    apart = np.abs(inputs.scaling(response.points) - inputs.scaling(best)).max(axis=1)
    run = None
    if apart.min() < _SAME_POINT:
        run = int(np.flatnonzero(runs.done)[apart.argmin()])
        best = runs.points[[run]]

    place = int(chosen[search.each_value(best)[0].argmin()])
    value, spread = output.predict(best).ravel()[place], output.standard_error(best).ravel()[place]
    if run is None:
        reaches = _REACHES * _standard_error(response, place, sign, value, spread)
    else:
        reaches = np.array([-REACH, REACH]) * spread
    low, high = np.sort(value + sign * reaches)
    if run is not None and not output.noise:
        value = response.values[run].ravel()[place]
    index = tuple(int(i) for i in np.unravel_index(place, output.shape))
    found = Estimate(value, min(low, value), max(high, value))
    return Optimum(found, inputs.values(best[0]), index, run)


def _standard_error(
    response: Response, place: int, sign: float, value: float, spread: float
) -> float:
    """At a point that was chosen for its predicted `value`, where the model states `spread`.

    The search finds where the model errs, even if it claims to be sure there, so its mean squared
    error is added. So is the square of its gain over the best run, which no run has tested, times
    its relative error: an exact model may be trusted however far it reaches.
    """
    output, squares = response.output, response.output.basis[:, place] ** 2
    sizes = np.square([(model.rmse, model.sd) for model in output.components])
    rmse, sd = np.sqrt(squares @ sizes + output.lost[place])
    seen = response.values.reshape(-1, response.size)[response.region.runs.done, place]
    gain = max(np.min(sign * seen) - sign * value, 0)
    error = rmse / sd if sd > rmse else 1.0
    return float(np.hypot.reduce([spread, rmse, gain * np.sqrt(error)]))


def _written(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, 1000, 4, threshold=8)
    return f"{value:.6g}" if isinstance(value, float) else str(value)
