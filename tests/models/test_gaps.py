import numpy as np
import pytest

import surrogate as sg
from surrogate.contracts.model import FitContext, Observations
from surrogate.inputs import Inputs
from surrogate.validation.extrapolation import UNTESTED_ERROR, ExtrapolationPenalty, covered

INPUTS = Inputs.of(dict.fromkeys("abc", (0, 1)))
RANDOM = np.random.default_rng(0).random((60, 3))
EVERYWHERE = np.random.default_rng(1).random((2000, 3))


def curved(x):
    return np.exp(x[:, 0] * x[:, 1]) / (1 + 2 * (x[:, 2] - 0.3) ** 2) + np.cos(3 * x[:, 1])


def grid(levels):
    return np.array(np.meshgrid(*[np.linspace(0, 1, levels)] * 3)).reshape(3, -1).T


def fitted(x, function=curved):
    model = ExtrapolationPenalty(sg.Polynomial(), own=np.zeros(len(x), dtype=bool))
    return model.fit(Observations.of(INPUTS, x, function(x)), FitContext())


@pytest.mark.parametrize(
    "x",
    [RANDOM, RANDOM * [0.6, 1, 1], 0.8 * RANDOM[:, :1] + 0.2 * RANDOM, grid(3)],
    ids=["fair", "stops short", "along a diagonal", "three levels"],
)
def test_the_stated_error_is_near_the_true_one_whatever_the_runs_spread(x):
    fit = fitted(x)
    true = np.sqrt(np.mean((fit.predict(EVERYWHERE) - curved(EVERYWHERE)) ** 2))
    assert true / 3 < fit.rmse < 3 * true


def test_a_fair_sample_costs_nothing_where_the_model_is_exact():
    assert fitted(RANDOM, lambda x: x @ [1, 2, 3]).error < 1e-6


def test_a_kink_beyond_the_runs_is_not_passed_over_in_silence():
    def kinked(x):
        return x @ [1, 2, 3] + 2 * np.maximum(x[:, 0] - 0.8, 0)

    x = RANDOM * [0.6, 1, 1]
    result = sg.fit(x, dict.fromkeys("abc", (0, 1)), kinked(x), quiet=True)
    with pytest.warns(sg.ExtrapolationWarning, match="a = "):
        miss = result.predict(EVERYWHERE) - kinked(EVERYWHERE)
    assert result.error > miss.std() / kinked(EVERYWHERE).std() / 2
    assert result.surrogate.cautious_error >= result.error
    assert result.outside([[0.9, 0.5, 0.5], [0.6, 0, 1]]).tolist() == [True, False]


@pytest.mark.parametrize("runs", [5, 20, 200])
def test_a_fair_sample_speaks_for_the_whole_range(runs):
    inputs = Inputs.of({"a": (0, 1), "b": sg.Normal(0, 1), "c": sg.LogNormal(1, 2)})
    rng = np.random.default_rng(0)
    assert all(np.isinf(covered(inputs, inputs.sample(runs, rng))).all() for _ in range(50))


def test_no_small_error_is_claimed_for_what_the_runs_cannot_show():
    one_at_a_time = np.where(np.eye(3, dtype=bool)[np.arange(60) % 3], RANDOM, 0.5)
    for x in (grid(2), one_at_a_time):
        assert fitted(x, lambda x: x @ [1, 2, 3]).error >= 0.999 * UNTESTED_ERROR


def test_decades_below_the_runs_of_a_log_distributed_input_are_flagged():
    inputs = {"a": sg.LogUniform(1e-6, 1), "b": (0, 1)}
    a, b = 100 ** -RANDOM[:, 0], RANDOM[:, 1]
    result = sg.fit({"a": a, "b": b, "y": np.log(a) + b}, inputs, model="polynomial", quiet=True)
    assert result.outside([[1e-4, 0.5], [0.01, 0.5]]).tolist() == [True, False]
    assert result.error > UNTESTED_ERROR / 2


@pytest.mark.parametrize("model", ["auto", "polynomial", "gp"])
def test_intervals_count_what_the_runs_cannot_show(model):
    x = np.where(np.eye(3, dtype=bool)[np.arange(60) % 3], RANDOM, 0.5)
    result = sg.fit(x, dict.fromkeys("abc", (0, 1)), curved(x), model=model, quiet=True)
    (low, high), truth = result.interval(EVERYWHERE), curved(EVERYWHERE)
    assert np.mean((low < truth) & (truth < high)) > 0.9
    assert UNTESTED_ERROR <= result.model().error < 1
    assert result.compress(20).model().rmse > 0.99 * result.model().rmse
