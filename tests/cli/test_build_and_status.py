import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import surrogate as sg
from surrogate.cli import main

QUICK = ["build", "oscillator", "--executor", "inline", "--budget", "20", "--model", "polynomial"]


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_the_main_job_shows_progress_and_prints_an_error():
    command = [sys.executable, "-m", "surrogate", "build", "oscillator", "--budget", "40"]
    build = subprocess.run(command, capture_output=True, text=True, check=True)
    result = sg.load("oscillator.zarr")
    assert "40/40 runs, 0 failed" in build.stderr
    assert "\x1b" not in build.stderr
    assert f"{result.error:.2g}" in build.stdout
    assert 0.01 < result.error < 0.6


def test_ctrl_c_in_a_terminal_stops_cleanly_with_a_usable_result():
    terminal, its_end = pty.openpty()
    command = [sys.executable, "-m", "surrogate", "build", "oscillator", "--budget", "5000"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        command, stderr=its_end, stdout=subprocess.PIPE, start_new_session=True, env=environment
    ) as build:
        os.close(its_end)
        screen = b""
        while b"error 0." not in screen:
            screen += os.read(terminal, 4096)
        os.killpg(build.pid, signal.SIGINT)
        with pytest.raises(OSError, match="Input/output"):  # how a terminal says that it is closed
            while True:
                screen += os.read(terminal, 4096)
        summary = build.stdout.read().decode()
    os.close(terminal)
    assert build.returncode == 1
    assert "━".encode() in screen
    assert b"Traceback" not in screen
    assert "interrupted" in summary
    result = sg.load("oscillator.zarr")
    assert not (result.runs.status == "failed").any()
    assert 0.4 < result.predict([[2, 0.5]])[0] < 0.9


def test_json_and_exit_codes():
    missed = run(*QUICK, "--tolerance", "1e-4", "--json")
    built = json.loads(missed.stdout)
    assert (missed.exit_code, built["done"], built["stop_reason"]) == (3, 20, "budget")
    assert json.loads(run("status", "oscillator.zarr", "--json").stdout)["error"] == built["error"]
    assert run(*QUICK).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["build", "oscilator"], "oscillator"),
        ([*QUICK, "--design", "pivotol"], '"pivotal"'),
        ([*QUICK, "--replicates", "some"], "replicates"),
        (["status", "nowhere.zarr"], "no store at nowhere.zarr"),
        (["status", "."], "not a store"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(arguments, words):
    refusal = run(*arguments)
    assert refusal.exit_code == 2
    assert words in refusal.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["export", "report"])
def test_no_command_writes_over_part_of_the_store_that_it_reads(command):
    run(*QUICK)
    assert run(command, "oscillator.zarr", "-o", "oscillator.zarr/zarr.json").exit_code == 2
    assert sg.load("oscillator.zarr").overview.tally.done == 20


def imported_by(code):
    program = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_help_imports_nothing_heavy():
    assert "numpy" not in imported_by("from surrogate.cli import main; main(['--help'])")


def test_reading_a_store_imports_no_cluster_and_no_solver():
    run(*QUICK[:-2])
    heavy = {"distributed", "dask", "cvxpy", "sklearn", "scipy.optimize", "matplotlib", "xarray"}
    for code in (
        "import surrogate; surrogate.load('oscillator.zarr').predict([[2, 1]])",
        "from surrogate.cli import main; main(['status', 'oscillator.zarr'])",
        "from surrogate.cli import main; main(['predict', 'oscillator.zarr', 'k=2', 'omega=1'])",
    ):
        assert not heavy & imported_by(code)


def test_a_study_file_in_place_of_its_store_points_to_the_store():
    run(*QUICK)
    Path("oscillator.toml").write_text("budget = 20")
    refusal = run("status", "oscillator.toml")
    assert refusal.exit_code == 2
    assert "Did you mean oscillator.zarr?" in refusal.stderr


def test_an_empty_file_is_refused_with_no_word_of_decoding(caplog):
    Path("empty.toml").touch()
    assert "is empty" in run("build", "empty.toml").stderr
    assert not caplog.records


def test_a_build_resumes_although_the_documents_group_is_half_written():
    run(*QUICK)
    Path("oscillator.zarr/documents/zarr.json").write_text('{"zarr_fo')
    assert run(*QUICK, "--budget", "24").exit_code == 0
    assert sg.load("oscillator.zarr").overview.tally.done == 24


def test_status_counts_failures_by_their_exit_code():
    study = sg.Study({"a": (0, 1)}, budget=8, model="polynomial", store="s.zarr")
    for asked, code in zip(study.ask(3), [1, 7, 1], strict=True):
        study.tell(asked, failure=f"solver exited with code {code}. See s.runs/{asked.index}/.")
    failures = json.loads(run("status", "s.zarr", "--json").stdout)["failures"]
    assert [(kind["run"], kind["count"]) for kind in failures] == [(0, 2), (1, 1)]
