import numpy as np
import pandas as pd
import pytest
import xarray as xr

from surrogate import Choice, InputError, LogUniform, Uniform
from surrogate.inputs import Tabulated
from surrogate.tables.runs import read_runs

A = {"a": (0, 9)}
TIMES = [0, 0.5, 2]
SERIES = np.outer([1, 2, 3], TIMES)


@pytest.mark.parametrize(
    "cell", [np.nan, np.inf, None, "", "n/a", "#DIV/0!", "failed", "Diverged", "timeout", pd.NA]
)
def test_a_missing_output_is_a_failed_run_and_never_a_zero(cell):
    table = pd.DataFrame({"a": [1, 2], "y": [cell, 5.0], "z": [1, 1]})
    _, (failed, done) = read_runs(table, A, ["y", "z"])
    assert not failed.outputs and 'row 0, column "y"' in failed.cause
    assert done.cause is None and done.outputs == {"y": 5, "z": 1}


def test_other_text_in_an_output_is_refused_with_the_way_to_mark_a_failure():
    with pytest.raises(InputError, match='or "failed" if the run failed'):
        read_runs({"a": [1, 2], "y": ["ask Anna", 5]}, A, "y")
    with pytest.raises(InputError, match=r"like -1\.5e3\.$"):
        read_runs({"a": ["diverged", 2], "y": [4, 5]}, A, "y")


@pytest.mark.parametrize("inputs", [A, None])
@pytest.mark.parametrize(
    "text",
    [
        "Run no.,a,y\n1,1,2\n2,2,4\n3,6,9\n\nMean,3,5\nStd. dev.,2.6,3.6\n",
        "case,a,y,status\np,1,2,ok\nq,2,4,ok\nr,6,9,ok\nTotal:,9,15,\n",
        ",a,y\n0,1,2\n1,2,4\n2,6,9\nmax,6,9\n",
        "a,y\n1,2\n2,4\n6,9\nAverage,5\n",
    ],
)
def test_summaries_below_the_runs_are_no_runs(text, inputs, tmp_path, capsys):
    (tmp_path / "runs.csv").write_text(text)
    _, outcomes = read_runs(tmp_path / "runs.csv", inputs, "y")
    assert [outcome.outputs["y"] for outcome in outcomes] == [2, 4, 9]
    assert "Not used (summaries of the runs)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "inputs"),
    [
        (["nominal", "min", "max"], A),
        (["first", "first", "mean"], None),
        (["first", "mean", "mean"], None),
        (["first", "last", "mean"], ["a", "kind"]),
    ],
)
def test_runs_that_are_only_named_like_summaries_are_kept(labels, inputs):
    assert len(read_runs({"kind": labels, "a": [1, 2, 3], "y": [4, 5, 6]}, inputs, "y")[1]) == 3


def test_a_remark_on_the_last_run_does_not_make_it_a_summary():
    assert len(read_runs({"a": [1, 2], "y": [4, 5], "note": ["", "max"]}, A, "y")[1]) == 2


def test_status_fails_a_run_whatever_its_cells_hold_and_pending_rows_are_left_out():
    table = {
        "a": [1, None, 3, 4],
        "y": [0, 0, "see log", 7],
        "Status": ["Failed", "pending", "failed", "ok"],
    }
    _, outcomes = read_runs(table, A, None)
    assert [(o.point[0], bool(o.cause)) for o in outcomes] == [(1, True), (3, True), (4, False)]


def test_a_status_of_unknown_meaning_is_refused_if_it_could_hide_failures():
    with pytest.raises(InputError, match=r'row 0, column "status".*does not say'):
        read_runs({"a": [1, 2], "y": [5, 0], "status": [0, 1]}, A, "y")
    assert len(read_runs({"a": [1, 2], "y": [5, np.nan], "status": [0, 1]}, A, "y")[1]) == 2


def test_inputs_are_inferred_from_the_columns_and_the_user_is_told(capsys):
    rng, n = np.random.default_rng(0), 300
    table = {
        "Run ID": np.arange(n),
        "flat": rng.uniform(1, 2, n),
        "decades": 10 ** rng.uniform(-3, 1, n),
        "bell": rng.normal(size=n),
        "kind": rng.choice(["steel", "steel", "Steel ", "wood"], n),
        "switch": rng.random(n) < 0.5,
        "gravity": np.full(n, 9.81),
        "when": pd.date_range("2020", periods=n),
        "seed": rng.integers(10**6, size=n),
        "y": rng.random(n),
    }
    inputs, _ = read_runs(pd.DataFrame(table), None, None)
    found = inputs.variables
    assert list(found) == ["flat", "decades", "bell", "kind", "switch"] and not inputs.pairs
    assert found["flat"] == Uniform(table["flat"].min(), table["flat"].max())
    assert isinstance(found["decades"], LogUniform) and isinstance(found["bell"], Tabulated)
    assert found["bell"].quantile(np.array(0.84)) == pytest.approx(1, abs=0.2)
    assert found["kind"] == Choice(["steel", "wood"]) and found["switch"] == Choice([0, 1])
    told = capsys.readouterr().err
    assert all(name in told for name in table)


