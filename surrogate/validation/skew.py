"""What intervals must allow for in the long tail of a skewed output."""

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import FittedModel

#: Towards the middle of the output and away from it. On the skewed tuning problems of
#: benchmarks/real_simulators, these give about the best interval score.
_INWARD, _OUTWARD = 0.75, 1.5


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
