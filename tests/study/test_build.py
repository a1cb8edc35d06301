import os
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import surrogate as sg

SQUARE = {"a": (0, 1), "b": (0, 1)}
POINTS = np.random.default_rng(0).random((500, 2))


class Counted:
    """A simulator that notes its calls, and may do something else at one of them."""

    def __init__(self, at=None, do=None):
        self.calls, self._events = [], {at: do}

    def function(self):
        calls, events = self.calls, self._events

        def simulator(a, b):
            events.pop(len(calls), lambda: None)()
            calls.append((a, b))
            return np.sin(3 * a) + b**2

        return simulator


def smooth(a, b):
    return np.sin(3 * a) + b**2


def build(simulator=smooth, inputs=SQUARE, **settings):
    defaults = {"budget": 30, "store": "s.zarr", "model": "polynomial", "design": "sobol"}
    return sg.build(
        simulator, inputs, executor="inline", **defaults | {"progress": False} | settings
    )


def files(folder="s.zarr"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_same_call_makes_no_run_and_a_larger_budget_only_the_extra_ones():
    counted = Counted()
    first = build(counted.function())
    assert (len(counted.calls), first.stop_reason) == (30, "budget")
    again = build(counted.function())
    assert len(counted.calls) == 30
    np.testing.assert_array_equal(again.predict(POINTS), first.predict(POINTS))
    longer = build(counted.function(), budget=50)
    assert len(counted.calls) == longer.runs.sizes["run"] == 50
    assert longer.error < first.error
    np.testing.assert_array_equal(sg.load("s.zarr").predict(POINTS), longer.predict(POINTS))
    xr.testing.assert_identical(sg.load("s.zarr").runs, longer.runs)


def test_another_model_or_design_reuses_every_run():
    counted = Counted()
    build(counted.function())
    result = build(counted.function(), budget=40, model="gaussian-process", design="adaptive")
    assert len(counted.calls) == 40
    assert len(set(counted.calls)) == 39  # one was the test for noise
    assert "Gaussian process" in str(result)


@pytest.mark.parametrize("design", ["sobol", "pivotal", "adaptive"])
def test_a_tolerance_stops_the_build_early_and_is_met(design):
    model = "auto" if design == "adaptive" else "polynomial"
    result = build(budget=500, tolerance=0.01, design=design, model=model, store=False)
    truth = smooth(*POINTS.T)
    assert result.stop_reason == "tolerance"
    assert np.std(result.predict(POINTS) - truth) / truth.std() < 0.0125
    assert result.runs.sizes["run"] < 100
    assert (result.runs.status == "done").all()


def test_replicates_are_real_runs_with_their_own_seeds_and_give_the_noise():
    def noisy(a, b, seed):
        return a + b + np.random.default_rng(seed).normal(0, 0.1)

    result = build(noisy, budget=202, replicates=4)
    runs = result.runs
    assert len(set(runs.seed.values)) == len(set(runs.y.values)) == runs.sizes["run"] == 200
    assert len(set(runs.a.values)) == 50
    assert result.noise["y"] == pytest.approx(0.1, rel=0.15)
    np.testing.assert_array_equal(
        build(noisy, budget=202, replicates=4, store=False).runs.y, runs.y
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: np.nan, "NaN"),
        (lambda: [1.0, 2.0], "shape"),
        (lambda: {"other": 1.0}, "earlier runs gave"),
    ],
)
def test_one_failure_in_70_leaves_69_runs_fitted(fault, cause):
    calls = []

    def simulator(a, b):
        calls.append(a)
        return fault() if len(calls) == 20 else smooth(a, b)

    result = build(simulator, budget=70)
    assert (result.runs.status == "done").sum() == result.surrogate.runs == 69
    assert cause in result.runs.run_cause.values[19]
    assert "run 19" in str(result)
    assert result.error < 1e-2
    retried = build(simulator, budget=70, retry_failed=True)
    assert len(calls) == 71
    assert (retried.runs.status == "done").all()


def test_a_broken_simulator_stops_the_build_and_a_mended_one_loses_no_budget():
    with pytest.raises(sg.BuildError, match=r"(?s)first \d+ runs all failed.*ZeroDivisionError"):
        build(lambda a, b: 1 / 0, budget=1000)
    assert (sg.load("s.zarr").runs.status == "failed").sum() <= 16
    assert (build(budget=30).runs.status == "done").sum() == 30


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_leaves_a_usable_result_and_resuming_repeats_nothing(number):
    counted = Counted(at=20, do=lambda: os.kill(os.getpid(), number))
    before = signal.getsignal(number)
    stopped = build(counted.function(), budget=40)
    assert signal.getsignal(number) is before
    assert stopped.stop_reason == sg.load("s.zarr").stop_reason == "interrupted"
    assert (stopped.runs.status == "done").sum() == 20
    assert np.abs(stopped.predict(POINTS) - smooth(*POINTS.T)).mean() < 0.1
    assert build(counted.function(), budget=40).stop_reason == "budget"
    assert len(counted.calls) == 40


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"inputs": {"a": (0, 2), "b": (0, 1)}}, r'"a" was Uniform\(low=0.0, high=1.0\)'),
        ({"correlation": {("a", "b"): 0.5}}, "correlations have changed"),
        ({"simulator": lambda a, b: a * b}, "another simulator.*same-simulator"),
        ({"seed": 5}, "seed 0, not 5"),
    ],
)
def test_another_study_is_refused_and_nothing_is_overwritten(change, words):
    build()
    before = files()
    with pytest.raises(sg.InputError, match=words):
        build(**change)
    assert files() == before


