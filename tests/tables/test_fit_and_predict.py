import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import surrogate as sg
from surrogate.cli import main
from surrogate.export.table_files import Variable, write_delimited
from surrogate.tables.runs import read_runs

X = np.random.default_rng(0).uniform(-1, 2, (30, 2))
Y = X[:, 0] + 2 * X[:, 1]
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})
LINEAR = {"model": sg.Polynomial(degree=1), "quiet": True}
STATED = {"a": (0, 1), "b": (0, 1)}


def run(*words, code=0):
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


@pytest.mark.parametrize(
    "arguments",
    [
        (TABLE,),
        (TABLE.to_xarray(), None, "y"),
        (X, Y),
        (X.tolist(), Y.tolist()),
        ((X, Y), STATED),
        (X, STATED, Y[:, None]),
        (X, None, {"z": Y}),
        (TABLE[["a", "b"]], TABLE.y),
        (TABLE.to_numpy(), ["a", "b"], ["y"]),
    ],
)
def test_every_form_of_runs_gives_the_same_model(arguments):
    assert sg.fit(*arguments, **LINEAR).predict([0.5, 0.25]) == pytest.approx([1])
    assert not list(Path().iterdir())


def test_statistics_are_those_of_the_stated_inputs_in_any_row_order():
    inputs = {"a": (-1, 1), "b": (0, 1)}
    for table in (TABLE, TABLE.sort_values("y")):
        result = sg.fit(table, inputs, ["y"], quiet=True)
        assert result.sobol()["first"].values == pytest.approx([0.5, 0.5], abs=0.01)
        assert result.mean() == pytest.approx(1, abs=0.01)


def test_repeated_rows_are_replicates_that_measure_the_noise():
    table = pd.concat([TABLE] * 8)
    table["y"] += np.random.default_rng(1).normal(0, 0.1, len(table))
    assert sg.fit(table, **LINEAR).noise["y"] == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize(
    ("table", "inputs", "words"),
    [
        (TABLE, STATED | {"a": (0, 1000)}, "is 0% of its stated"),
        (TABLE.assign(a=0.5), STATED, "its effect is unknown"),
        (TABLE.assign(a="oak"), STATED | {"a": sg.Choice(["oak", "ash"])}, 'has "ash"'),
    ],
)
def test_no_error_is_stated_where_the_table_has_no_runs(table, inputs, words):
    with pytest.raises(sg.InputError, match=words):
        sg.fit(table, inputs, "y")


def test_our_own_runs_and_stores_read_back():
    def simulator(kind, x):
        return {"y": x.sum() / (x[0] < 0.9) + (kind == "b"), "trace": x[0] * np.arange(3)}

    inputs = {"kind": sg.Choice(["a", "b"]), "x": sg.Uniform(0, 1, size=2)}
    with np.errstate(divide="ignore"):
        built = sg.build(
            simulator,
            inputs,
            budget=24,
            executor="inline",
            store="b.zarr",
            progress=False,
            design="sobol",
            model=LINEAR["model"],
        )
    assert (built.runs.status == "failed").any()
    for source in ("b.zarr", built, built.runs):
        again = sg.fit(source, inputs if source is built.runs else None, **LINEAR).runs
        xr.testing.assert_equal(
            *(runs[["kind", "x", "y", "trace", "status"]] for runs in (again, built.runs))
        )
    assert list(sg.fit(built.runs, outputs="trace", **LINEAR).inputs.variables) == ["kind", "x"]
    with pytest.raises(sg.InputError, match="a build's runs"):
        sg.fit(TABLE, store="b.zarr", replace=True)


def test_fitting_again_never_loses_or_mixes_runs():
    sg.fit(TABLE[:20], store="s.zarr", **LINEAR)
    assert sg.fit(TABLE, STATED, store="s.zarr", **LINEAR).runs.sizes["run"] == 30
    corrected = TABLE.assign(y=-Y)
    with pytest.raises(sg.InputError, match="--replace"):
        sg.fit(corrected, store="s.zarr", **LINEAR)
    with pytest.raises(sg.InputError):
        sg.fit(corrected[:2], store="s.zarr", replace=True, **LINEAR)
    assert np.array_equal(sg.load("s.zarr").runs.y, Y)
    assert np.array_equal(sg.fit(corrected, store="s.zarr", replace=True, **LINEAR).runs.y, -Y)
    assert list(Path().iterdir()) == [Path("s.zarr")]


def test_the_command_takes_distributions_from_options_and_a_study_file():
    TABLE.to_csv("runs.csv", sep=";", decimal=",")
    Path("study.toml").write_text("[inputs]\na = [0, 1]\nb = [0, 1]\n[correlation]\na.b = 0.5")
    normal = 'b={distribution="normal", mean=0.5, sd=0.2}'
    done = run(
        "fit", "runs.csv", "--output", "y", "--inputs", "study.toml", "--input", normal, "--json"
    )
    assert json.loads(done.stdout)["done"] == 30
    inputs = sg.load("runs.zarr").inputs
    assert inputs.variables == {"a": sg.Uniform(0, 1), "b": sg.Normal(0.5, 0.2)}
    assert inputs.pairs == (("a", "b", 0.5),)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    kinds = np.resize(["=1+1", "plain"], 30)
    table = xr.Dataset(
        {
            "a": ("run", X[:, 0]),
            "kind": ("run", kinds),
            "y": ("run", X[:, 0] + (kinds == "plain")),
        },
        {"time": [0, 0.5]},
    )
    table["trace"] = table.a * table.time
    path = tmp_path_factory.mktemp("fit") / "s.zarr"
    return sg.fit(table, outputs=["y", "trace"], store=path, **LINEAR).store


