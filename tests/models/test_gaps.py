import numpy as np
import pytest

from surrogate import Polynomial
from surrogate.inputs import Inputs
from surrogate.models.base import FitContext, Observations
from surrogate.models.gaps import UNTESTED_ERROR, MindingGaps

INPUTS = Inputs.of(dict.fromkeys("abc", (0, 1)))
RANDOM = np.random.default_rng(0).random((60, 3))
EVERYWHERE = np.random.default_rng(1).random((2000, 3))


def curved(x):
    return np.exp(x[:, 0] * x[:, 1]) / (1 + 2 * (x[:, 2] - 0.3) ** 2) + np.cos(3 * x[:, 1])


def grid(levels):
    return np.array(np.meshgrid(*[np.linspace(0, 1, levels)] * 3)).reshape(3, -1).T


def fitted(x, function=curved):
    return MindingGaps(Polynomial()).fit(Observations.of(INPUTS, x, function(x)), FitContext())


@pytest.mark.parametrize(
    "x",
    [RANDOM, RANDOM * [0.6, 1, 1], 0.8 * RANDOM[:, :1] + 0.2 * RANDOM, grid(3)],
    ids=["fair", "stops short", "along a diagonal", "three levels"],
)
def test_the_stated_error_is_near_the_true_one_whatever_the_runs_spread(x):
    fit = fitted(x)
    true = np.sqrt(np.mean((fit.predict(EVERYWHERE) - curved(EVERYWHERE)) ** 2))
    assert true / 3 < fit.rmse < 3 * true


def test_a_gap_costs_nothing_where_the_model_is_exact():
    assert fitted(RANDOM / 2, lambda x: x @ [1, 2, 3]).error < 1e-6


def test_no_small_error_is_claimed_for_what_the_runs_cannot_show():
    one_at_a_time = np.where(np.eye(3, dtype=bool)[np.arange(60) % 3], RANDOM, 0.5)
    for x in (grid(2), one_at_a_time):
        assert fitted(x, lambda x: x @ [1, 2, 3]).error >= 0.999 * UNTESTED_ERROR
