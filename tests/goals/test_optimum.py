"""Best designs against closed forms, and what the goal promises whatever the simulator does."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import surrogate as sg
from surrogate.cli import main
from surrogate.report.page import write_report

SQUARE = {"a": (0, 1), "b": (0, 1)}
ON_THE_DISC = sg.Minimize("cost", subject_to=["reach <= 0.25"])
LEAST_ON_THE_DISC = 2.8 - 0.5 * 5**0.5  # a plane falls by its slope times the radius


def disc(a, b):
    return {"cost": 1 + a + 2 * b, "reach": (a - 0.6) ** 2 + (b - 0.6) ** 2}


def build(simulator, goal, inputs=SQUARE, **settings):
    defaults = {"executor": "inline", "store": False, "progress": False, "budget": 40}
    return sg.build(simulator, inputs, goal=goal, **defaults | settings)


def test_the_answer_is_a_real_run_on_the_constraint_that_binds():
    result = build(disc, ON_THE_DISC, tolerance=1e-3)
    answer, run = result.answer, result.runs.isel(run=result.answer.run)
    assert result.stop_reason == "tolerance" and result.runs.sizes["run"] < 25
    assert answer.low <= LEAST_ON_THE_DISC <= answer.value < LEAST_ON_THE_DISC * 1.001
    assert (run.a, run.b, run.cost) == (*answer.point.values(), answer.value)
    assert run.reach <= 0.25


def test_it_leaves_the_broad_valley_that_it_starts_in_for_a_deeper_one():
    def valleys(a, b):
        deep = 1.5 * np.exp(-((a - 0.1) ** 2 + (b - 0.9) ** 2) / 0.03)
        return np.exp(-((a - 0.6) ** 2 + (b - 0.4) ** 2) / 0.05) + deep

    answer = build(valleys, sg.Maximize("y"), budget=80, tolerance=0.01).answer
    assert 1.49 < answer.value == answer.low <= answer.high


def test_whole_numbers_and_labels_are_chosen_with_the_rest():
    def cost(a, n, kind):
        return 1 + (a - 0.3 * n) ** 2 + (n - 3.4) ** 2 + {"x": 1, "y": 0, "z": 0.3}[kind]

    inputs = {"a": (0, 2), "n": sg.Choice(range(10)), "kind": ["x", "y", "z"]}
    answer = build(cost, sg.Minimize("y", "kind != 'y' or n < 3"), inputs, tolerance=1e-3).answer
    assert answer.point == {"a": pytest.approx(0.9, abs=0.02), "n": 3, "kind": "z"}


def test_few_combinations_are_each_run_at_most_once():
    inputs = {"n": sg.Choice([1, 2, 3]), "kind": ["x", "y"]}
    result = build(
        lambda n, kind: (n - 2) ** 2 + (kind == "x"), sg.Minimize("y"), inputs, replicates=1
    )
    assert result.runs.sizes["run"] == 6 and result.answer.point == {"n": 2, "kind": "y"}


def test_an_equality_is_met():
    answer = build(disc, sg.Maximize("cost", "reach == 0.09"), budget=16).answer
    assert disc(**answer.point)["reach"] == pytest.approx(0.09, rel=1e-5)
    assert answer.value == pytest.approx(2.8 + 0.3 * 5**0.5, rel=1e-4)


def test_the_peak_of_a_series_is_minimised_at_its_kink():
    """The line nearest t² from 0 to 1 is t - 1/8, by Chebyshev's theorem."""
    t = np.linspace(0, 1, 101)
    answer = build(lambda a, b: t**2 + a - 2 * b * t, sg.Minimize("max(abs(y))"), budget=12).answer
    assert answer.value == pytest.approx(1 / 8, rel=1e-3)


