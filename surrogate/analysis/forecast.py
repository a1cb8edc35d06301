"""How many more runs a tolerance needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surrogate.errors import InputError
from surrogate.models.outputs import FittedOutput, Surrogate

MOST_RUNS = 1_000_000
ROUNDING = 1e-14


@dataclass(frozen=True)
class Forecast:
    """`more_runs` is 0 if the tolerance is met, and None if the model cannot reach it."""

    tolerance: float
    more_runs: int | None
    reason: str = ""

    def __int__(self) -> int:
        if self.more_runs is None:
            raise InputError(str(self))
        return self.more_runs

    def __str__(self) -> str:
        if self.more_runs is None:
            return f"This model cannot reach a tolerance of {self.tolerance:g}: {self.reason}."
        if self.more_runs == 0:
            return f"A tolerance of {self.tolerance:g} is already met."
        runs = f"{self.more_runs:,} more run{'s' * (self.more_runs > 1)}"
        because = f": {self.reason}" if self.reason else ""
        return f"A tolerance of {self.tolerance:g} needs about {runs}{because}."


def forecast(
    surrogate: Surrogate, history: Sequence[tuple[int, float]], spent: int, tolerance: float
) -> Forecast:
    """`history` has the finished runs and the error at each refit; `spent` counts failures too."""
    if surrogate.cautious_error <= tolerance:
        return Forecast(tolerance, 0)
    output = max(surrogate.outputs.values(), key=lambda output: output.cautious_error)
    runs = surrogate.runs
    noise = min(critical_radius(output, runs), output.error)
    sizes, errors = np.array([(surrogate.inputs.dimension + 1, 1.0), *history]).T
    rate = max(0.0, -np.polyfit(np.log(sizes), np.log(errors + ROUNDING), 1)[0])
    growth = np.geomspace(1, MOST_RUNS / runs, 2000)
    ahead = np.sqrt(noise**2 * growth**-0.8 + (output.error**2 - noise**2) * growth ** (-2 * rate))
    reached = growth[1.25 * ahead <= tolerance]
    if not len(reached):
        return Forecast(tolerance, None, "its error is falling too slowly")
    return Forecast(tolerance, max(1, round((reached[0] - 1) * spent)))


def critical_radius(output: FittedOutput, runs: int) -> float:
    variance = sum(c.noise**2 * c.freedom for c in output.components) / len(output.offset)
    return float(np.sqrt(variance / runs) / output.sd) if output.sd > 0 else 0.0
