"""Whether an output is fitted as it is, or by its logarithm."""

import math
from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Array
from surrogate.contracts.model import FitContext, FittedModel, Model, Observations
from surrogate.emulator.constant import ROUNDING
from surrogate.emulator.logarithmic import FittedLogarithm, LogScale
from surrogate.methods.gp.model import GaussianProcess
from surrogate.validation.weights import REFERENCE

#: The ratio across the middle nine tenths of the values, from which an error of 2% of the largest
#: takes the smallest off by a factor of 2.
WIDE = 25.0
FEWEST_POINTS = 8
RETRIAL = 2.0  # while a build goes on, the other scale is tried when the runs grow this much
#: The logarithm may miss held-out runs by this much more, since it keeps every value's sign. Where
#: large values are common it must do this much better, since a few runs can favour it by luck.
MARGIN = 1.5
#: Where large values are common, it may raise the error by this factor or to this level, no more.
TOLERATED_RISE, TOLERATED_ERROR = 2.0, 0.01
#: After a first lead of this much, a second search is not worth its time, unless the error is so
#: small that the output itself may have an exact form.
DECISIVE, EASY = 3.0, 0.005
FEW = 0.02
COMMON = 0.3  # mean(y)² / mean(y²): the share of the runs that are large, if the rest were 0


def spans_decades(values: Array) -> bool:
    """Whether the values have one sign, and those that are not 0 differ widely in size."""
    if LogScale.of(values) is None:
        return False
    small, large = np.quantile(np.abs(values[values != 0]), [0.05, 0.95])
    return bool(large > WIDE * small)


@dataclass(frozen=True, eq=False)
class EitherScale(Model):
    """`model`, of the logarithm if the output spans decades and held-out runs bear that out.

    The range of the values cannot decide it. A square comes as near to 0 as a reaction rate does,
    but its logarithm has a singularity there.
    """

    model: Model

    def fit(self, data: Observations, context: FitContext) -> FittedModel:
        previous = context.previous
        was_logarithm = isinstance(previous, FittedLogarithm)
        plain = replace(context, previous=None) if was_logarithm else context
        scale = LogScale.of(data.y)
        eligible = was_logarithm or (len(data.y) >= FEWEST_POINTS and spans_decades(data.y))
        # Noisy zeros are counts, whose mean no shifted logarithm keeps.
        if scale is None or not eligible or (scale.shift and data.noise):
            return self.model.fit(data, _started(plain))
        if not _trial_is_due(data, context):
            if was_logarithm:
                return _of_logarithm(self.model, scale, data, context)
            return self.model.fit(data, context)
        lead = _first_impression(scale, data, context)
        if not was_logarithm and lead < _lead_needed(data):
            return self.model.fit(data, context)
        logarithm = _of_logarithm(self.model, scale, data, context)
        is_hard = logarithm.logarithm.error > EASY
        if lead > DECISIVE and is_hard and not _is_mostly_large(data.y):
            return logarithm
        raw = self.model.fit(data, _started(plain))
        return logarithm if _is_better(logarithm, raw, data) else raw


def _of_logarithm(
    model: Model, scale: LogScale, data: Observations, context: FitContext
) -> FittedLogarithm:
    last = context.previous
    start = replace(context, previous=last.logarithm if isinstance(last, FittedLogarithm) else None)
    reference = data.reference(REFERENCE // (1 if context.effort == "thorough" else 4))
    logarithm = model.fit(scale.observed(data), _started(start))
    return FittedLogarithm.of(logarithm, scale, data, reference)


def _started(context: FitContext) -> FitContext:
    """With no previous fit there is nothing to reuse."""
    lacking = context.effort == "reuse" and context.previous is None
    return replace(context, effort="update") if lacking else context


def _trial_is_due(data: Observations, context: FitContext) -> bool:
    if context.previous is None or context.effort == "thorough":
        return True
    before, now = (int(math.log(len(y), RETRIAL)) for y in (context.previous.held_out, data.y))
    return now > before


def _first_impression(scale: LogScale, data: Observations, context: FitContext) -> float:
    """The logarithm's lead with plain Gaussian processes, in a twentieth of a search's time."""
    quick, model = FitContext(effort="update", seed=context.seed), GaussianProcess()
    logarithm = _of_logarithm(model, scale, data, quick)
    return _typical_miss(model.fit(data, quick), data) / _typical_miss(logarithm, data)


def _is_better(logarithm: FittedModel, raw: FittedModel, data: Observations) -> bool:
    if _is_mostly_large(data.y):
        missed, rival = (np.std(fit.held_out - data.y) / data.y.std() for fit in (logarithm, raw))
        if missed > max(TOLERATED_RISE * rival, TOLERATED_ERROR):
            return False
    if _serves_small_values(logarithm, data) and not _serves_small_values(raw, data):
        return True
    return _typical_miss(raw, data) > _lead_needed(data) * _typical_miss(logarithm, data)


def _lead_needed(data: Observations) -> float:
    return MARGIN if _is_mostly_large(data.y) else 1 / MARGIN


def _is_mostly_large(values: Array) -> bool:
    sizes = values / np.abs(values).max()
    return bool(sizes.mean() ** 2 > COMMON * np.mean(sizes**2))


def _serves_small_values(fit: FittedModel, data: Observations) -> bool:
    """Whether few held-out runs are missed by a factor of 2, and few intervals hold both signs."""
    ratios = fit.held_out[data.y != 0] / data.y[data.y != 0]
    low, high = fit.interval(data.reference(256), 0.95)
    return bool(
        max(np.mean((ratios < 1 / 2) | (ratios > 2)), np.mean((low < 0) & (high > 0))) < FEW
    )


def _typical_miss(fit: FittedModel, data: Observations) -> float:
    """The geometric mean of the held-out misses: halving any one gains as much, whatever its size.

    Runs that gave 0 are left out, since either scale may hit them exactly.
    """
    misses = np.abs(fit.held_out - data.y) + ROUNDING * np.abs(data.y)
    return float(np.exp(np.mean(np.log(misses[data.y != 0]))))
