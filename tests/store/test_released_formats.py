"""Stores that released versions wrote must open whole. Never make their archives again."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import surrogate as sg

ARCHIVE = Path(__file__).with_name("format-1.tar.xz")
STORES = ["auto", "journal", "monomial", "polynomial", "process", "ridge", "spline"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.filterwarnings("ignore::surrogate.ExtrapolationWarning")
@pytest.mark.parametrize("name", STORES)
def test_a_store_of_format_1_has_its_runs_and_predicts_as_it_did(released, name):
    expected = json.loads((released / "expected.json").read_text())[f"{name}.zarr"]
    result = sg.load(released / f"{name}.zarr")
    assert result.runs.status.values.tolist() == expected["status"]
    assert result.error == pytest.approx(expected["error"])
    for output, values in expected["predictions"].items():
        assert float(result.runs[output].sum()) == pytest.approx(expected["sums"][output])
        low, high = result.interval(expected["points"], output=output)
        np.testing.assert_allclose((low + high) / 2, values, rtol=1e-5, atol=1e-6)


def test_a_store_of_format_1_can_be_extended(released):
    shutil.copytree(released / "journal.zarr", "s.zarr")
    settings = {"model": "polynomial", "design": "bernoulli", "executor": "inline"}
    result = sg.build(lambda a: a**2, {"a": (0, 1)}, budget=20, store="s.zarr", **settings)
    assert result.surrogate.runs > 12
    assert result.predict([0.5]) == pytest.approx([0.25])


@pytest.mark.parametrize("array", ["seed", "run_weight", "run_seconds", "status", "a", "y"])
def test_a_lost_chunk_is_noticed_in_a_store_that_lists_no_files(released, array):
    shutil.copytree(released / "polynomial.zarr", "s.zarr")
    Path("s.zarr", array, "c.0").unlink()
    with pytest.raises(sg.InputError, match="damaged"):
        sg.load("s.zarr")