def test_predictions_come_with_intervals_and_flags(store):
    done = run("predict", store, "a=[1,5]", "kind=plain", "--json")
    answer = json.loads(done.stdout)
    y, trace = answer["outputs"].values()
    assert y["value"] == pytest.approx([2, 6]) and y["low"][0] <= y["value"][0] <= y["high"][0]
    assert np.allclose(trace["value"], [[0, 0.5], [0, 2.5]]) and trace["axes"] == {"time": [0, 0.5]}
    assert answer["outside"] == [False, True] and done.stderr.count("outside") == 1


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".nc", ".zarr"])
def test_written_predictions_read_back_as_runs(store, suffix):
    Path("points.csv").write_text("A,kind,part,y\n1,plain,007,9\n0,=1+1,008,9\n")
    run("predict", store, "points.csv", "-o", f"out{suffix}")
    space = sg.load(store).inputs
    _, (first, second) = read_runs(f"out{suffix}", space, ["y", "trace", "y_given"])
    assert first.point.tolist() == [1, 1] and second.point.tolist() == [0, 0]
    assert first.outputs["y"] == pytest.approx(2) and first.outputs["y_given"] == 9
    assert first.axes["trace"][0].values.tolist() == [0, 0.5]


def test_predictions_without_intervals_have_the_same_values(store):
    words = "predict", store, "a=[0.5,1]", "kind=plain", "--output", "y"
    full = pd.read_csv(io.StringIO(run(*words).stdout))
    for _ in range(2):
        run(*words, "--no-intervals", "-o", "out.csv")
    assert pd.read_csv("out.csv").equals(full.drop(columns=["y_low", "y_high"]))


@given(st.lists(st.tuples(st.floats(), st.floats(), st.text('a,"\t é')), min_size=1))
def test_written_cells_come_back_exactly(rows):
    a, b, notes = zip(*rows, strict=True)
    columns = {"a": np.array(a), "note": np.array(notes, dtype=object), "b": np.array(b)}
    for separator in ",\t":
        text = io.StringIO()
        write_delimited({name: Variable(c) for name, c in columns.items()}, text, separator)
        _, *lines = csv.reader(text.getvalue().splitlines(), delimiter=separator)
        found_a, found_notes, found_b = zip(*lines, strict=True)
        assert np.array_equal(np.array([found_a, found_b], dtype=float), [a, b], equal_nan=True)
        assert list(found_notes) == [note.replace("\t", " ") for note in notes]


def test_text_stays_text_in_a_spreadsheet(store):
    Path("points.csv").write_text("a,kind,@note\n-0.5,=1+1,=SUM(A1)\n")
    for name in ("out.csv", "out.xlsx"):
        run("predict", store, "points.csv", "-o", name, "--output", "y")
    header, row = csv.reader(Path("out.csv").read_text().splitlines())
    assert header[2] == "'@note" and row[:3] == ["-0.5", "'=1+1", "'=SUM(A1)"]
    cells = openpyxl.load_workbook("out.xlsx").active[2][:3]
    assert [(c.value, c.data_type) for c in cells] == [
        (-0.5, "n"),
        ("=1+1", "s"),
        ("=SUM(A1)", "s"),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a=1"], 'input "kind"'),
        (["a=1,5", "kind=plain"], "decimal point"),
        (["a=1", "kind=plain", "c=2"], 'no input "c"'),
        (["a=1", "a=2"], "each input once"),
        (["a=1", "kind=plain", "--output", "trce"], 'Did you mean "trace"'),
        (["points.csv", "-o", "out.pdf"], "must end in"),
        (["points.csv"], "does not exist"),
        (["~$points.xlsx"], "does not exist"),
    ],
)
def test_bad_requests_for_predictions_exit_with_2(store, words, message):
    assert message in run("predict", store, *words, code=2).stderr


def test_predicting_imports_no_cluster_and_no_solver(store):
    code = f"""
import sys
from surrogate.cli import main
main(["predict", {str(store)!r}, "a=1", "kind=plain"], standalone_mode=False)
heavy = {{"distributed", "cvxpy", "sklearn", "scipy.optimize", "pandas", "pydantic"}}
sys.exit(" ".join(heavy & sys.modules.keys()) or 0)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_grid_does_not_pass_for_proof_of_what_lies_between_its_levels(capsys):
    a, b = np.reshape(np.meshgrid([0, 0.5, 1], np.linspace(0, 1, 7)), (2, -1))
    assert sg.fit({"a": a, "b": b, "y": np.sin(5 * a) + b}, STATED, "y").error > 0.1
    sg.fit(TABLE, STATED | {"a": (-1, 9)}, "y", model=LINEAR["model"])
    assert '"a" only from' in capsys.readouterr().err
