"""A command writes over its own earlier output and nothing else, and never leaves half a file."""

import os
import threading
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import surrogate as sg
from surrogate.cli import main
from surrogate.report import page
from surrogate.result.destination import draft_of

RUNS = pd.DataFrame({"a": np.linspace(0, 1, 9), "y": np.linspace(1, 3, 9)})
TABLES = ["out.csv", "out.tsv", "out.xlsx", "out.nc", "out.zarr"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("overwriting") / "s.zarr"
    return sg.fit(RUNS, model=sg.Polynomial(degree=1), store=path, quiet=True).store


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(*words):
    before = everything()
    refusal = run(*words)
    assert refusal.exit_code == 2 and str(words[-1]) in refusal.stderr
    assert everything() == before


@pytest.mark.parametrize(
    "command", [["report", "-o"], ["export", "-o"], ["predict", "a=0", "-o"], ["fit", "--store"]]
)
def test_the_users_files_are_left_as_they_are(store, command):
    RUNS.to_csv("runs.csv")
    RUNS.to_excel("runs.xlsx")
    RUNS.to_xarray().to_netcdf("runs.nc")
    RUNS.to_xarray().to_zarr("runs.zarr", consolidated=False)
    for name in ("beam.py", "beam.toml", "solver.c", "index.html", "notes.txt"):
        Path(name).write_text("mine\n")
    Path("link.csv").symlink_to("runs.csv")
    for name in list(Path().iterdir()):
        assert_refused(command[0], store, *command[1:], name)


def test_predictions_go_neither_over_a_store_nor_into_one(store):
    sg.fit(RUNS, model=sg.Polynomial(degree=1), store="other.zarr", quiet=True)
    for name in ("other.zarr", "other.zarr/y/out.csv"):
        assert_refused("predict", store, "a=0", "-o", name)


@pytest.mark.parametrize("name", TABLES)
def test_predictions_replace_earlier_ones(store, name):
    for a in (0, 1):
        assert run("predict", store, f"a={a}", "-o", name).exit_code == 0
    assert sg.load(store).predict(name) == pytest.approx([3])
    assert list(Path().iterdir()) == [Path(name)]


def test_predictions_that_the_user_added_to_are_theirs(store):
    for name in ("out.csv", "out.xlsx"):
        run("predict", store, "a=0", "-o", name)
    pd.read_csv("out.csv").assign(measured=1.1).to_csv("out.csv", index=False)
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("measured")
    book.save("out.xlsx")
    for name in ("out.csv", "out.xlsx"):
        assert_refused("predict", store, "a=0", "-o", name)


def test_c_and_reports_replace_only_their_own_kind(store, monkeypatch):
    Path("out.c").touch(0o600)
    for name in ("first", "second"):
        assert run("export", store, "--name", name, "-o", "out.c").exit_code == 0
    assert "void second(" in Path("out.c").read_text()
    assert Path("out.c").stat().st_mode & 0o777 == 0o600
    assert run("report", store, "-o", "out.html").exit_code == 0
    assert_refused("report", store, "-o", "out.c")
    assert_refused("export", store, "-o", "out.html")
    monkeypatch.setattr(page, "render", lambda *_: "again")
    run("report", store, "-o", "out.html")
    assert Path("out.html").read_text() == "again"


def test_submit_replaces_only_its_own_script(monkeypatch):
    Path("sbatch").write_text("#!/bin/sh\necho 17\n")
    Path("sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert [run("submit", "oscillator").exit_code for _ in "12"] == [0, 0]
    Path("oscillator.slurm.sh").write_text("#!/bin/sh\nsurrogate build oscillator\n")
    assert_refused("submit", "oscillator")


def test_an_interrupted_write_leaves_the_earlier_file():
    Path("out").write_text("whole")
    with pytest.raises(KeyboardInterrupt), draft_of(Path("out")) as draft:
        draft.write_text("ha")
        raise KeyboardInterrupt
    assert everything() == {Path("out"): b"whole"}


def test_a_pipe_is_written_to_and_not_replaced(store):
    os.mkfifo("pipe")
    writer = threading.Thread(target=run, args=("export", store, "-o", "pipe"), daemon=True)
    writer.start()
    assert "void surrogate(" in Path("pipe").read_text()
    writer.join()
    assert Path("pipe").is_fifo()