def test_a_run_number_is_no_input_even_where_it_repeats():
    table = pd.DataFrame({"run": [1, 2, 3], "a": [1, 2, 4], "y": [1, 2, 3]})
    inputs, outcomes = read_runs(pd.concat([table, table]), None, "y")
    assert list(inputs.variables) == ["a"] and len(outcomes) == 6


def test_inputs_that_move_together_are_taken_as_correlated():
    x = np.random.default_rng(0).multivariate_normal(
        [0, 0, 0], [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]], 400
    )
    inputs, _ = read_runs({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": x.sum(1)}, None, "y")
    assert inputs.pairs == (("a", "b", pytest.approx(0.8, abs=0.05)),)


def test_one_bad_cell_does_not_turn_numbers_into_categories():
    with pytest.raises(InputError, match='row 1, column "a": "2x"'):
        read_runs({"a": ["1", "2x", "1", "1"], "y": [1, 2, 3, 4]}, None, "y")


@pytest.mark.parametrize(
    "table",
    [
        {
            "a": [1, 2, 3],
            **{f"y[time={t}]": SERIES[:, i] for i, t in reversed(list(enumerate(TIMES)))},
        },
        {"a": [1, 2, 3], **{f"Y_{t}": SERIES[:, i] for i, t in enumerate(TIMES)}},
        xr.Dataset({"a": ("case", [1, 2, 3]), "y": (("time", "case"), SERIES.T)}, {"time": TIMES}),
        xr.Dataset({"y": (("a", "time"), SERIES)}, {"time": TIMES, "a": [1, 2, 3]}),
        {"a": [1, 2, 3] * 3, "time": np.repeat(TIMES, 3), "y": SERIES.T.ravel()},
    ],
)
def test_time_series_are_read_from_wide_long_and_labelled_tables(table):
    _, outcomes = read_runs(table, A, "y")
    assert [o.point[0] for o in outcomes] == [1, 2, 3]
    assert np.array_equal([o.outputs["y"] for o in outcomes], SERIES)
    assert outcomes[0].axes["y"][0].values.tolist() == TIMES


def test_a_long_table_keeps_replicates_apart_and_refuses_gaps():
    table = pd.DataFrame({"a": [1, 1, 1, 1, 2, 2], "step": [0, 1] * 3, "y": [1, 2, 3, 4, 5, None]})
    _, outcomes = read_runs(table, None, "y", along="step")
    assert [o.outputs["y"].tolist() for o in outcomes[:2]] == [[1, 2], [3, 4]]
    assert "row 5" in outcomes[2].cause
    with pytest.raises(InputError, match=r"row 4.*lacks a row at 1"):
        read_runs(table[:-1], None, "y", along="step")


def test_a_grid_of_coordinates_is_a_run_for_each_combination():
    grid = xr.Dataset(
        {"y": (("a", "b"), [[11, 12, 13], [21, 22, 23]])}, {"a": [1, 2], "b": [1, 2, 3]}
    )
    inputs, outcomes = read_runs(grid, None, "y")
    assert inputs.columns == ("a", "b") and len(outcomes) == 6
    assert all(o.outputs["y"] == o.point @ [10, 1] for o in outcomes)


@pytest.mark.parametrize(
    ("table", "inputs", "outputs", "words"),
    [
        ({"a": [1, 2], "y": [1]}, A, "y", "has 1 rows"),
        ({"a": [], "y": []}, A, "y", "no finished runs"),
        ({"a": [1, 2]}, A, None, "left for an output"),
        ({"a": [1, 2]}, A, "a", "both"),
        ({"a": [1, 1], "y": [1, 2]}, None, "y", "no column that varies"),
        ({"a": [1, 0], "y": [1, 2]}, {"a": LogUniform(1, 9)}, "y", "row 1.*above 0"),
        ({"a": [1, 2], "y": [1, 2]}, {"a": Uniform(0, 9, size=2)}, "y", "2 values for each run"),
        ({"a": np.eye(2, 10_001), "y": [1, 2]}, None, "y", "limit of 10,000"),
        ({"a": [1, 2], "y": np.zeros((2, 1_000_001))}, A, "y", "limit of 1,000,000"),
        ("absent.csv", A, "y", "does not exist"),
        (".", A, "y", "zarr"),
        (7, A, "y", "must be a file"),
    ],
)
def test_unusable_runs_are_refused(table, inputs, outputs, words):
    with pytest.raises(InputError, match=words):
        read_runs(table, inputs, outputs)
