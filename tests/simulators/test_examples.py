"""The examples on real programs, each against its closed form, and builds around programs."""

import json
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

import surrogate as sg
from surrogate.cli import main
from surrogate.config import read_study
from surrogate.inputs import Inputs
from surrogate.runs import Request
from surrogate.simulators.base import attempt
from surrogate.simulators.catalogue import BUILT_IN, as_simulator

EXAMPLES = Path(__file__).parents[2] / "examples"
QUIETLY = {"executor": "inline", "progress": False}
CHEAPLY = {"model": sg.Polynomial(degree=1), "design": "sobol", "replicates": 1, **QUIETLY}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(autouse=True)
def examples(tmp_path):
    shutil.copytree(
        EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("*.zarr", "*.runs")
    )


def built(name, **options):
    assert len((EXAMPLES / f"{name}.toml").read_text().splitlines()) <= 20
    return sg.build(**read_study(f"examples/{name}.toml") | QUIETLY | options)


def true_error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2) / truth.var(axis=0).mean())


@pytest.mark.parametrize(("name", "rank"), [("wall", 1), ("shaft", 2)])
def test_the_ridge_examples_find_their_hidden_directions(name, rank):
    result = built(name, store=False)
    assert (result.model().rank, result.stop_reason) == (rank, "tolerance")


@needs("ngspice")
def test_the_filter_has_the_yield_of_its_transfer_function():
    result = built("filter-yield", budget=20, model="gaussian-process", batch=4)
    r1, r2, c1, c2, top, bottom = result.inputs.sobol(2**19, 0).T
    s, k = 2j * np.pi * np.array([[10], [1e3], [5e3]]), 1 + top / bottom
    denominator = r1 * r2 * c1 * c2 * s**2 + ((r1 + r2) * c2 + (1 - k) * r1 * c1) * s + 1
    gain, edge, stop = 20 * np.log10(np.abs(k / denominator))
    good = (abs(gain - 4) < 0.15) & (abs(gain - edge - 3) < 1) & (gain - stop > 27)
    assert 1 - result.answer.value == pytest.approx(1 - good.mean(), rel=0.15)


@needs("ngspice")
def test_the_ngspice_transient_is_the_step_response_of_an_rlc_circuit():
    def response(points):
        resistance, inductance, capacitance = points.T[:, :, None]
        time, decay = np.linspace(0, 2e-3, 201), resistance / (2 * inductance)
        ringing = np.sqrt(1 / (inductance * capacitance) - decay**2)
        wave = np.cos(ringing * time) + decay / ringing * np.sin(ringing * time)
        return 1 - np.exp(-decay * time) * wave

    result = built("rlc", budget=40, model=sg.Polynomial(degree=3), design="sobol")
    runs = result.runs
    assert runs.time.values == pytest.approx(np.linspace(0, 2e-3, 201))
    points = np.transpose([runs[name] for name in result.inputs.columns])
    assert runs.voltage.values == pytest.approx(response(points), abs=1e-3)
    fresh = result.inputs.sample(300, np.random.default_rng(0))
    assert true_error(result.predict(fresh), response(fresh)) < 0.1


@needs("ccx")
def test_the_calculix_cantilever_bends_as_beam_theory_says():
    result = built("cantilever", budget=12, model="monomial")
    fresh = result.inputs.sample(100, np.random.default_rng(0))
    length, height, load, modulus = fresh.T
    theory = load * length**3 / (3 * modulus * 0.04 * height**3 / 12)
    # CalculiX clamps a solid section, which is a little stiffer than a beam's end.
    assert result.predict(fresh) == pytest.approx(theory, rel=0.015)


@needs("awk")
def test_the_gillespie_counts_are_poisson_about_their_closed_form():
    result = built("birth-death", budget=120, model=sg.Polynomial(degree=2), replicates=2)
    runs = result.runs
    mean = runs.birth / runs.death * (1 - np.exp(-runs.death * runs.time))
    scores = (runs["count"] - mean) / np.sqrt(mean)
    assert abs(scores.mean()) < 0.15 and float(scores.std()) == pytest.approx(1, abs=0.1)
    assert len(np.unique(runs["count"], axis=0)) == 120
    assert result.predict([[60, 1]])[0] == pytest.approx(60 - 60 * np.exp(-runs.time), abs=4)