def test_an_edited_simulator_can_be_declared_the_same():
    build()
    result = build(lambda a, b: b**2 + np.sin(3 * a), budget=35, same_simulator=True)
    assert result.surrogate.runs == 35


def test_a_path_that_holds_something_else_is_left_alone():
    Path("thesis").mkdir()
    Path("thesis/chapter.tex").write_text("words")
    xr.Dataset({"t": ("x", [1.0])}).to_zarr("weather.zarr", consolidated=False)
    before = files(".")
    for path in ("thesis", "thesis/chapter.tex", "weather.zarr"):
        with pytest.raises(sg.InputError, match="not a store"):
            build(store=path)
    assert files(".") == before


def test_by_default_runs_are_kept_and_the_place_is_named(capsys):
    result = sg.build(smooth, SQUARE, budget=10, executor="inline", model="polynomial")
    assert result.store.parent == Path("surrogate-runs").absolute()
    assert result.store.name in capsys.readouterr().err
    assert sg.load(result.store).error == result.error


def test_store_false_writes_nothing():
    build(store=False)
    assert not files(".")


def test_old_runs_are_told_apart_from_those_of_the_budget(capsys):
    table = {"a": POINTS[:25, 0], "b": POINTS[:25, 1], "y": [np.nan, *smooth(*POINTS[1:25].T)]}
    result = build(budget=10, start_from=table, progress=True)
    said = capsys.readouterr().err
    assert "Resuming" not in said
    assert "10/10 runs, 0 failed" in said
    assert "34 done, 1 failed, 25 of them made elsewhere and the rest of a budget" in str(result)


def test_a_failure_that_names_a_file_in_another_encoding_is_kept():
    def simulator(a, b):
        if a > 0.8:
            raise OSError(os.fsdecode(b"caf\xe9.dat"))
        return a + b

    build(simulator)
    assert "caf\\udce9.dat" in str(sg.load("s.zarr"))


def test_a_table_of_old_runs_costs_no_budget_and_is_taken_once():
    table = {"a": POINTS[:25, 0], "b": POINTS[:25, 1], "y": smooth(*POINTS[:25].T)}
    counted = Counted()
    for _ in range(2):
        result = build(counted.function(), budget=10, start_from=table)
    assert (len(counted.calls), result.surrogate.runs) == (10, 35)


def test_an_input_may_be_called_y():
    result = build(lambda x, y: x + 2 * y, {"x": (0, 1), "y": (0, 1)})
    assert result.predict({"x": 0.5, "y": 0.25}, output="y") == pytest.approx([1])
    runs = sg.load("s.zarr").runs
    np.testing.assert_array_equal(runs.y_output, runs.x + 2 * runs.y)


def test_a_prediction_outside_the_range_is_flagged():
    result = build(store=False)
    with pytest.warns(sg.ExtrapolationWarning, match="b = 1.5 is not within"):
        result.predict([[0.5, 0.5], [0.5, 1.5]])
    assert result.outside([[0, 1], [0.5, 1.5]]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"budget": None}, "budget is missing"),
        ({"budget": 2.5}, "whole number"),
        ({"budget": 10**9}, "above the limit"),
        ({"tolerance": 5}, "between 0 and 1"),
        ({"model": "polynomal"}, 'Did you mean "polynomial"'),
        ({"model": {"name": "polynomial", "degre": 3}}, 'Did you mean "degree"'),
        ({"replicates": 20}, "too small"),
        ({"inputs": {"a": (0, 1), "status": (0, 1)}}, "needs that name"),
    ],
)
def test_bad_settings_are_refused_before_any_run_or_file(settings, words):
    counted = Counted()
    with pytest.raises(sg.InputError, match=words):
        build(counted.function(), **settings)
    assert not counted.calls
    assert not files(".")


def test_a_first_run_that_was_cut_short_fails_and_the_others_do_not():
    calls = []

    def simulator(a, b):
        calls.append(a)
        return np.array([a, b, a + b])[: 2 if len(calls) == 1 else 3]

    build(simulator)
    runs = sg.load("s.zarr").runs
    assert runs.status.values.tolist() == ["failed"] + ["done"] * 29
    np.testing.assert_array_equal(xr.open_zarr("s.zarr").y[1:, 2], (runs.a + runs.b)[1:])


def test_outputs_of_another_length_in_every_run_stop_the_build():
    with pytest.raises(sg.BuildError, match=r"(?s)differs from run to run.*has shape"):
        build(lambda a, b: np.ones(2 + int(1000 * a)), budget=1000)
    assert (sg.load("s.zarr").runs.status == "failed").sum() < 100


def test_a_bare_value_continues_the_one_output_of_a_table():
    table = {"a": POINTS[:25, 0], "b": POINTS[:25, 1], "stress": smooth(*POINTS[:25].T)}
    result = build(budget=10, start_from=table)
    assert (list(result.errors), result.surrogate.runs) == (["stress"], 35)
    with pytest.raises(sg.BuildError, match="differ from the table's"):
        build(lambda a, b: {"strain": a}, start_from=table, store=False)


def test_quick_runs_on_workers_do_not_outrun_the_tolerance():
    settings = {"model": "polynomial", "design": "sobol", "store": False, "workers": 2}
    result = sg.build(lambda a, b: a * b, SQUARE, budget=2000, tolerance=0.01, **settings)
    assert result.stop_reason == "tolerance"
    assert result.surrogate.runs < 60
