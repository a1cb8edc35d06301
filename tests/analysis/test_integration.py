"""The numerics alone, on models that are exact functions."""

import copy
import json
import pickle
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import surrogate as sg
from surrogate.analysis.curves import response_curves
from surrogate.analysis.estimate import estimate
from surrogate.analysis.model_error import ModelError
from surrogate.analysis.optimum import optimum
from surrogate.analysis.region import Region
from surrogate.analysis.response import Response
from surrogate.analysis.statistics import Statistics
from surrogate.contracts.model import FitContext, Observations
from surrogate.emulator.outputs import FittedOutput
from surrogate.inputs import Inputs
from surrogate.validation.linear_posterior import LinearPosterior


def model_of(function, errors=None):
    """Its error is the sum of the columns of `errors(x)`, each times a standard normal."""

    def gradient(x):
        steps = 1e-6 * np.eye(x.shape[1])
        return np.array([(function(row + steps) - function(row - steps)) / 2e-6 for row in x])

    def posterior(inputs, points):
        terms = errors or (lambda x: np.zeros((len(x), 1)))
        count = terms(points).shape[1]
        return LinearPosterior(terms, np.zeros(count), np.eye(count))

    model = SimpleNamespace(predict=function, gradient=gradient, posterior=posterior)
    vars(model).update(rmse=0.0, sd=1.0, summands=10)
    model.chosen, model.standard_error = model, lambda x: np.zeros(len(x))
    return model


def region_of(inputs, points, failures):
    done = np.ones(len(points), bool)
    return Region(inputs, SimpleNamespace(points=points, done=done, given=~done), failures)


def statistics_of(functions, inputs, correlation=None, fails=None, basis=None, errors=None):
    inputs = Inputs.of(inputs, correlation)
    shape, basis = ((), np.ones((1, 1))) if basis is None else (basis.shape[1:], basis)
    zeros, models = np.zeros(basis.shape[1]), tuple(model_of(f, errors) for f in functions)
    output = FittedOutput(shape, (), zeros, basis, models, zeros, compressed=bool(shape))
    failures = fails and SimpleNamespace(contains=fails, describe=str, sentence="", share=0.5)
    points = inputs.sobol(50, 1)
    region = region_of(inputs, points, failures)
    return Statistics("y", Response(output, region, output.predict(points)))


def standard_error(found):
    return (found.high - found.low) / 2 / 1.645


def test_paths_are_borrowed_from_neighbours_and_exact_at_the_extremes():
    asked = []

    def errors(x):
        asked.append(len(x))
        return np.exp(x.sum(axis=1, keepdims=True) / 3)

    found = statistics_of([lambda x: x.sum(axis=1)], {"x": sg.Normal(0, 1, size=3)}, errors=errors)
    sample = ModelError.sampled(found.response, 2**14)
    assert sum(asked) < 1500
    ratio = (sample.truth(0, 2**14) - sample.scores) / np.exp(sample.scores / 3)
    assert ratio == pytest.approx(ratio[0, 0], rel=0.03)
    assert ratio[np.abs(sample.scores) > 5.5] == pytest.approx(ratio[0, 0])


def test_an_uncertain_offset_moves_the_mean_and_the_tails_but_not_the_deviation():
    line = {"functions": [lambda x: x[:, 0]], "inputs": {"a": sg.Normal(0, 1)}}
    found = statistics_of(**line, errors=lambda x: np.full((len(x), 1), 0.05))
    assert standard_error(found.mean()) == pytest.approx(0.05, rel=0.2)
    assert standard_error(found.std()) < 0.001
    assert 0.04 < standard_error(found.distribution.quantile(0.9)) < 0.07
    assert 0.04 < standard_error(found.distribution.probability(1, None)) / stats.norm.pdf(1) < 0.08


def test_an_uncertain_slope_moves_the_deviation_and_the_tails_but_not_the_middle():
    found = statistics_of([lambda x: x[:, 0]], {"a": sg.Normal(0, 1)}, errors=lambda x: 0.05 * x)
    assert standard_error(found.std()) == pytest.approx(0.05, rel=0.2)
    middle, tail = found.distribution.quantile([0.5, stats.norm.cdf(2)])
    assert max(standard_error(found.mean()), standard_error(middle)) < 0.001
    assert 0.08 < standard_error(tail) < 0.14


