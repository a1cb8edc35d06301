"""Tables that cross a few levels of each input."""

from functools import cache

import numpy as np

import surrogate as sg
from surrogate.emulator.factorial import Factors
from surrogate.inputs import Inputs

RNG = np.random.default_rng(0)
SHAPES, SPEEDS = RNG.random((10, 3)), np.linspace(0, 1, 8)
X = np.array([[*shape, speed] for shape in SHAPES for speed in SPEEDS])
HELD = RNG.permutation(len(X)) < 16
BETWEEN = RNG.uniform(X.min(axis=0), X.max(axis=0), (500, 4))
NAMES = ["length", "beam", "draught", "speed"]


def drag(x):
    return np.sin(9 * x[:, 0] * x[:, 1] + 7 * x[:, 2]) + 3 * np.sqrt(0.1 + x[:, 3]) * (1 + x[:, 1])


@cache
def fitted():
    return sg.fit(dict(zip(NAMES, X[~HELD].T, strict=True)) | {"y": drag(X[~HELD])}, quiet=True)


def true_error(x):
    return np.sqrt(np.mean((fitted().surrogate.outputs["y"].predict(x) - drag(x)) ** 2))


def test_the_stated_error_is_that_on_held_out_rows():
    true = true_error(X[HELD]) / drag(X).std()
    assert true / 3 < fitted().error < 3 * true
    assert fitted().forecast(10 * true).more_runs == 0


def test_the_doubt_between_levels_is_stated_apart():
    result, true = fitted(), true_error(BETWEEN) / drag(BETWEEN).std()
    assert result.overview.as_dict()["errors_throughout"]["y"] > true / 3 > result.error
    assert "Between its levels" in " ".join(str(result).split())
    assert "more runs" not in str(result)


def test_intervals_are_narrow_where_levels_cross_and_wide_between():
    output = fitted().surrogate.outputs["y"]
    for x in (X[HELD], BETWEEN):
        low, high = output.interval(x, 0.95)
        assert np.mean((low < drag(x)) & (drag(x) < high)) > 0.7
        assert np.median(high - low) < 12 * true_error(x)


def test_columns_that_change_together_are_one_factor():
    inputs = Inputs.of(dict.fromkeys(NAMES, (0, 1)))
    factors = Factors.of(inputs, X[~HELD])
    assert [columns.tolist() for columns in factors.columns] == [[0, 1, 2], [3]]
    assert factors.crossings(X[HELD]).all()
    assert not factors.crossings(np.array([[*SHAPES[0, :2], SHAPES[1, 2], 0]])).any()
    assert Factors.of(inputs, BETWEEN) is None
