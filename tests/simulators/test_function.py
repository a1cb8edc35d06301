"""Python functions, what they may return, and the built-in models."""

import errno
import functools
import importlib
import sys
import threading
from collections import namedtuple
from decimal import Decimal

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.runs import Request
from surrogate.simulators.base import attempt, outcome_of
from surrogate.simulators.catalogue import as_simulator
from surrogate.simulators.function import Function
from surrogate.simulators.oscillator import noisy_peak_displacement, peak_displacement
from surrogate.simulators.surface_reaction import coverage

INPUTS = Inputs.of({"length": (1, 2), "load": (0, 9)})
REQUEST = Request(0, np.array([2.0, 3.0]), {"length": 2.0, "load": 3.0}, 11)


def outcome(returned):
    return outcome_of(0, REQUEST.point, returned, 0.0, 0.0)


@pytest.mark.parametrize(
    ("returned", "outputs"),
    [
        (1.5, {"y": 1.5}),
        (True, {"y": 1}),
        (np.float32(2), {"y": 2}),
        (Decimal("0.5"), {"y": 0.5}),
        ((1, 2), {"y": [1, 2]}),
        ({"a": 1, "b": {"c": [[1, 2]]}}, {"a": 1, "b.c": [[1, 2]]}),
        (namedtuple("Pair", "a b")(1, 2), {"a": 1, "b": 2}),
        (pd.Series({"a": 1, "b": 2}), {"a": 1, "b": 2}),
        (pd.DataFrame({"a": [1, 2]}), {"a": [1, 2]}),
        (xr.Dataset({"a": 1, "b": ("t", [1, 2])}), {"a": 1, "b": [1, 2]}),
    ],
)
def test_returned_values_become_named_arrays(returned, outputs):
    assert {name: array.tolist() for name, array in outcome(returned).outputs.items()} == outputs


@pytest.mark.parametrize(
    "series",
    [
        pd.Series([5, 6], pd.Index([0.5, 60], name="time")),
        pd.DataFrame({"y": [5, 6]}, pd.to_timedelta(["500ms", "1min"]).rename("time")),
        xr.DataArray([5, 6], {"time": [0.5, 60]}),
    ],
)
def test_coordinates_are_kept(series):
    (axis,) = outcome(series).axes["y"]
    assert (axis.name, axis.values.tolist()) == ("time", [0.5, 60])


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (float("nan"), 'output "y" is NaN'),
        ({"a": 1, "b": [1, np.inf, 3]}, 'output "b" is infinite in 1 of its 3'),
        (None, "returned None"),
        ({"a": None}, '"a" is None'),
        ([1, None], "holds None"),
        (1 + 0j, "complex"),
        ("1.5", "'1.5', not a number"),
        ([1, [2, 3]], "unequal length"),
        ([], "empty"),
        ({}, "no outputs"),
        ({1: 2}, "name must be text"),
        (np.ma.masked_less([1.0, 2.0], 2), "masked"),
        ({1, 2}, "not a number"),
    ],
)
def test_what_is_not_finite_numbers_fails_the_run(returned, cause):
    assert cause in outcome(returned).cause
    assert not outcome(returned).outputs


def test_an_output_is_a_copy_of_the_simulators_buffer():
    buffer = np.ones(2)
    first = outcome(buffer)
    buffer[:] = 0
    assert first.outputs["y"].tolist() == [1, 1]


def test_a_cause_names_the_users_line_and_not_the_librarys(tmp_path):
    text = "import numpy as np\n\ndef f(length, load):\n    return np.linalg.inv([[0.0]])\n"
    (tmp_path / "beam.py").write_text(text)
    cause = attempt(Function.from_reference("beam.py:f", tmp_path), REQUEST).cause
    assert cause.splitlines()[0] == "LinAlgError: Singular matrix (beam.py, line 4)"


def raising(error):
    def simulator(length, load):
        raise error

    return Function(simulator)


def test_an_exit_fails_the_run_but_an_interruption_or_a_full_disk_does_not():
    assert "sys.exit(0)" in attempt(raising(SystemExit(0)), REQUEST).cause
    assert attempt(raising(OSError(errno.ENOENT, "gone")), REQUEST).cause
    for error in (KeyboardInterrupt(), OSError(errno.ENOSPC, "full")):
        with pytest.raises(type(error)):
            attempt(raising(error), REQUEST)


class Power:
    def __call__(self, load, length):
        return length**load

    def method(self, length, load, unused=None):
        return length**load


