"""Numbers that stand for a failure."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import surrogate as sg
from surrogate.cli import main
from surrogate.emulator.markers import marked_runs

INPUTS = dict.fromkeys("ab", (0, 1))
X = np.random.default_rng(0).random((60, 2))
A, B = X.T
FAILS = A > 0.7
OPTIONS = {"model": "gp", "executor": "inline", "progress": False}


def marked(stated=None, **outputs):
    return sorted(marked_runs(X, outputs, stated))


@pytest.mark.parametrize(
    "marker",
    [1e30, -1e20, 1e10, 1e6, float(np.float32(1e30)), np.finfo(float).max, -999, 9999, -99.9, -1],
)
def test_markers_are_recognised(marker):
    assert marked(y=np.where(FAILS, marker, 2 + A * B)) == np.flatnonzero(FAILS).tolist()


def test_markers_are_recognised_alone_together_and_amid_the_values():
    rows = np.flatnonzero(FAILS).tolist()
    assert marked(y=np.where(A[4] == A, 1e30, B)) == [4]
    assert marked(y=np.where(FAILS, np.select([B < 0.3, B < 0.6], [1e30, 1e20], -999), B)) == rows
    assert marked(y=np.where(FAILS, -999, 5000 * (B - 0.5))) == rows
    assert marked(y=np.where(FAILS, -1, 9 * B - 4), z=np.where(FAILS, -1, 5 * A - 2)) == rows
    assert marked(y=np.where(FAILS[:, None] & (np.arange(5) > 2), 1e30, B[:, None])) == rows


@pytest.mark.parametrize(
    "y",
    [
        np.maximum(0, A - 0.4),
        np.where(FAILS, 0, 5 + B),
        np.where(FAILS, 100, B),
        np.clip(3 * A - 2, -1, 1),
        np.maximum(-999, -2000 * A),
        np.minimum(1e30, 10 ** (40 * A)),
        np.minimum(1e6, 1 / (A - 0.5) ** 8),
        np.sign(A - B),
        np.round(12 * A - 1),
        1e25 * (1 + A),
    ],
)
def test_true_floors_ceilings_and_levels_are_no_markers(y):
    assert marked(y=y) == []


def test_a_large_table_of_rounded_values_hits_the_nines_by_chance():
    x = np.random.default_rng(0).random((50_000, 1))
    assert marked_runs(x, {"y": np.round(2200 * x[:, 0] - 1100, 1)}, None) == {}


def test_stated_values_are_the_only_markers():
    y = np.where(FAILS, 0, np.where(A < 0.1, -999, 1 + B))
    assert marked((0.0,), y=y) == np.flatnonzero(FAILS).tolist()
    assert marked((), y=y) == []


def fragile(a, b):
    return -999.0 if a > 0.7 else np.sin(3 * a) + b


def test_a_build_avoids_marked_runs_and_keeps_their_values():
    result = sg.build(fragile, INPUTS, budget=40, store="s.zarr", **OPTIONS)
    assert "y is -999" in str(result) and "a > 0." in str(result)
    works = X[A < 0.6]
    assert np.abs(result.predict(works) - [fragile(*x) for x in works]).max() < 0.02
    failed = int((result.runs.status == "failed").sum())
    assert [kept["outputs"]["y"] for kept in sg.load("s.zarr").set_aside] == [-999] * failed

    sg.build(fragile, INPUTS, budget=40, store="s.zarr", failure_values="none", **OPTIONS)
    assert (sg.load("s.zarr").runs.y == -999).sum() == failed
    again = sg.build(fragile, INPUTS, budget=40, store="s.zarr", **OPTIONS)
    assert (again.runs.status == "failed").sum() == failed


def test_a_table_with_markers_is_taken_in_once():
    table = {"a": A, "b": B, "y": [fragile(*x) for x in X]}
    for _ in range(2):
        result = sg.build(fragile, INPUTS, budget=2, store="s.zarr", start_from=table, **OPTIONS)
        assert result.runs.sizes["run"] == 62


def test_the_commands_and_the_study_file_take_the_setting():
    rows = np.column_stack([X, np.where(FAILS, -5, A + B**2)])
    np.savetxt("runs.csv", rows, delimiter=",", header="a,b,y", comments="")
    words = ["fit", "runs.csv", "--model", "gp", "--failure-values"]
    assert f"{FAILS.sum()} failed" in CliRunner().invoke(main, [*words, "-5,1e9"]).stdout
    refused = CliRunner().invoke(main, [*words, "many"])
    assert refused.exit_code == 2 and "failure_values must be" in refused.stderr

    Path("sim.py").write_text("def run(a):\n    return 0 if a > 0.7 else 1 + a\n")
    Path("s.toml").write_text(
        'budget = 12\nexecutor = "inline"\nfailure_values = [0]\n'
        '[inputs]\na = [0, 1]\n[simulator]\nfunction = "sim.py:run"\n'
    )
    assert "y is 0, which marks a failure" in CliRunner().invoke(main, ["build", "s.toml"]).stdout
