"""Probabilities that are known in closed form, from few runs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import surrogate as sg
from surrogate.report.page import write_report

NORMAL = stats.norm()
PLANE = {"a": NORMAL, "b": NORMAL}


def risk(simulator, event, inputs=PLANE, count_crashes=False, **more):
    settings = {"budget": 60, "executor": "inline", "store": False, "replicates": 1}
    goal = sg.Probability(event, count_crashes)
    settings |= {"model": "gaussian-process", "batch": 2} | more
    return sg.build(simulator, inputs, goal=goal, **settings)


def holds(answer, truth, rel=0.2):
    return (
        answer.value == pytest.approx(truth, rel=rel)
        and answer.low < 1.05 * truth < 1.1 * answer.high
    )


def test_one_in_a_billion_is_found_with_its_drivers_and_a_real_failing_run():
    inputs = {"load": sg.Normal(10, 2), "strength": sg.Normal(25, 1.5), "paint": (0, 1)}
    result = risk(lambda load, strength, paint: strength - load, "y < 0", inputs, tolerance=0.1)
    answer = result.answer
    assert result.stop_reason == "tolerance" and answer.runs < 40 and holds(answer, NORMAL.sf(6))
    assert answer.drivers == pytest.approx({"load": 0.64, "strength": 0.36, "paint": 0}, abs=0.03)
    assert (answer.leanings["load"], answer.leanings["strength"]) == ("high", "low")
    assert result.runs.y[answer.run] < 0 and result.runs["load"][answer.run] == answer.point["load"]
    assert answer.point["load"] == pytest.approx(19.6, abs=1.5)
    assert str(result).startswith("Answer  P(y < 0) = ") and f"run {answer.run}:" in str(answer)


def test_a_yield_over_two_specifications_in_unlike_units_on_dask():
    def amplifier(a, b):
        return {"gain": 20 + a / 10, "hertz": 1e6 * np.exp(b / 20)}

    event = "abs(gain - 20) < 0.33 and hertz > 1e6 * exp(-0.16)"
    result = risk(amplifier, event, tolerance=0.1, executor=None, workers=2, batch=None, store=True)
    lost = 2 * NORMAL.sf(3.3) + NORMAL.sf(3.2)
    assert result.stop_reason == "tolerance"
    assert 1 - sg.load(result.store).answer.value == pytest.approx(lost, rel=0.12)
    assert "What drives it" in write_report(result).read_text()


def test_the_peak_of_a_series_with_correlated_inputs():
    def wave(a, b):
        return (a + b) * np.sin(np.linspace(0, np.pi, 21))

    result = risk(wave, "max(y) > 7", budget=16, correlation={("a", "b"): 0.5})
    assert holds(result.answer, NORMAL.sf(7 / 3**0.5))


def test_four_regions_are_all_found_in_batches():
    answer = risk(lambda a, b: a * b, "abs(y) > 12.5", budget=32, batch=8).answer
    assert holds(answer, 8.0351e-7)


def test_a_region_that_the_first_runs_miss_refutes_the_first_answer():
    def with_a_trap(a, b):
        return 3.5 - a - 9 * max(0, -a - 0.2 * b - 2.9)

    result = risk(with_a_trap, "y < 0", tolerance=0.2, budget=80)
    a, b = np.random.default_rng(0).standard_normal((2, 4_000_000))
    truth = np.mean(3.5 - a - 9 * np.maximum(0, -a - 0.2 * b - 2.9) < 0)
    assert result.answer.value == pytest.approx(truth, rel=0.25)


def test_noise_is_left_out_of_the_event():
    def noisy(a, b, seed):
        return a + b + 0.2 * np.random.default_rng(seed).standard_normal()

    answer = risk(noisy, "y > 3 * sqrt(2)", budget=48, batch=6, replicates="auto").answer
    assert answer.low < NORMAL.sf(3) < answer.high < 4 * answer.low


def test_a_count_that_meets_its_limit_exactly_is_on_the_side_that_the_formula_says():
    def alarms(a):
        return float(np.clip(np.floor(a), 0, 3))

    for event, truth in {"y >= 2": NORMAL.sf(2), "y > 1": NORMAL.sf(2)}.items():
        found = risk(alarms, event, {"a": NORMAL}, budget=24).answer.value
        assert found == pytest.approx(truth, rel=0.4)


def test_an_impossible_event_stops_only_after_the_tails_are_tried():
    result = risk(lambda a, b: a + b, "y > 3", {"a": (0, 1), "b": (0, 1)}, tolerance=0.1, batch=6)
    assert result.stop_reason == "tolerance" and result.runs.y.max() > 1.9
    assert result.answer.high < 1e-10 and result.answer.point is None


def fragile(a, b):
    if b > 2.5:
        raise RuntimeError("diverged")
    return a


def test_a_crash_counts_as_the_event_only_on_request():
    counted = risk(fragile, "y > 3", count_crashes=True, budget=50).answer
    assert counted.value == pytest.approx(NORMAL.sf(3) + NORMAL.sf(2.5), rel=0.25)
    ignored = risk(fragile, "y > 3", budget=20).answer
    assert holds(ignored, NORMAL.sf(3)) and "count_crashes" in str(ignored)


def test_ask_and_tell_never_repeats_a_pending_run_and_reuses_an_earlier_goal():
    def study(event, budget):
        settings = {"model": "gaussian-process", "replicates": 1, "store": "s.zarr"}
        return sg.Study(PLANE, budget=budget, goal=sg.Probability(event), **settings)

    first = study("y > 3", 16)
    while requests := first.ask(2) + first.ask(2):
        for request in requests:
            first.tell(request, request.values["a"] + request.values["b"] / 2)
    assert len(np.unique(first.result().runs.a)) == 16
    assert holds(study("y > 3.5", 16).result().answer, NORMAL.sf(3.5 / 1.25**0.5))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(("y >",), "its end"), ((3,), "must be text"), (("y > 1", "yes"), "true or false")],
)
def test_a_faulty_goal_is_refused_when_it_is_made(arguments, words):
    with pytest.raises(sg.InputError, match=words):
        sg.Probability(*arguments)


def test_a_killed_build_resumes_and_repeats_only_the_run_that_was_cut_short():
    script = (
        "import os, surrogate as sg\n"
        "def y(a, b):\n"
        "    open('calls', 'a').write('.')\n"
        "    if os.path.getsize('calls') == 11: os._exit(9)\n"
        "    return a + b\n"
        "sg.build(y, dict(a=sg.Normal(0, 1), b=sg.Normal(0, 1)), goal=sg.Probability('y > 5'),\n"
        "    budget=16, model='gaussian-process', executor='inline', store='s.zarr',\n"
        "    same_simulator=True)"
    )
    Path("build.py").write_text(script)
    assert [subprocess.run([sys.executable, "build.py"]).returncode for _ in range(2)] == [9, 0]
    assert Path("calls").stat().st_size == 17
    assert holds(sg.load("s.zarr").answer, NORMAL.sf(5 / 2**0.5))