def test_with_nothing_feasible_it_says_so_and_shows_the_nearest():
    result = build(disc, sg.Minimize("cost", ["reach <= -1", "a <= 2"]), budget=16, tolerance=0.1)
    assert result.answer.point is None and result.stop_reason == "budget"
    assert result.answer.nearest == pytest.approx({"a": 0.6, "b": 0.6}, abs=0.05)
    assert [state.met for state in result.answer.constraints] == [False, True]
    assert "No feasible design" in str(result) and "reach <= -1: NOT met" in str(result)
    assert "No feasible design" in write_report(result, "page.html").read_text()


def test_an_optimum_on_the_edge_of_the_crashes_is_reached_from_the_side_that_works():
    def fragile(a, b):
        if a + b > 1.1:
            raise RuntimeError("diverged")
        return 1 + (a - 0.7) ** 2 + (b - 0.6) ** 2

    result = build(fragile, sg.Minimize("y"), budget=24)
    assert result.answer.value == pytest.approx(1.02, rel=0.005)
    assert result.answer.crashes and result.answer.low < result.answer.value


def test_under_noise_the_answer_is_not_the_luckiest_run():
    def noisy(a, b, seed):
        errors = np.random.default_rng(seed).normal(0, 0.03, 2)
        return {"f": 2 + (a - 0.3) ** 2 + (b - 0.6) ** 2 + errors[0], "g": a + b + errors[1]}

    result = build(noisy, sg.Minimize("f", "g <= 0.7"), budget=36)
    a, b = result.answer.point.values()
    assert a + b <= 0.7 and (a - 0.3) ** 2 + (b - 0.6) ** 2 < 0.035
    assert result.runs.f.min() < result.answer.low <= 2.02 <= result.answer.high
    assert result.answer.run is None and result.answer.checks >= 3


def test_several_objectives_give_the_pareto_front():
    def rivals(a, b):
        return {"near": a**2 + (b - 0.3) ** 2, "far": (a - 1) ** 2 + (b - 0.3) ** 2}

    result = build(rivals, sg.Minimize(["near", "far"], "a <= 0.8"), tolerance=0.05, store="s.zarr")
    front = sg.load("s.zarr").answer.front
    assert result.stop_reason == "tolerance"
    assert np.allclose(front.near, result.runs.near[front.index]) and front.a.max() <= 0.8
    assert front.near.is_monotonic_increasing and front.far.is_monotonic_decreasing
    a = np.linspace(0, 0.8, 50)[:, None]
    ahead = np.maximum((front.near.values - a**2) / 0.64, (front.far.values - (a - 1) ** 2) / 0.96)
    assert ahead.min(axis=1).max() < 0.05
    assert "The Pareto front" in write_report(result).read_text()


def test_a_limit_on_a_probability_is_kept_and_runs_at_the_design_check_it():
    def bar(width, depth, load, strength):
        return {"cost": width + 2 * depth, "stress": load / (width * depth)}

    inputs = {"width": (1, 4), "depth": (1, 4)}
    inputs |= {"load": sg.Normal(500, 100), "strength": sg.Normal(200, 10)}
    goal = sg.Minimize("cost", "P(stress > strength) <= 1e-4", over=["width", "depth"])
    result = build(bar, goal, inputs, tolerance=0.01)
    width, depth = result.answer.point.values()
    areas = np.linspace(2, 8, 60001)
    risks = stats.norm.sf((200 * areas - 500) / np.hypot(10 * areas, 100))
    least, risk = np.sqrt(8 * areas[risks <= 1e-4][0]), np.interp(width * depth, areas, risks)
    assert result.stop_reason == "tolerance"
    assert risk <= 1e-4 and result.answer.low <= least <= width + 2 * depth < 1.01 * least
    assert result.answer.constraints[0].value == pytest.approx(risk, rel=0.15)
    assert (result.runs.width[-4:] == width).all() and len(set(result.runs["load"][-4:].values)) > 1


