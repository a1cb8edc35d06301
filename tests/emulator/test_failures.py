import numpy as np
import pytest

import surrogate as sg
from benchmarks.outputs import REGIONS, smooth
from surrogate.emulator.failures import failure_region
from surrogate.inputs import Inputs
from surrogate.saved import pack, unpack


def cube(dimension):
    return Inputs.of({f"x{i}": (0, 1) for i in range(dimension)})


def wrong_share(region, fails, inputs):
    x = inputs.sample(4000, np.random.default_rng(9))
    return np.mean(region.contains(x) != fails(x))


@pytest.mark.parametrize("shape", REGIONS)
@pytest.mark.parametrize(("dimension", "scattered"), [(2, 0), (8, 0.05), (50, 0)])
def test_a_region_is_found_and_its_inputs_named(shape, dimension, scattered):
    rng, fails = np.random.default_rng(0), REGIONS[shape]
    x = rng.random((200, dimension))
    region = failure_region(cube(dimension), x, fails(x) | (rng.random(200) < scattered))
    assert wrong_share(region, fails, cube(dimension)) < 0.05
    assert region.share == pytest.approx(fails(rng.random((9999, dimension))).mean(), abs=0.04)
    assert "x0" in region.describe()
    assert ("x1" in region.describe()) == (shape != "threshold")
    np.testing.assert_array_equal(unpack(*pack(region)).contains(x), region.contains(x))


def test_scattered_failures_are_no_region():
    rng, alarms = np.random.default_rng(0), 0
    for dimension in [1, 2, 5, 30] * 25:
        x = rng.random((rng.integers(10, 100), dimension))
        failed = rng.random(len(x)) < rng.uniform(0.05, 0.6)
        alarms += failure_region(cube(dimension), x, failed) is not None
    assert alarms <= 1


def test_one_point_that_fails_again_and_again_is_no_region():
    x = np.vstack([np.full((20, 2), 0.99), np.random.default_rng(0).random((30, 2))])
    assert failure_region(cube(2), x, np.arange(50) < 20) is None


def test_both_ends_of_one_input_are_told_in_the_users_units():
    inputs, x = Inputs.of({"load": (1000, 1001)}), np.linspace(1000, 1001, 51)[:, None]
    words = failure_region(inputs, x, np.abs(x[:, 0] - 1000.5) > 0.31).describe()
    assert sorted(words.split(", or where ")) == ["load < 1000.19", "load > 1000.81"]


def test_labels_and_logarithmic_inputs_are_understood():
    inputs = Inputs.of({"wood": sg.Choice(["oak", "ash", "elm"]), "rate": sg.LogUniform(1e-3, 1e3)})
    x = inputs.sobol(128, 0)
    words = failure_region(inputs, x, (x[:, 0] == 1) & (x[:, 1] > 1)).describe()
    assert words.startswith("wood is 'ash' and rate > ")
    assert 0.6 < float(words.split()[-1]) < 1.6


def test_a_half_space_across_fifty_inputs_is_found():
    def fails(x):
        return x.sum(axis=1) > 26.5

    x = np.random.default_rng(0).random((800, 50))
    assert wrong_share(failure_region(cube(50), x, fails(x)), fails, cube(50)) < 0.06


def test_a_tiny_region_among_many_runs_is_drawn_tightly():
    x = np.random.default_rng(0).random((100_000, 3))
    failed = (x[:, :2] > 0.98).all(axis=1)
    inside = failure_region(cube(3), x, failed).contains(x)
    assert inside[failed].mean() > 0.9
    assert failed[inside].mean() > 0.85


@pytest.mark.parametrize("design", ["auto", "sobol"])
def test_a_build_stops_spending_runs_where_they_fail(design):
    fails = REGIONS["half-space"]
    result = sg.build(
        lambda x: np.where(fails(x[None]), np.nan, smooth(x[None]))[0],
        {"x": sg.Uniform(0, 1, size=2)},
        budget=100,
        model=sg.GaussianProcess(),
        design=design,
        executor="inline",
        store=False,
        progress=False,
    )
    assert np.sum(result.runs.status.values[50:] == "failed") <= 5  # blind sampling loses 12
    rest = np.random.default_rng(9).random((2000, 2))
    rest = rest[~fails(rest) & ~result.outside(rest)]
    true = np.sqrt(np.mean((result.predict(rest) - smooth(rest)) ** 2)) / smooth(rest).std()
    assert true / 3 < result.error < 4 * true
    with pytest.warns(sg.ExtrapolationWarning, match="fails"):
        result.predict([[0.9, 0.9]])


@pytest.mark.parametrize("seed", range(4))
def test_a_region_is_told_by_the_input_that_mostly_explains_it(seed):
    inputs = Inputs.of({"T": (700, 1400), "P": sg.LogUniform(1, 30), "phi": (0.3, 2), "w": (0, 1)})
    x = inputs.sample(200, np.random.default_rng(seed))
    limit = 820 + 25 * np.log(x[:, 1] / 5) + 120 * (x[:, 2] - 1.1) ** 2 + 40 * (x[:, 3] - 0.5)
    region = failure_region(inputs, x, x[:, 0] < limit)
    *words, level = region.words.split()
    assert words in (["T", "is", "below", "about"], ["T", "<"])
    assert 810 < float(level) < 900
    assert ("mostly where" in region.sentence) == ("about" in words)