@pytest.mark.parametrize("law", [(0, 1), sg.Choice(list("abcdefghij"))], ids=["plateau", "labels"])
def test_an_error_where_the_model_has_no_slope_reaches_the_mean(law):
    edge = 0.9 if law == (0, 1) else 8.5  # a tenth of the inputs lie beyond it
    function = (lambda x: 1.0 * (x[:, 0] > edge)) if law == (0, 1) else lambda x: 0 * x[:, 0]
    found = statistics_of([function], {"a": law}, errors=lambda x: 1.0 * (x > edge))
    assert standard_error(found.mean()) == pytest.approx(0.1, rel=0.2)


def test_what_compression_lost_counts_as_one_independent_value_for_each_run():
    basis = np.array([[0.6, 0.8]])
    response = statistics_of(
        [lambda x: x[:, 0]], dict.fromkeys("abc", (0, 1)), basis=basis
    ).response
    lossy = replace(response.output, lost=np.array([0.01, 0]))
    found = Statistics("y", replace(response, output=lossy))
    assert standard_error(found.mean()) == pytest.approx([0.1 / 50**0.5, 0], rel=0.25, abs=1e-4)
    median = standard_error(found.distribution.quantile(0.5))
    assert median[0] > 0.1 / 50**0.5 > 10 * median[1]


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_a_linear_function_of_any_gaussian_has_its_closed_form_indices(seed):
    rng = np.random.default_rng(seed)
    factor, weights = rng.standard_normal((3, 5)), rng.standard_normal(3)
    cov = factor @ factor.T
    inputs = {"x": sg.MultivariateNormal(rng.standard_normal(3), cov)}
    indices = statistics_of([lambda x: x @ weights], inputs).sobol(accuracy=0.005)
    variance = weights @ cov @ weights
    first = (cov @ weights) ** 2 / np.diag(cov) / variance
    total = weights**2 / np.diag(np.linalg.inv(cov)) / variance
    assert indices["first"].values == pytest.approx(first, abs=0.01)
    assert indices["total"].values == pytest.approx(total, abs=0.01)


def test_a_copula_joins_inputs_that_are_not_normal():
    inputs = {"a": sg.LogNormal(1, 0.5), "b": sg.LogNormal(1, 0.5), "c": sg.Normal(0, 1)}
    scale = np.sqrt(np.log(1.25))
    found = statistics_of(
        [lambda x: np.log(x[:, 0] * x[:, 1]) / scale + x[:, 2]], inputs, {("a", "b"): 0.5}
    )
    assert found.sobol()["first"].values == pytest.approx([9 / 16, 9 / 16, 1 / 4], abs=0.003)
    assert found.sobol()["total"].values == pytest.approx([3 / 16, 3 / 16, 1 / 4], abs=0.003)


@pytest.fixture(scope="module")
def triangle():
    square = {"a": (0, 1), "b": (0, 1)}
    return statistics_of([lambda x: x[:, 0] + 2 * x[:, 1]], square, fails=lambda x: x.sum(1) > 1)


def test_indices_are_conditional_on_a_slanted_failure_region(triangle):
    # On the triangle, Var a = 1/18, Cov(a, b) = -1/36, E[b | a] = (1 - a) / 2, E Var[a | b] = 1/24.
    assert triangle.mean() == pytest.approx(1, abs=1e-3)
    assert triangle.std() ** 2 == pytest.approx(1 / 6, abs=1e-3)
    indices = triangle.sobol(accuracy=0.005)
    assert indices["first"].values == pytest.approx([0, 3 / 4], abs=0.01)
    assert indices["total"].values == pytest.approx([1 / 4, 1], abs=0.01)


def test_a_response_curve_is_the_conditional_mean(triangle):
    (curve,) = response_curves(triangle.response, [1], 0)
    assert curve.mean[:30] == pytest.approx(0.5 + 1.5 * curve.x[:30], abs=0.01)
    assert np.isnan(curve.mean[-1])


def test_an_optimum_is_found_on_the_edge_of_a_failure_region():
    square = {"a": (0, 1), "b": (0, 1)}
    found = statistics_of([lambda x: x.prod(1)], square, fails=lambda x: x.sum(1) > 1)
    assert optimum(found.response, -1).value == pytest.approx(0.25, abs=1e-4)


