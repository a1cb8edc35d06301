import numpy as np
import pytest

import surrogate as sg

INPUTS = dict.fromkeys("abcd", (0, 1))
FRESH = np.random.default_rng(9).random((4000, 4))


def skewed(x):
    return np.exp(2 * x[:, 0] * x[:, 1] + 1.5 * np.abs(x[:, 2] - 0.4)) + np.sin(3 * x[:, 3]) - 3


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_lean_towards_a_long_tail_and_cover_it(sign):
    truth, covered = sign * skewed(FRESH), []
    tail = np.argsort(sign * truth)[-200:]
    for seed in range(3):
        x = np.random.default_rng(seed).random((60, 4))
        result = sg.fit(x, INPUTS, sign * skewed(x), model="gp", quiet=True)
        (low, high), middle = result.interval(FRESH), result.predict(FRESH)
        assert np.all(sign * ((high - middle) - (middle - low))[tail] > 0)
        covered.append(((low < truth) & (truth < high))[tail])
    assert np.mean(covered) > 0.9
