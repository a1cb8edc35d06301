import pandas as pd
import pytest

from benchmarks.scoring import ratios


def ratio(error, runs=32):
    """Beside a peer whose error is 1/runs, and a worse one that was lucky with one seed."""
    sizes = (16, 32, 64, 128, 256, 512)
    rows = [("better", n, 1 / n) for n in sizes]
    rows += [("worse", n, luck / n) for n in sizes for luck in (0.01, 2, 3)]
    peers = pd.DataFrame(rows, columns=["tool", "runs", "error"]).assign(problem="p")
    builds = pd.DataFrame({"problem": "p", "runs": runs, "error": [error / 9, error, 2 * error]})
    return ratios(builds, peers).loc["p", runs]


@pytest.mark.parametrize("needed", [10, 32, 100, 250])
def test_the_ratio_is_the_best_median_peers_runs_at_our_median_error(needed):
    assert ratio(1 / needed) == pytest.approx(needed / 32)


def test_a_power_law_goes_on_beyond_the_largest_size():
    assert ratio(1 / 900, runs=128) == pytest.approx(900 / 128)


def test_no_ratio_counts_for_more_than_eight():
    assert ratio(1e-9) == 8
