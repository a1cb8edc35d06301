from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

import surrogate as sg
from benchmarks.problems import PROBLEMS, relative_error
from surrogate.contracts.design import StudyState
from surrogate.contracts.model import FitContext, Observations
from surrogate.goals.accuracy import Accuracy
from surrogate.inputs import Inputs
from surrogate.runs import Runs, Status

SQUARE = {"a": (0, 1), "b": (0, 1)}


def build(simulator, inputs, budget, **options):
    quiet = {"executor": "inline", "store": False, "progress": False, "seed": 0, "batch": 8}
    return sg.build(simulator, inputs=inputs, budget=budget, **quiet | options)


def test_defaults_beat_the_best_peer_at_twice_the_runs():
    problem = PROBLEMS["Borehole"]
    points, truth = problem.test_set()
    results = [build(problem.simulator, problem.inputs, 64, seed=seed) for seed in range(3)]
    errors = np.array([relative_error(result.predict(points), truth) for result in results])
    assert errors.max() < 0.0026  # docs/benchmarks/fewest-runs.md
    # About one claim in five is off by more than a factor of 2.
    assert 0.4 < np.median([result.error for result in results] / errors) < 2.5


def test_runs_crowd_at_a_front():
    runs = build(lambda a, b: np.tanh(40 * (a - b)) + a * b, SQUARE, 56).runs
    assert np.mean(np.abs(runs.a - runs.b)[24:] < 0.1) > 0.35  # 0.19 by chance


def test_a_peak_that_the_model_foresees_is_run_once():
    inputs, model = Inputs.of(SQUARE), sg.GaussianProcess()
    x = inputs.sobol(64, seed=0)
    x = x[np.hypot(*(x.T - 0.5)) > 0.3]
    y = -np.sum((x - 0.5) ** 2, axis=1) + 1e-3 * np.abs(x[:, 0] - 0.1)  # so no model is exact
    fitted = model.fit(Observations.of(inputs, x, y), FitContext())
    (first,) = proposed(fitted, x, y, x[:0], 1)
    assert np.hypot(*(first - 0.5)) < 0.05
    assert np.hypot(*(proposed(fitted, x, y, first[None], 1)[0] - 0.5)) > 0.05


def proposed(fitted, x, y, pending, count, seed=0):
    points = np.vstack([x, pending])
    zeros, values = np.zeros(len(points), int), np.append(y, [np.nan] * len(pending))
    status = np.where(np.isnan(values), Status.PENDING, Status.DONE)
    runs = Runs(points, zeros, zeros, zeros, status, zeros, zeros, {}, {}, {})
    model = sg.GaussianProcess()
    known = (Inputs.of(SQUARE), runs, values, model, fitted, None, 99, None, None, 0)
    state = StudyState(*known, most_valuable=partial(Accuracy().most_valuable, None))
    return sg.Adaptive().propose(state, count, np.random.default_rng(seed)).points


def test_pending_points_keep_new_ones_away():
    inputs, model = Inputs.of(SQUARE), sg.GaussianProcess()
    x = inputs.sobol(20, seed=0)
    y = np.abs(np.sin(5 * x[:, 0]) - x[:, 1])
    fitted = model.fit(Observations.of(inputs, x, y), FitContext())
    first = proposed(fitted, x, y, x[:0], 6)
    blind, aware = (
        np.median(cdist(proposed(fitted, x, y, p, 6, seed=1), first).min(axis=1))
        for p in (x[:0], first)
    )
    assert aware > 2 * blind


def test_a_finite_space_is_run_once_and_the_build_ends():
    inputs = {"a": sg.Choice([1, 2, 3, 4]), "b": sg.Choice([0, 1, 5, 7, 8])}
    runs = build(lambda a, b: np.sin(a * b), inputs, 60, model=sg.GaussianProcess()).runs
    assert len(set(zip(runs.a.values, runs.b.values, strict=True))) == 20
    assert runs.sizes["run"] == 21  # one repeat shows that there is no noise


def test_a_noisy_simulator_gets_replicates_and_a_true_error():
    def noisy(a, b, seed):
        return np.sin(3 * a) + b + 0.1 * np.random.default_rng(seed).normal()

    points, errors = np.random.default_rng(0).random((1000, 2)), []
    for seed in range(4):  # one draw of the noise moves the true error threefold
        result = build(noisy, SQUARE, 80, model=sg.GaussianProcess(), seed=seed)
        error = relative_error(result.predict(points), np.sin(3 * points[:, 0]) + points[:, 1])
        errors.append((error, result.error))
        assert len(set(zip(result.runs.a.values, result.runs.b.values, strict=True))) <= 76
    true, stated = np.sqrt(np.mean(np.square(errors), axis=0))
    assert true < 0.12
    assert 0.6 < stated / true < 1.7


def test_noise_does_not_keep_the_runs_at_the_corners_of_a_trend():
    def noisy(a, b, seed):
        return a + b + 0.1 * np.random.default_rng(seed).normal()

    runs = build(noisy, SQUARE, 96, batch=4).runs
    inside = (np.abs(runs.a - 0.5) < 0.4) & (np.abs(runs.b - 0.5) < 0.4)
    assert np.sum(inside[16:]) >= 10  # 13 of 20 even points


def test_a_model_that_seems_exact_leaves_no_room_for_a_bump():
    runs = build(lambda a, b: a + b, SQUARE, 96).runs
    places = np.random.default_rng(0).uniform(0.1, 0.9, (2000, 2))
    assert cdist(places, np.column_stack([runs.a, runs.b])).min(axis=1).max() < 0.125


def test_it_guides_a_model_of_another_kind():
    result = build(lambda a, b: a * b**2, SQUARE, 32, model=sg.Polynomial(3), design="adaptive")
    np.testing.assert_allclose(result.predict([[0.5, 0.4]]), 0.08)


def test_a_peak_at_which_the_run_failed_is_not_tried_again():
    def fails_at_the_top(a, b):
        return np.nan if a == b == 7 else np.exp(0.5 * a + 0.4 * b)

    inputs = dict.fromkeys("ab", sg.Choice(list(range(8))))
    runs = build(fails_at_the_top, inputs, 36, model=sg.GaussianProcess(), batch=4).runs
    assert np.sum(runs.status == "failed") == 1