@pytest.mark.parametrize(
    ("objective", "limit", "best"),
    [
        ("y + std(y)", (), 0.75),  # y has the mean (a - 1)² + 1, and the sd a / 2
        ("quantile(y, 0.8413)", (), 0.75),
        ("mean(y)", "std(y) <= 0.2", 0.4),
        ("y", "P(y - (a - 1)^2 > 0.5) >= 0.97725", 0.5),
        ("P(y > 2)", "a >= 0.5", 0.5),
    ],
)
def test_statistics_range_over_the_inputs_that_are_not_chosen(objective, limit, best):
    inputs = {"a": (0, 2), "u": sg.Normal(0, 0.5)}
    goal = sg.Minimize(objective, limit, over="a")
    answer = build(lambda a, u: (a - 1) ** 2 + 1 + a * u, goal, inputs, budget=14).answer
    assert answer.point == {"a": pytest.approx(best, abs=0.02)}


def test_ask_and_tell_in_batches_never_hands_out_a_design_twice():
    study = sg.Study(SQUARE, budget=24, goal=ON_THE_DISC, replicates=1, store=False)
    while requests := study.ask(4) + study.ask(4):
        for request in requests[::-1]:
            study.tell(request, disc(**request.values))
    result = study.result()
    assert len(set(zip(result.runs.a.values, result.runs.b.values, strict=True))) == 24
    assert result.answer.value == pytest.approx(LEAST_ON_THE_DISC, rel=1e-3)


def test_it_starts_from_the_runs_of_an_earlier_goal_on_real_workers():
    first = build(disc, None, budget=12, store="s.zarr")
    result = build(disc, ON_THE_DISC, budget=18, store="s.zarr", executor=None, workers=2)
    assert result.runs.isel(run=slice(12)).equals(first.runs)
    assert result.answer.value == pytest.approx(LEAST_ON_THE_DISC, rel=1e-3)


def test_a_run_made_elsewhere_beyond_the_ranges_is_not_the_answer():
    table = {"a": [-1.0, 0.2, 0.4], "b": [0.5, 0.9, 0.3], "y": [-0.5, 1.1, 0.7]}
    answer = build(lambda a, b: a + b, sg.Minimize("y + 1"), budget=8, start_from=table).answer
    assert (answer.point, answer.at_limits) == ({"a": 0, "b": 0}, ("a", "b"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"objective": "a <= 1"}, "a number is needed"),
        ({"objective": []}, "objective is missing"),
        ({"objective": "3"}, "names no input or output"),
        ({"objective": ["a"] * 9}, "limit of 8"),
        ({"subject_to": ["reach"]}, "a condition is needed"),
        ({"subject_to": [3]}, "must be text"),
        ({"subject_to": "P(reach > 1) <= 0.1"}, "uncertain inputs, and there are none"),
        ({"over": ["aa"]}, 'no input "aa"'),
        ({"over": []}, "over is empty"),
    ],
)
def test_a_faulty_goal_is_refused_before_any_run(settings, words):
    with pytest.raises(sg.InputError, match=words):
        build(disc, sg.Minimize(**{"objective": "cost"} | settings), store="s.zarr")
    assert not Path("s.zarr").exists()


@pytest.mark.skipif(not shutil.which("ccx"), reason="ccx is not installed")
def test_the_calculix_arm_is_as_light_as_beam_theory_allows():
    for path in (Path(__file__).parents[2] / "examples").glob("light-arm.*"):
        shutil.copy(path, ".")
    built = CliRunner().invoke(main, ["build", "light-arm.toml", "--executor", "inline", "--json"])
    answer = json.loads(built.stdout)["answer"]
    x = np.linspace(0, 0.6, 100)
    depth = np.interp(x, [0, 0.3, 0.6], list(answer["point"].values()))
    assert np.max(6 * 5000 * (0.6 - x) / (0.01 * depth**2)) == pytest.approx(200e6, rel=0.05)
    # An arm that is fully stressed has a parabola's outline, and no arm is lighter.
    lightest = 7850 * 0.01 * 0.6 * 2 / 3 * np.sqrt(6 * 5000 * 0.6 / (0.01 * 200e6))
    assert lightest < answer["value"] < 1.06 * lightest