def test_the_deepest_of_many_valleys_is_found():
    def rastrigin(x):
        return np.sum((x - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * x), axis=1)

    best = optimum(statistics_of([rastrigin], {"x": sg.Uniform(-5, 5, size=2)}).response, 1)
    assert best.point["x"] == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("law", [(-3, 3), sg.Normal(0, 2), stats.cauchy(), stats.poisson(3)])
def test_the_control_variate_adds_no_bias_whatever_the_tails(law):
    found = statistics_of([lambda x: np.tanh(x[:, 0]) * (x[:, 1] > 0.5)], {"a": law, "b": (0, 1)})
    middles = (np.arange(10**5) + 0.5) / 10**5
    factor = np.tanh(found.response.inputs.marginals[0].quantile(middles))
    parts = np.array([factor.var(), factor.mean() ** 2])
    whole = parts.sum() + factor.var()
    indices = found.sobol(accuracy=0.01)
    assert indices["first"].values == pytest.approx(parts / whole, abs=0.015)
    assert indices["total"].values == pytest.approx((parts + factor.var()) / whole, abs=0.015)


def test_few_runs_leave_a_failure_regions_edge_in_doubt(triangle):
    # The model is exact, so the whole width comes from the edge.
    inputs, failures = triangle.response.inputs, triangle.response.failures
    many = replace(triangle.response, region=region_of(inputs, inputs.sobol(1000, 0), failures))
    rough, sure = triangle.mean(), Statistics("y", many).mean()
    assert rough.high - rough.low > 8 * (sure.high - sure.low) > 0


def test_runs_that_leave_a_gap_widen_the_interval():
    inputs = Inputs.of({"a": (0, 1)})

    def width(runs):
        y = np.sin(9 * runs[:, 0]) + np.random.default_rng(0).normal(0, 0.05, len(runs))
        model = sg.GaussianProcess().fit(Observations.of(inputs, runs, y), FitContext())
        output = FittedOutput((), (), np.zeros(1), np.ones((1, 1)), (model,), np.zeros(1))
        response = Response(output, region_of(inputs, runs, None), y)
        return standard_error(Statistics("y", response).mean())

    even = np.linspace(0, 1, 100)[:, None]
    assert width(even / 2) > 4 * width(even)


def test_a_thousand_inputs_take_work_in_proportion_to_those_that_matter():
    weights, points = np.r_[3, 2, np.full(998, 0.03)], []
    found = statistics_of(
        [lambda x: points.append(len(x)) or x @ weights], {"x": sg.Normal(0, 1, size=1000)}
    )
    indices = found.sobol(accuracy=0.02)
    shares = weights**2 / np.sum(weights**2)
    assert indices["first"].values == pytest.approx(shares, abs=0.02)
    assert indices["total"].values == pytest.approx(shares, abs=0.02)
    assert sum(points) < 2 * 256 * 1000  # each input starts with 256


def test_twenty_thousand_values_stay_in_little_memory():
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((20_000, 2)))[0].T
    inputs = dict.fromkeys("ab", sg.Normal(0, 1))
    found = statistics_of([lambda x: x[:, 0], lambda x: x[:, 1]], inputs, basis=basis)
    tracemalloc.start()
    std, first = found.std(), found.sobol(accuracy=0.005)["first"].values[0]
    chance = found.distribution.probability(np.asarray(std), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert np.abs(std / np.hypot(*basis) - 1).max() < 0.002
    assert np.abs(first - basis[0] ** 2 / np.sum(basis**2, axis=0)).max() < 0.01
    assert np.abs(chance - 0.1587).max() < 0.01


def test_an_estimate_is_a_float():
    value = estimate(2.5, 2.4, 2.7)
    assert isinstance(value, float) and value == pytest.approx(2.5)
    assert (f"{value:.2f}", str(value), json.dumps(value), 2 * value) == ("2.50", "2.5", "2.5", 5)
    assert repr(value) == "2.5 (90%: 2.4 to 2.7)"
    for twin in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value), copy.copy(value)):
        assert (twin.low, twin.high) == (2.4, 2.7)


def test_estimates_keep_their_intervals_only_while_they_are_true():
    values = estimate([1.0, 2.0], [0.5, 1.0], [1.5, 4.0])
    assert values[1].high == 4 and values[:1].low == [0.5]
    assert pickle.loads(pickle.dumps(values)).low.tolist() == [0.5, 1]
    assert type(2 * values) is np.ndarray and values.sum() == 3
    values *= 2
    assert values.tolist() == [2, 4] and not hasattr(values, "low")
