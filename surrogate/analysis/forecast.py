"""How many more runs a tolerance needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surrogate.emulator.auto import FittedAuto
from surrogate.emulator.constant import ENOUGH_POINTS
from surrogate.emulator.logarithmic import FittedLogarithm
from surrogate.emulator.outputs import ENOUGH_POINTS_IF_NOTHING_VARIES, FittedOutput, Surrogate
from surrogate.errors import InputError
from surrogate.methods.monomial.fitted import FittedMonomial
from surrogate.methods.ridge.fitted import FittedRidge
from surrogate.runs import MOST_RUNS

ROUNDING = 1e-15
NOISE_ALLOWANCE = 1.4  # the best class for a noise level has a bias about as large as its radius
WINDOW = 5  # refits count as recent since the runs were this many times fewer
# Typical α in error ∝ runs^-α, from the learning curves of published test functions. A model that
# learns its own structure gains faster.
USUAL_RATE = 1.1
USUAL_RATE_OF_AUTO = 2.0
SLOWEST = 0.25
WITHIN = 3.0  # errors fall in steps, as a model finds structure, and no curve foresees those


@dataclass(frozen=True)
class Forecast:
    """`more_runs` is 0 if the tolerance is met, and None if the model cannot reach it.

    The runs really needed are usually within a factor `within` of it.
    """

    tolerance: float
    more_runs: int | None
    reason: str = ""
    within: float = 1.0

    def __int__(self) -> int:
        if self.more_runs is None:
            raise InputError(str(self))
        return self.more_runs

    def __str__(self) -> str:
        if self.more_runs is None:
            return f"This model cannot reach a tolerance of {self.tolerance:g}: {self.reason}."
        if self.more_runs == 0:
            return f"A tolerance of {self.tolerance:g} is already met by the stated error."
        runs = f"{self.more_runs:,} more run{'s' * (self.more_runs > 1)}"
        if self.within > 1:
            ends = (_rounded(self.more_runs * self.within**power) for power in (-1, 1))
            runs += " (perhaps {:,} to {:,})".format(*ends)
        because = f": {self.reason}" if self.reason else ""
        return f"A tolerance of {self.tolerance:g} needs about {runs}{because}."


def forecast(
    surrogate: Surrogate, history: Sequence[tuple[int, float]], spent: int, tolerance: float
) -> Forecast:
    """The runs after which a build would stop at `tolerance`.

    `history` has the finished runs and the error at each refit, and `spent` counts failures too.
    """
    if surrogate.cautious_error <= tolerance:
        return Forecast(tolerance, 0)
    runs, outputs = surrogate.runs, surrogate.outputs.values()
    # Scattered failures go on at the same rate, while a region of them is avoided.
    cost = 1.0 if surrogate.failures else max(spent / runs, 1.0)
    varying = [output for output in outputs if not output.constant]
    unmet = [output for output in varying if output.cautious_error > tolerance]
    if not unmet:
        enough = ENOUGH_POINTS if varying else ENOUGH_POINTS_IF_NOTHING_VARIES
        more = enough - len(next(iter(outputs)).components[0].held_out)
        return Forecast(tolerance, math.ceil(more * cost), "equal runs are as yet weak evidence")
    if tolerance < ROUNDING:
        return Forecast(tolerance, None, "that is below the rounding of its arithmetic")

    slope, span = recent_rate(history, runs)
    growths = []
    for output in unmet:
        noise = min(NOISE_ALLOWANCE * critical_radius(output, runs), output.error)
        rest = math.sqrt(output.error**2 - noise**2)
        stuck = _wrong_form(output) or _at_its_limit(output, surrogate, slope, span)
        if stuck and rest > max(3 * noise, tolerance):
            reason = f"its error has levelled off near {output.error:.2g}. Try another model"
            return Forecast(tolerance, None, reason)
        caution = output.cautious_error / output.error if output.error else 1.0
        rate = expected_rate(output, runs, slope, span)
        growths.append((growth(noise, rest, rate, caution, tolerance), noise > rest))
    most, noisy = max(growths)
    reason = "noise sets the pace, so halving the error takes four times the runs" * noisy
    if most * runs > MOST_RUNS:
        return Forecast(tolerance, None, f"it would take over {MOST_RUNS:,} runs")
    return Forecast(tolerance, _rounded((most - 1) * runs * cost), reason, WITHIN)


def _rounded(runs: float) -> int:
    return round(float(f"{max(runs, 1):.2g}"))


def critical_radius(output: FittedOutput, runs: int) -> float:
    """The error that noise alone leaves in the fitted class, over the output's standard deviation.

    It is the radius δ at which the local Gaussian complexity G(δ) meets δ² / σ. For a class with p
    effective parameters, G(δ) = δ sqrt(p / n), and so δ = σ sqrt(p / n).
    """
    parts = [c.noise * math.sqrt(c.degrees_of_freedom / runs) for c in output.components]
    # Noise outside the components reaches the prediction through their directions.
    parts.append(math.sqrt(min(output.lost_noise * len(parts) / runs, output.lost.sum())))
    return math.hypot(*parts) / math.sqrt(len(output.offset)) / output.sd if output.sd else 0.0


def recent_rate(history: Sequence[tuple[int, float]], runs: int) -> tuple[float, float]:
    """The α of error ∝ runs^-α over the recent refits, and the span of their log(runs)."""
    recent = np.array([(n, e) for n, e in history if runs / WINDOW <= n and 0 < e < math.inf])
    if len(recent) < 3 or not np.ptp(recent[:, 0]):
        return 0.0, 0.0
    sizes, errors = np.log(recent).T
    return float(-np.polyfit(sizes, errors, 1)[0]), float(np.ptp(sizes))


def expected_rate(output: FittedOutput, runs: int, slope: float, span: float) -> float:
    """The α from here on. The slope of a short or early learning curve says little about it."""
    automatic = isinstance(output.components[0], FittedAuto | FittedLogarithm)
    usual = USUAL_RATE_OF_AUTO if automatic else USUAL_RATE
    # An error that is already tiny shows a function that is easy for this model.
    usual += 0.15 * math.log(1 / max(output.error, ROUNDING)) / math.log(max(runs / 10, 1.5))
    trust = min(span, 1) * max(0.35, runs / (runs + 250))
    return max(trust * slope + (1 - trust) * usual, SLOWEST)


def growth(noise: float, rest: float, rate: float, caution: float, tolerance: float) -> float:
    """The factor by which the runs must grow for `caution` times the error to meet `tolerance`."""
    factors = np.geomspace(1, MOST_RUNS, 2000)
    errors = np.hypot(noise / np.sqrt(factors), rest * factors**-rate)
    # A model is most wary of its own estimate while the runs are few.
    cautions = np.minimum(caution, 1.3 + (caution - 1.3) / factors)
    return float(factors[cautions * errors <= tolerance].min(initial=np.inf))


def _at_its_limit(output: FittedOutput, surrogate: Surrogate, slope: float, span: float) -> bool:
    """Whether the model has learned something, yet has no use for more parameters."""
    if output.error > 0.8 or surrogate.runs < max(40, 10 * surrogate.inputs.dimension):
        return False
    parameters = max(1, *(component.degrees_of_freedom for component in output.components))
    runs_each = surrogate.runs / parameters
    return runs_each > 5 and slope < 0.15 if span > 0.6 else runs_each > 30


def _wrong_form(output: FittedOutput) -> bool:
    """Whether the model has a fixed form, which ample runs have shown not to fit."""
    model = output.components[output.neediest]
    if isinstance(model, FittedMonomial):
        return not model.suits and len(model.held_out) > 10 * math.log(2 * len(model.exponents))
    return isinstance(model, FittedRidge) and not model.crowded and model.advice() is not None