@pytest.mark.parametrize(
    "function",
    [
        lambda load, length: length**load,
        lambda length, /, *, load: length**load,
        lambda **given: given["length"] ** given["load"],
        functools.partial(lambda gain, length, load: gain * length**load, 1),
        functools.lru_cache(lambda length, load: length**load),
        Power(),
        Power().method,
    ],
)
def test_any_callable_gets_its_inputs_by_name(function):
    assert attempt(as_simulator(function).prepare(INPUTS, None), REQUEST).outputs == {"y": 8}


def test_a_seed_that_the_user_fixed_with_partial_stays_fixed():
    simulator = Function(functools.partial(lambda length, load, seed: seed, seed=4))
    assert attempt(simulator.prepare(INPUTS, None), REQUEST).outputs == {"y": 4}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda lenght, load: 0, 'no parameter for the input "length". Did you mean "lenght"'),
        (lambda length, load, width: 0, 'needs "width"'),
        (lambda x: 0, r"as to def f\(length, load\)"),
        (lambda length, load: (yield), "no yield"),
        ("oscilator", 'Did you mean "oscillator"'),
        (3, "must be a function"),
    ],
)
def test_what_cannot_be_called_with_the_inputs_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        as_simulator(function).prepare(INPUTS, None)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("beam.py", "must name a file or module and a function"),
        ("baem.py:f", 'Did you mean "beam.py"'),
        ("beam.py:deflexion", 'Did you mean "deflection"'),
        ("beam.py:SIZE", "not a function"),
        ("broken.py:f", r"ZeroDivisionError.*\(broken.py, line 2\)"),
        ("no_such_package.module:f", "No module named"),
    ],
)
def test_a_bad_reference_is_named(tmp_path, reference, message):
    (tmp_path / "beam.py").write_text("SIZE = 1\ndef deflection(length, load): return 0\n")
    (tmp_path / "broken.py").write_text("\n1 / 0\n")
    with pytest.raises(InputError, match=message):
        Function.from_reference(reference, tmp_path)


def test_an_edit_during_a_build_reaches_no_worker(tmp_path):
    text = "import threading\nLOCK = threading.Lock()\ndef f(length, load):\n    return 1\n"
    (tmp_path / "beam.py").write_text(text)
    packed = cloudpickle.dumps(Function.from_reference("beam.py:f", tmp_path))
    (tmp_path / "beam.py").write_text(text.replace("return 1", "return 2"))
    assert attempt(cloudpickle.loads(packed), REQUEST).outputs == {"y": 1}


def test_a_worker_runs_a_module_as_it_is_in_this_process(tmp_path, monkeypatch):
    (tmp_path / "tuned.py").write_text("GAIN = 1\ndef f(length, load):\n    return GAIN\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("tuned")
    module.GAIN = 5
    packed = cloudpickle.dumps(Function(module.f))
    del sys.modules["tuned"]
    assert attempt(cloudpickle.loads(packed), REQUEST).outputs == {"y": 5}


def test_what_cannot_reach_a_worker_is_refused_with_the_way_out():
    lock = threading.Lock()
    with pytest.raises(InputError, match="inline"):
        cloudpickle.dumps(Function(lambda length, load: lock.locked()))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(k=st.floats(1, 3), omega=st.floats(0, 2), force=st.floats(0, 2))
def test_the_oscillator_matches_its_closed_form(k, omega, force):
    steady = force / (k - omega**2 + 0.5j * omega)
    root = -0.25 + 1j * np.sqrt(k - 0.0625)
    start = 0.5 - steady.real
    free = start + 1j * (start * root.real - omega * steady.imag) / root.imag
    time = np.linspace(0, 20, 200_001)
    motion = (steady * np.exp(1j * omega * time) + free * np.exp(root * time)).real
    assert peak_displacement(k, omega, force) == pytest.approx(np.abs(motion).max(), abs=3e-8)


@pytest.mark.parametrize(("x", "y"), [(-8, 0), (-10, 10), (-7, -20)])
def test_the_surface_reaction_takes_four_units_of_time_to_reach_its_output(x, y):
    alpha, gamma = 0.1 + np.exp(0.05 * x), 0.001 + 0.01 * np.exp(0.05 * y)

    def slowness(rho):
        return 1 / (alpha * (1 - rho) - gamma * rho - 10 * (1 - rho) ** 2 * rho)

    assert quad(slowness, 0.9, coverage(x, y)["coverage"])[0] == pytest.approx(4, abs=1e-5)


def test_the_noisy_oscillator_has_its_stated_noise():
    noise = [noisy_peak_displacement(2, 1, seed) for seed in range(200)] - np.array(
        peak_displacement(2, 1)
    )
    assert abs(noise.mean()) < 0.005 and noise.std() == pytest.approx(0.02, rel=0.2)
