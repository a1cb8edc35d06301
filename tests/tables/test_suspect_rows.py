"""Rows that are copies of others, or were mistyped."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import surrogate as sg
from surrogate.cli import main
from surrogate.numerics.copies import with_copies_restored

RNG = np.random.default_rng(0)
X, FRESH = (
    RNG.uniform([1, 100, 1], [2, 200, 2], (80, 3)),
    RNG.uniform([1, 100, 1], [2, 200, 2], (999, 3)),
)


def stress(x):
    return 3 + x[:, 1] * x[:, 0] ** 2 / 20 + 2 * np.sin(4 * x[:, 2])


def table(x=X, function=stress):
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=function(x))


def failed_rows(result):
    return np.flatnonzero(result.runs.status == "failed").tolist()


def printed(form):
    return np.vectorize(lambda number: float(format(number, form)))


@pytest.mark.parametrize("rounded", [np.float32, printed(".6g"), printed(".3f")])
def test_rounded_copies_are_repeats(rounded):
    once = table(X[:30])
    copies = once.assign(**{name: rounded(once[name].to_numpy()).astype(float) for name in "abc"})
    alone, twice = (sg.fit(t, model="gp", quiet=True) for t in (once, pd.concat([copies, once])))
    assert len(twice.model().held_out) == 30
    assert twice.error == pytest.approx(alone.error, rel=0.7)


def test_a_rounded_copy_of_a_studys_own_runs_is_a_repeat():
    study = sg.Study({"a": (1, 2), "b": (100, 200), "c": (1, 2)}, budget=0, model="gp", store=False)
    study.add(table(X[:12]))
    study.add(table(X[:12]).round(5))
    assert len(study.result().model().held_out) == 12


@given(st.integers(0, 999), st.integers(1, 3), st.sampled_from([2, 3, 17]))
def test_rows_of_one_precision_and_small_steps_are_no_copies(seed, columns, decimals):
    x = np.random.default_rng(seed).random((20, columns)).round(decimals)
    steps = x[0] + 1e-6 * np.eye(columns) if decimals == 17 else x[:0]
    x = np.vstack([x, steps, np.full((1, columns), 0.5)])
    np.testing.assert_array_equal(with_copies_restored(x), x)


SLIPS = {
    "a lost point": lambda row: row * [1, 1, 1, 100],
    "a moved point": lambda row: row * [1, 1, 1, 0.1],
    "a sign": lambda row: row * [1, 1, 1, -1],
    "an input's point": lambda row: row * [100, 1, 1, 1],
    "unlike inputs swapped": lambda row: row[[1, 0, 2, 3]],
    "like inputs swapped": lambda row: row[[2, 1, 0, 3]],
    "an input for the output": lambda row: row[[0, 3, 2, 1]],
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_mistyped_row_is_named_and_does_not_wreck_the_fit(slip, capsys):
    typed = table().round(3)
    typed.iloc[3] = SLIPS[slip](typed.iloc[3].to_numpy())
    result = sg.fit(typed, model="gp")
    assert failed_rows(result) == [3]
    assert "row 3," in capsys.readouterr().err and "row 3," in str(result)
    assert result.mean() == pytest.approx(stress(FRESH).mean(), rel=0.04)
    assert result.error < 0.01
    assert result.set_aside[0]["outputs"]["y"] == typed.y[3]


def test_several_slips_do_not_hide_each_other():
    typed = table()
    typed.loc[[5, 9, 20], "y"] *= [1000, 10, -1]
    low, high = typed.y.drop([5, 9, 20]).sort_values().index[[8, -8]]
    typed.loc[[low, high], "y"] = typed.y[[high, low]].to_numpy()
    assert failed_rows(sg.fit(typed, model="gp", quiet=True)) == sorted([5, 9, 20, low, high])


TRUE = {
    "a peak on one row": lambda x: stress(x) + 300 * np.exp(-2000 * np.sum((x / X[7] - 1) ** 2, 1)),
    "a resonance": lambda x: 1 / ((x[:, 0] - x[:, 2]) ** 2 + 1e-4),
    "a heavy tail": lambda x: 10 + np.tan(1.55 * (2 * x[:, 0] - 3)) * x[:, 2],
    "a change of sign": lambda x: stress(x) * np.sign(x[:, 0] - 1.3),
    "a tenfold jump": lambda x: stress(x) * (1 + 9 * (x[:, 2] > 1.8)),
    "a regime in a corner": lambda x: stress(x) * (1 + 2 * (x[:, 0] == X[:, 0].max())),
}


@pytest.mark.parametrize("kind", TRUE)
def test_true_extremes_are_kept(kind):
    assert failed_rows(sg.fit(table(function=TRUE[kind]), model="gp", quiet=True)) == []


def test_the_command_names_the_row_as_an_editor_shows_it_and_can_keep_it():
    typed = table().round(2)
    typed.loc[3, "y"] *= 100
    typed.to_csv("runs.csv", index=False)
    words = ["fit", "runs.csv", "--model", "gp"]
    for _ in range(2):  # the second takes the place of the first
        assert 'runs.csv, row 5, column "y"' in CliRunner().invoke(main, words).stdout
    assert "80 done" in CliRunner().invoke(main, [*words, "--keep-outliers"]).stdout
