"""Measurements in the forms that people have them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import surrogate as sg
from surrogate.cli import main
from surrogate.goals.calibration.interpolation import stencil
from surrogate.goals.calibration.matching import observed_in
from surrogate.inputs import Inputs
from surrogate.runs import Axis, Runs

TIMES, DEPTHS = np.linspace(0, 4, 9), np.array([0.0, 1, 3])
INPUTS = Inputs.of({"a": (0, 2), "T": (1, 5), "fuel": ["oil", "gas"]})


def curve(time):
    return 1 + time**3


def one_run():
    outputs = {
        "y": curve(TIMES),
        "field": np.outer(curve(TIMES), DEPTHS),
        "plain": np.arange(4.0),
        "peak [V]": np.array(7.0),
    }
    axes = {"y": (Axis("time", TIMES),), "field": (Axis("time", TIMES), Axis("depth", DEPTHS))}
    zero = np.zeros(1, dtype=int)
    outputs = {name: values[None] for name, values in outputs.items()}
    return Runs(np.array([[1.0, 2, 0]]), zero, zero, zero, zero + 1, zero, zero, outputs, axes, {})


def observed(data, noise=None, **settings):
    goal = sg.Calibrate(data, noise, **settings)
    goal.check_runs(INPUTS, one_run())
    return observed_in(goal.data, goal.noise, INPUTS, one_run())


OWN = np.array([3.3, 0.1, 1.7])
FIELD = xr.DataArray(np.outer([0.5, 2], curve(OWN)), {"depth": [0.5, 2], "time": OWN})
#: Each is what the run gives, without noise.
FORMS = {
    "array": ({"y": curve(TIMES)}, 9),
    "gaps": ({"y": np.where(TIMES < 1, np.nan, curve(TIMES))}, 7),
    "masked": ({"y": np.ma.masked_less(curve(TIMES), 2)}, 7),
    "repeats": ({"y": [curve(TIMES)] * 2, "peak": [7, 7, 7]}, 21),
    "own times": ({"t": OWN, "y": curve(OWN), "Peak [V]": 7}, 4),
    "series": (pd.Series(curve(OWN), OWN, name="y"), 3),
    "frame": (pd.DataFrame({"time (s)": OWN, "y": curve(OWN)}).set_index("time (s)"), 3),
    "field": ({"field": np.outer(curve(TIMES), DEPTHS)}, 27),
    "transposed field": (xr.Dataset({"field": FIELD}), 6),
    "field by rows": (FIELD.to_dataframe("field").reset_index(), 6),
    "field beside its coordinates": ({"field": FIELD.values.T, "time": OWN, "depth": [0.5, 2]}, 6),
    "list": ([{"y": curve(TIMES), "T": 2}, {"y": curve(OWN), "time": OWN, "T": 3}], 12),
    "stacked": ({"plain": [0, 1, 2, 3] * 2, "fuel": ["oil"] * 4 + ["Gas"] * 4}, 8),
    "dimension": ({"y": xr.DataArray([curve(OWN)] * 2, {"T": [2, 3], "time": OWN})}, 6),
    "records": ([{"T": 2, "peak": 7}, {"T": 3, "peak": 7}], 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_run_is_read_where_the_data_were_taken(form):
    data, count = FORMS[form]
    found = observed(data)
    assert len(found.values) == count
    assert found.readings(one_run(), np.array([0]))[0] == pytest.approx(found.values)
    assert len(found.settings) == 1 + (form in ("list", "stacked", "dimension", "records"))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_file_brings_its_times_gaps_uncertainties_and_settings(suffix):
    columns = {"time": [1, 2, 3], "y": [2, None, 28], "y_sd": [0.1, None, 0.3], "T": [2, 2, 4]}
    frame = pd.DataFrame(columns)
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(f"d{suffix}", index=False)
    found = observed(f"d{suffix}")
    assert found.series[0].sd.tolist() == [0.1, 0.3]
    assert found.settings[found.experiment, 1].tolist() == [2, 4]
    assert observed(f"d{suffix}", noise={"y": 5}).series[0].sd.tolist() == [5, 5]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,feild\n1,2\n2,3", 'column "feild" is no output.*Did you mean "field"'),
        ("time,y\n1,2\n4.5,3", 'row 3, column "time": "4.5" is not within.*from 0 to 4'),
        ("time,y\n1,2\n,3", 'row 3, column "time"'),
        ("time,y\n1,2\n2,3\n3,high", 'row 4, column "y": "high" is not a number'),
        ("y\n1\n2", 'column "y" has 2 values, where the simulator gives 9'),
        ("time,y,sigma\n1,2,0.1\n2,3,0", 'row 3, column "sigma".*above 0'),
        ("T,peak\n2,7\n9,7", 'row 3, column "T": "9.0" is not a value of the input'),
        ("T,peak\n2,7\n,7", 'row 3, column "T".*without its setting'),
        ("fuel,peak\noil,7\ncoal,7", 'row 3, column "fuel": "coal"'),
        ("T,peak [mV]\n2,7\n3,7", 'is in "mV", where "V" is expected'),
        ("time,peak\n1,7\n2,7", 'column "time" is no output'),
        ("a,T\n1,2\n2,3", "names no output"),
        ("a,T,fuel,peak\n1,2,oil,7", "nothing to calibrate"),
    ],
)
def test_a_faulty_file_is_refused_by_row_and_column(text, words):
    Path("d.csv").write_text(text)
    with pytest.raises(sg.InputError, match=words):
        observed("d.csv")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"noise": 0}, "above 0"),
        ({"noise": "-2%"}, "above 0"),
        ({"noise": [1, 2]}, "has 2 values"),
        ({"noise": "small"}, "no column"),
        ({"noise": {"feild": 1}}, 'Did you mean "field"'),
        ({"over": ["b"]}, '"b" is no input'),
        ({"over": "T"}, 'the data fix "T"'),
        ({"data": {"y": np.ones(2_000_000)}}, "limit"),
        ({"data": {"peak": np.ones(300), "T": np.linspace(1, 5, 300)}}, "limit of 200"),
        ({"data": [{"peak": 1, "T": 2}, {"peak": 1}]}, 'every experiment must set "T"'),
        ({"data": {"peak": [1, np.inf]}}, 'row 1, column "peak"'),
        ({"data": {}}, "data"),
        ({"data": {"y": []}}, "no values"),
    ],
)
def test_faulty_settings_are_refused(settings, words):
    with pytest.raises(sg.InputError, match=words):
        observed(**{"data": {"y": curve(TIMES), "T": 2}} | settings)


@given(st.lists(st.integers(0, 10**6), min_size=2, max_size=9, unique=True), st.floats(0, 1))
def test_interpolation_is_exact_for_a_line_on_any_grid_and_never_wild(grid, share):
    grid = np.array(grid, dtype=float)
    at = np.array([grid.min() + share * np.ptp(grid)])
    places, weights = stencil(grid, at)
    assert np.sum(weights * (3 + grid[places])) == pytest.approx(3 + at[0])
    assert np.abs(weights).sum() <= 2


def line(slope, offset):
    return xr.DataArray(offset + slope * TIMES, {"time": TIMES})


def test_data_that_do_not_suit_cost_one_run_which_is_kept():
    def build(times):
        goal = sg.Calibrate({"time": times, "y": [1, np.nan, 2]}, noise=0.1)
        inputs = {"slope": (0, 1), "offset": (0, 2)}
        return sg.build(
            line, inputs, goal=goal, budget=6, replicates=1, executor="inline", store="s.zarr"
        )

    with pytest.raises(sg.InputError, match=r'row 2, column "time".*kept in .*s.zarr'):
        build([0, 1, 5])
    first = sg.load("s.zarr").runs
    assert (first.status == "done").sum() == 1
    mended = build([0, 1, 4])
    assert mended.runs.y[0].equals(first.y[0]) and mended.runs.sizes["run"] == 6
    assert sg.load("s.zarr").overview.settings.goal == mended.overview.settings.goal


def test_the_study_file_and_the_command_calibrate_to_a_file():
    def run(line):
        done = CliRunner().invoke(main, line.split())
        assert done.exit_code == 0, done.output
        return done.stdout

    Path("m.py").write_text("def f(slope, load):\n    return {'sag': slope * load}\n")
    Path("d.csv").write_text("load,sag\n1,0.5\n2,1.0\n")
    Path("s.toml").write_text(
        'simulator = "m.py:f"\nbudget = 10\nexecutor = "inline"\n[inputs]\nslope = [0, 2]\n'
        'load = [1, 2]\n[goal]\ncalibrate = "d.csv"\nnoise = 0.1\n'
    )
    assert run("build s.toml").startswith("Answer  slope = 0.5")
    again = "calibrate s.zarr d.csv --noise sag=0.2 --json --samples draws.nc"
    run(again)
    slope = json.loads(run(again))["parameters"]["slope"]
    assert slope["high"] - slope["low"] == pytest.approx(3.29 * 0.2 / 5**0.5, rel=0.1)
    assert xr.open_dataset("draws.nc", group="posterior")["slope"].dims == ("chain", "draw")
    assert sg.load("s.zarr").runs.sizes["run"] == 10
    assert (
        CliRunner().invoke(main, ["calibrate", "s.zarr", "d.csv", "--samples", "d.csv"]).exit_code
        == 2
    )
