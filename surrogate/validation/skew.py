"""What intervals must allow for in the long tail of a skewed output."""

from collections.abc import Callable

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import FittedModel

#: Towards the middle of the output and away from it. On the skewed tuning problems of
#: benchmarks/real_simulators, these give about the best interval score.
_INWARD, _OUTWARD = 0.75, 1.5


def leaning_interval(
    model: FittedModel,
    x: Matrix,
    score: float,
    limits: Vector,
    reaches: Callable[[Vector, Vector], Matrix],
) -> tuple[Vector, Vector]:
    """`score` standard errors about the warped prediction, and more in the output's long tail.

    `reaches` is `OutputWarping.reaches`, for the output scaled from `limits` to [0, 1].
    """
    values, errors, span = model.predict(x), model.unpenalised_error(x), np.ptp(limits)
    leaning = span * reaches((values - limits[0]) / span, score * errors / span)
    added = np.hypot(tail_errors(model, values, errors), model.extrapolation_penalty)
    below, above = np.hypot(leaning, score * added)
    return values - below, values + above


def tail_errors(model: FittedModel, values: Vector, errors: Vector) -> Matrix:
    """(2, n) what to add in quadrature, below and above `values`, to their standard `errors`.

    Few runs lie in a long tail, and a model errs more there than its posterior knows, most often
    by falling short. The addition is u sqrt(error rmse), where u is how many standard deviations
    a value lies from the median towards that tail. It counts in full from a skewness of 1 on.
    """
    if not model.sd or not np.ptp(seen := model.held_out / model.sd):
        return np.zeros((2, len(values)))
    skewness = np.mean(((seen - seen.mean()) / seen.std()) ** 3)
    towards = np.maximum(np.clip(skewness, -1, 1) * (values / model.sd - np.median(seen)), 0)
    sides = [_INWARD, _OUTWARD] if skewness > 0 else [_OUTWARD, _INWARD]
    return np.outer(sides, towards * np.sqrt(errors) * np.sqrt(model.rmse))
