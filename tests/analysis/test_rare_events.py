"""On models that are exact, rare probabilities and quantiles have their closed forms."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import surrogate as sg
from surrogate.analysis.normal_space import NormalSpace
from surrogate.cli import main
from surrogate.inputs import Inputs
from surrogate.numerics.probit import probit_regression

NORMAL = stats.norm()


def exact(simulator, inputs, budget=12, **more):
    plane = {"model": sg.Polynomial(degree=1), "design": "sobol", "replicates": 1, "store": False}
    return sg.build(simulator, inputs, budget=budget, executor="inline", **plane | more)


@pytest.fixture(scope="module")
def result():
    def simulator(a, b, k, metal):
        return {"sum": a + b, "volts": 1e6 * b, "line": a * np.arange(40), "pair": [a, -2 * a]}

    inputs = {"a": NORMAL, "b": NORMAL, "k": sg.Choice([1, 2, 3]), "metal": ["tin", "zinc"]}
    return exact(simulator, inputs, 16)


@pytest.mark.parametrize(
    ("event", "truth"),
    {
        "sum > 0": 0.5,
        "sum > 6 * sqrt(2)": NORMAL.sf(6),
        "abs(a * volts) > 12.5e6": 8.0351e-7,
        "a > 4 or volts < -4e6": 2 * NORMAL.sf(4),
        "a > 3 and volts > 3e6": NORMAL.sf(3) ** 2,
        "max(line) > 39 * 4.5": NORMAL.sf(4.5),
        "k >= 3 and metal == 'tin' and pair[1] > 8": NORMAL.sf(4) / 6,
    }.items(),
)
def test_an_event_has_its_known_probability(result, event, truth):
    found = result.probability(event)
    assert found == pytest.approx(truth, rel=0.06)
    assert 0.9 * truth < found.low < found < found.high < 1.1 * truth


def test_a_nearly_certain_event_is_as_precise_as_its_opposite(result):
    assert 1 - result.probability("abs(a) < 5") == pytest.approx(2 * NORMAL.sf(5), rel=0.06)


def test_an_impossible_event_has_a_tiny_upper_bound(result):
    for event in ("k > 3", "sum > 100"):
        found = result.probability(event)
        assert found == 0 < found.high < 1e-10


def test_thresholds_and_quantiles_reach_one_in_a_billion(result):
    edge = NORMAL.isf(1e-9)
    found = result.probability(above=[edge, 2 * edge], output="pair")
    assert np.asarray(found) == pytest.approx([1e-9] * 2, rel=0.06)
    ends = result.quantile([1e-9, 0.5, 1 - 1e-9], "sum")
    assert np.asarray(ends) / 2**0.5 == pytest.approx([-edge, 0, edge], abs=0.02)
    peak = result.quantile(1 - 1e-6, "max(abs(line)) / 39")
    assert peak.low - 0.01 < NORMAL.isf(5e-7) < peak.high + 0.01 < peak.low + 0.1


def test_a_hundred_correlated_inputs_are_sampled_by_a_plane_or_a_ball():
    covariance = 0.2 + 0.8 * np.eye(100)
    inputs = {"x": sg.MultivariateNormal(np.zeros(100), covariance), "z": sg.Normal(0, 1, size=40)}
    result = exact(lambda x, z: x.sum(), inputs, 200)
    limit = 5 * covariance.sum() ** 0.5
    assert result.probability(above=limit) == pytest.approx(NORMAL.sf(5), rel=0.08)
    ball = result.probability(f"sum(z^2) > {stats.chi2(40).isf(1e-5)}")
    assert ball == pytest.approx(1e-5, rel=0.2)


def test_the_interval_of_a_rough_model_holds_the_truth():
    inputs, edge = {"a": NORMAL, "b": NORMAL}, NORMAL.isf(1e-3)
    settings = {"model": "gaussian-process", "budget": 24}
    result = exact(lambda a, b: np.sinh((a + b) / 2**1.5), inputs, **settings)
    chance, level = result.probability(above=np.sinh(edge / 2)), result.quantile(0.999)
    assert chance.low < 1e-3 < chance.high and level.low < np.sinh(edge / 2) < level.high


def test_an_output_that_spans_decades_is_as_well_known_in_either_tail():
    def leakage(a, b):
        return np.exp(3 * a + 0.1 * np.sin(2 * b))

    result, b = (
        exact(leakage, {"a": NORMAL, "b": NORMAL}, 14, model="auto"),
        NORMAL.ppf(np.linspace(0.001, 0.999)),
    )
    truth = NORMAL.sf(4 + 0.1 * np.sin(2 * b) / 3).mean()
    for event in ("y > exp(12)", "y < exp(-12)"):
        found = result.probability(event)
        assert truth / 20 < found.low < truth < found.high < 20 * truth


def test_the_command_takes_events_and_refuses_a_typo():
    exact(lambda a: 2 * a, {"a": NORMAL}, store="s.zarr")
    shown = CliRunner().invoke(main, ["stats", "s.zarr", "--probability", "y > 8", "--json"])
    assert json.loads(shown.stdout)["y > 8"]["value"] == pytest.approx(NORMAL.sf(4), rel=0.06)
    assert CliRunner().invoke(main, ["stats", "s.zarr", "--probability", "yy > 8"]).exit_code == 2


def test_questions_without_an_answer_are_refused(result):
    with pytest.raises(sg.InputError, match="never equals"):
        result.probability("sum == 1")
    with pytest.raises(sg.InputError, match="either"):
        result.probability("sum > 1", above=2)
    with pytest.raises(sg.InputError, match='Did you mean "volts"'):
        result.quantile(0.5, "volt")


MIXED = Inputs.of(
    {
        "a": stats.gumbel_r(3, 2),
        "b": (1, 2),
        "c": sg.LogNormal(1, 2, size=2),
        "n": stats.poisson(4),
    },
    {("a", "b"): 0.7},
)


@settings(deadline=None, derandomize=True)
@given(st.lists(st.floats(-4, 4), min_size=5, max_size=5))
def test_normal_space_gives_the_inputs_own_quantiles(u):
    truth = MIXED.from_unit_cube(NORMAL.cdf([u]))
    np.testing.assert_allclose(NormalSpace.of(MIXED).points(np.array([u])), truth, 1e-5, 1e-5)


def test_probit_regression_of_one_label_has_the_skew_normal_moments():
    mean, factor, held_out = probit_regression(np.ones((1, 1)), np.array([True]), np.array([3.0]))
    law = stats.skewnorm(3, scale=3)
    assert (mean[0], factor[0, 0]) == pytest.approx((law.mean(), law.std()), rel=1e-3)
    assert np.exp(held_out[0]) == pytest.approx(0.5)
