"""Outputs that span decades, and those that only come close to 0."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surrogate as sg
from surrogate.analysis.verdict import how_good
from surrogate.emulator.logarithmic import LogScale
from surrogate.saved import pack, unpack

INPUTS = dict.fromkeys("abc", (0, 1))
RUNS, FRESH = np.random.default_rng(0).random((48, 3)), np.random.default_rng(1).random((4000, 3))


def rate(x):
    """Two reactions side by side, over seven decades."""
    a, b, c = np.transpose(x)
    return np.exp(-14 / (0.5 + a)) * (1 + b) ** 2 + 1e-11 * np.exp(3 * np.abs(c - 0.3))


@cache
def built(sign):
    options = {"budget": 48, "executor": "inline", "store": False, "progress": False}
    if sign < 0:
        return sg.fit(RUNS, INPUTS, -rate(RUNS), quiet=True)
    return sg.build(lambda a, b, c: rate([a, b, c]), INPUTS, **options)


@pytest.fixture(params=[1, -1], ids=["built", "negative table"])
def sign(request):
    return request.param


def test_small_values_are_as_right_as_large_ones(sign):
    result, truth = built(sign), sign * rate(FRESH)
    predicted, (low, high) = result.predict(FRESH), result.interval(FRESH)
    assert np.all((sign * low > 0) & (sign * high > 0) & (low <= predicted) & (predicted <= high))
    ratios = np.abs(np.log(predicted / truth))
    assert np.mean(ratios > np.log(2)) < 0.02
    assert np.median(ratios) < 0.02
    assert np.mean((low < truth) & (truth < high)) > 0.85
    assert result.error > np.std(predicted - truth) / truth.std() / 2


def test_statistics_are_right_at_the_small_end(sign):
    result, q = built(sign), 0.5 - 0.4 * sign
    expected = np.quantile(sign * rate(FRESH), q)
    found = result.quantile(q)
    assert [found.low, found, found.high] == pytest.approx([expected] * 3, rel=0.3)
    assert result.probability(below=expected) == pytest.approx(q, abs=0.02)
    assert result.probability(above=0) == (sign > 0)
    least = (result.minimize() if sign > 0 else result.maximize()).value
    assert 1 / 3 < sign * least / rate([0, 0, 0.3]) < 3
    assert least.low * least.high > 0


def test_the_gradient_the_paths_and_a_saved_copy_agree_with_the_predictions(sign):
    result, x = built(sign), FRESH[:20].clip(0.01, 0.99)
    model = unpack(*pack(result.model()))
    assert model.predict(x) == pytest.approx(result.predict(x), rel=1e-9, abs=0)
    slopes = [(model.predict(x + h) - model.predict(x - h)) / 2e-4 for h in 1e-4 * np.eye(3)]
    assert np.abs((model.gradient(x).T - slopes) / model.predict(x)).max() < 0.01
    posterior = model.posterior(result.inputs, result.surrogate.region.points)
    paths = posterior.sample_paths(256, np.random.default_rng(0))(x)
    assert np.all(sign * paths > 0)
    assert np.median(paths.std(axis=1) / model.standard_error(x)) == pytest.approx(1, abs=0.3)


def test_the_summary_the_grade_and_the_figures_speak_in_ratios(sign):
    result = built(sign)
    assert "within a factor of 1." in str(result)
    assert "within a factor of 1." in how_good(result._statistics["y"])
    (axes,) = result.plot.distribution().axes
    assert "log" in axes.get_xscale()
    assert axes.patches[0].get_data().values.max() < 0.2
    assert "log" in result.plot.held_out().axes[0].get_yscale()
    assert "log" in result.plot.curves().axes[0].get_yscale()


def test_a_square_only_comes_close_to_zero_and_is_fitted_as_it_is():
    def square(x):
        return (np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2] - 0.9) ** 2

    result = sg.fit(RUNS, INPUTS, square(RUNS), quiet=True)
    assert "logarithm" not in str(result)


def test_values_rounded_to_zero_leave_the_rest_right():
    result, truth = sg.fit(RUNS, INPUTS, rate(RUNS).round(9), quiet=True), rate(FRESH)
    assert result.interval(FRESH)[0].min() >= 0
    assert np.median(np.abs(result.predict(FRESH) / truth - 1)[truth > 1e-8]) < 0.02


def test_the_mean_of_noisy_runs_is_predicted_and_not_their_median():
    rng = np.random.default_rng(0)
    x = rng.random((300, 1))
    noise = np.exp(0.7 * rng.standard_normal(300) - 0.7**2 / 2)
    result = sg.fit(x, {"a": (0, 1)}, np.exp(12 * x[:, 0]) * noise, quiet=True)
    assert np.mean(result.predict(x) / np.exp(12 * x[:, 0])) == pytest.approx(1, abs=0.1)


@given(st.lists(st.floats(1e-100, 1e60) | st.just(0.0), min_size=1), st.sampled_from([-1, 1]))
def test_the_scale_rises_and_comes_back(sizes, sign):
    values = np.sort(sign * np.array([*sizes, 1.0]))
    scale = LogScale.of(values)
    assert np.all(np.diff(scale(values)) >= 0)
    np.testing.assert_allclose(scale.inverse(scale(values)), values, 1e-11, 1e-11 * scale.shift)
