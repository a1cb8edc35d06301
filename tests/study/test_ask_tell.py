from contextlib import suppress

import numpy as np
import pytest

import surrogate as sg

SQUARE = {"a": (0, 1), "b": (0, 1)}


def measure(a, b):
    return a**2 + b


@pytest.mark.parametrize("design", ["auto", "sobol"])
def test_asking_and_telling_spends_the_budget_and_fits(design):
    study = sg.Study(SQUARE, budget=24, store=False, design=design)
    while runs := study.ask(5):
        assert len(runs) <= 5
        for run in reversed(runs):
            study.tell(run, measure(**run.values))
    result = study.result()
    assert (result.surrogate.runs, result.stop_reason) == (24, "budget")
    assert result.predict([[0.5, 0.5]]) == pytest.approx([0.75], abs=1e-3)


def test_a_study_made_again_knows_what_is_out_and_a_build_can_finish_it():
    settings = {"budget": 12, "store": "lab.zarr", "model": "polynomial"}
    asked = sg.Study(SQUARE, **settings).ask(3)
    later = sg.Study(SQUARE, **settings)
    assert [run.values for run in later.pending()] == [run.values for run in asked]
    later.tell(asked[0].index, measure(**asked[0].values))
    later.tell(asked[2], failure="the sample cracked")
    assert [run.index for run in later.pending()] == [1]
    assert later.ask()[0].index == 3
    result = sg.build(measure, SQUARE, executor="inline", **settings)
    assert result.runs.run_cause[2] == "the sample cracked"
    assert result.surrogate.runs == 11


def test_a_wrong_tell_is_refused_and_the_run_stays_open():
    study = sg.Study(SQUARE, budget=10, store=False)
    first, second = study.ask(2)
    study.tell(first, 1.0)
    with pytest.raises(sg.InputError, match="told already"):
        study.tell(first, 2.0)
    with pytest.raises(sg.InputError, match="not asked for"):
        study.tell(99, 2.0)
    with pytest.raises(sg.InputError, match="shape"):
        study.tell(second, np.ones(3))
    assert [run.index for run in study.pending()] == [second.index]


@pytest.mark.parametrize("change", [{"budget": 8}, {"design": "bernoulli"}, {"tolerance": 0.5}])
def test_a_run_that_was_handed_out_keeps_its_number_whatever_a_build_drops(change):
    settings = {"budget": 40, "store": "lab.zarr", "model": sg.Polynomial(2), "design": "sobol"}
    asked = sg.Study(SQUARE, **settings).ask(30)
    sg.build(measure, SQUARE, executor="inline", **settings | change)
    study = sg.Study(SQUARE, **settings | {"design": "pivotal", "budget": 60})
    study.ask(20)
    for run in asked:
        with suppress(sg.InputError):  # the build has made it
            study.tell(run.index, measure(**run.values))
    runs = study.result().runs.isel(run=slice(30))
    assert runs.a.values.tolist() == [run.values["a"] for run in asked]
    np.testing.assert_array_equal(runs.y, measure(runs.a, runs.b))