@needs("ngspice")
def test_ngspice_that_aborts_with_exit_code_0_has_failed_and_its_log_is_named():
    deck = Path("examples/rlc.cir")
    deck.write_text(deck.read_text().replace("R1 ", "V2 source 0 DC 2\nR1 "))
    checked = CliRunner().invoke(main, ["check", "examples/rlc.toml"])
    assert checked.exit_code == 1
    assert "ngspice wrote no transient.txt" in checked.output and "stdout.txt" in checked.output


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_model_and_its_study_file_are_the_same_study(name):
    study = read_study(f"examples/{name}.toml")
    assert Inputs.of(study["inputs"]).variables == BUILT_IN[name].inputs
    assert as_simulator(study["simulator"]).fingerprint() == BUILT_IN[name].simulator.fingerprint()
    assert study["budget"] == BUILT_IN[name].budget


def test_the_noisy_example_differs_by_seed():
    simulator = read_study("examples/noisy-oscillator.toml")["simulator"]
    requests = [Request(0, np.ones(2), {"k": 1, "omega": 1}, seed) for seed in (1, 1, 2)]
    first, again, other = (attempt(simulator, request).outputs for request in requests)
    assert first == again != other


def test_check_shows_the_files_the_outputs_and_the_cost_and_makes_no_store():
    Path("deck").write_text("".join(f"fixed {n}\n" for n in range(100)) + "{{ x | width(6) }}\n")
    Path("s.toml").write_text(
        "budget = 50\n[inputs]\nx = [1, 2]\nspare = [0, 1]\n[simulator]\n"
        'command = "tail -1 deck"\ntemplates = ["deck"]\nresults = "stdout"\nkeep = "failed"\n'
    )
    shown = CliRunner().invoke(main, ["check", "s.toml"]).output
    assert "101     1.5" in shown and "fixed 7" not in shown
    assert "y = 1.5" in shown and "inputs.json: spare" in shown and "50 runs" in shown
    data = json.loads(CliRunner().invoke(main, ["check", "s.toml", "--workers=8", "--json"]).stdout)
    assert data["budget_seconds"] == pytest.approx(7 * data["seconds"])
    assert not Path("s.zarr").exists()


def test_check_runs_a_function_and_survives_its_crash():
    data = json.loads(CliRunner().invoke(main, ["check", "examples/beam.toml", "--json"]).stdout)
    assert data["outputs"]["y"] == pytest.approx(1000 * 1.5**3 / (3 * 210e9 * 0.05**4 / 12))
    Path("examples/beam.py").write_text(
        "import ctypes\ndef deflection(length, load):\n    ctypes.string_at(0)\n"
    )
    crashed = CliRunner().invoke(main, ["check", "examples/beam.toml"])
    assert crashed.exit_code == 1 and "SIGSEGV" in crashed.output


def test_one_more_output_is_read_from_the_kept_folders_with_no_new_run():
    def build(**patterns):
        command = "echo ran >> ../count; echo a = {{ x }}; echo b = {{ 2 * x }}"
        program = sg.Command(command, patterns=patterns)
        return sg.build(program, {"x": (0, 1)}, budget=6, store="s.zarr", **CHEAPLY)

    build(a="a =")
    assert build(a="a =", b="b =").predict([[0.25]], "b") == pytest.approx([0.5])
    assert Path("s.runs/count").read_text().count("ran") == 6


def test_a_hang_and_another_shape_each_fail_one_run_and_no_child_is_left():
    command = """
        case $(basename "$PWD") in
            4) setsid sleep 600 & echo $! > ../pids; sleep 600 & echo $! >> ../pids; wait;;
            5) echo 1;;
        esac
        echo {{ x }}
    """
    program = sg.Command(command, results="stdout", timeout=2)
    result = sg.build(program, {"x": (0, 1)}, budget=10, store="s.zarr", **CHEAPLY)
    assert np.flatnonzero(result.runs.status == "failed").tolist() == [4, 5]
    assert "s.runs/4/stdout.txt" in str(result.runs.run_cause.values[4])
    assert not any(psutil.pid_exists(int(pid)) for pid in Path("s.runs/pids").read_text().split())
