import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from surrogate import Choice, InputError, Uniform
from surrogate.inputs import Inputs
from surrogate.tables.points import points_of, table_typed

PLAIN = Inputs.of({"a": (0, 9), "b": (0, 9)})
MIXED = Inputs.of({"kind": Choice(["steel", "wood"]), "x": Uniform(0, 9, size=2)})


@pytest.mark.parametrize(
    "points",
    [
        np.array([[1, 2], [3, 2]]),
        [(1.0, 2.0), (3.0, 2.0)],
        {"b": [2, 2], "a": [1, 3], "other": "ignored"},
        {"A": np.array([1, 3]), "b": 2},
        [{"a": 1, "b": 2}, {"b": 2, "a": 3}],
        pd.DataFrame({"b": [2, 2], "a": pd.array([1, 3], dtype="Int64")}),
        pd.DataFrame({"b": [2, 2], "a": [1, 3]}).set_index("a"),
        pd.DataFrame([[1, 2], [3, 2]]),
        np.array([(2, 1), (2, 3)], dtype=[("b", float), ("a", float)]),
        xr.Dataset({"a": ("point", [1, 3]), "b": 2}),
        xr.Dataset({"a": [1, 3], "b": [2, 2]}),
        xr.DataArray([[1, 2], [3, 2]]),
    ],
)
def test_every_form_gives_the_same_points(points):
    assert points_of(PLAIN, points).tolist() == [[1, 2], [3, 2]]


@pytest.mark.parametrize(
    "point", [[1, 2], {"b": 2, "a": 1.0}, {"a": [1], "b": [2]}, pd.Series({"b": 2, "a": 1})]
)
def test_one_point_is_one_row(point):
    assert points_of(PLAIN, point).tolist() == [[1, 2]]


def test_a_flat_list_is_many_points_of_a_single_input():
    assert points_of(Inputs.of({"a": (0, 9)}), [1, 2, 3]).tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    "points",
    [
        {"kind": ["wood", "steel"], "x": [[1, 2], [1, 2]]},
        {"kind": ["Wood ", "STEEL"], "x": [1, 2]},
        {"x[1]": 2, "x[0]": [1, 1], "kind": ["wood", "steel"]},
        pd.DataFrame({"kind": pd.Categorical(["wood", "steel"]), "x1": 1, "x2": 2}),
        pd.DataFrame({"kind": ["wood", "steel"], "x": [[1, 2], [1, 2]]}),
        xr.Dataset({"kind": ("p", ["wood", "steel"]), "x": (("i", "p"), [[1, 1], [2, 2]])}),
        [["wood", 1, 2], ["steel", 1, 2]],
        [[1, 1, 2], [0, 1, 2]],
    ],
)
def test_labels_become_positions_and_arrays_fill_their_columns(points):
    assert points_of(MIXED, points).tolist() == [[1, 1, 2], [0, 1, 2]]


@pytest.mark.parametrize(
    ("inputs", "points", "words"),
    [
        (PLAIN, [[1, 2], [3, np.nan]], 'row 1: "b" must be a finite'),
        (PLAIN, np.ma.array([[1, 2]], mask=[[0, 1]]), '"b" must be a finite'),
        (PLAIN, {"a": 1, "b": np.inf}, 'column "b"'),
        (PLAIN, {"a": 1, "b": 10**400}, 'column "b"'),
        (PLAIN, {"a": [1, None], "b": 1}, 'row 1, column "a"'),
        (PLAIN, {"a": [1j], "b": 1}, "not a number"),
        (PLAIN, np.ones((2, 3)), r"\(n, 2\).*\(2, 3\)"),
        (PLAIN, [[1, 2], [3]], "same length"),
        (PLAIN, None, "shape"),
        (PLAIN, {"a": 1}, 'input "b"'),
        (PLAIN, {"a": [1, 2], "b": [1, 2, 3]}, '"a" has 2 and "b" has 3'),
        (MIXED, {"kind": "stele", "x": [1, 2]}, 'Did you mean "steel"'),
        (MIXED, {"kind": "wood", "x[0]": 1, "x[2]": 2}, r"needs x\[0\] to x\[1\]"),
        (MIXED, [[0.5, 1, 2]], '"kind" must be one of'),
        (Inputs.of({"E": (0, 1), "e": (0, 1)}), {"E": 1}, 'input "e"'),
        (Inputs.of({"a": Uniform(0, 1, unit="m")}), {"a (mm)": 1}, 'in "mm", where "m"'),
    ],
)
def test_bad_points_are_refused_by_name(inputs, points, words):
    with pytest.raises(InputError, match=words):
        points_of(inputs, points)


def test_arrays_mappings_and_text_files_need_neither_pandas_nor_xarray():
    code = """
import sys, pathlib
from surrogate.inputs import Inputs
from surrogate.tables.points import points_of
pathlib.Path("p.csv").write_text("a\\n1\\n")
for points in ([1], {"a": [1, 2]}, "p.csv"):
    points_of(Inputs.of({"a": (0, 9)}), points)
sys.exit(len({"pandas", "xarray"} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_several_typed_labels_without_brackets_are_refused_with_the_way_to_write_them():
    inputs = Inputs.of({"metal": ["Pt", "Pd", "Pd,Pt"]})
    with pytest.raises(InputError, match=r"write \[Pt,Pd\]"):
        table_typed(inputs, ["metal=Pt,Pd"])
    assert table_typed(inputs, ["metal=Pd,Pt"]).columns["metal"].texts() == ["Pd,Pt"]
