import numpy as np
import pytest

import surrogate as sg
from benchmarks.problems import PROBLEMS
from surrogate.contracts.model import FitContext, Observations
from surrogate.errors import TooFewRunsError
from surrogate.inputs import Inputs
from surrogate.methods.gp import inducing_points


def cube(d):
    return Inputs.of({"x": sg.Uniform(0, 1, size=d)})


def judged(function, inputs, x, noise=0.0, search=True):
    """The fit, and its true relative error."""
    y = function(x) + noise * np.random.default_rng(0).normal(size=len(x))
    fit = sg.GaussianProcess(search).fit(Observations.of(inputs, x, y), FitContext())
    fresh = inputs.sobol(2048, seed=9)
    miss = fit.predict(fresh) - function(fresh)
    return fit, np.sqrt(np.mean(miss**2)) / function(fresh).std()


STRUCTURES = {
    "power law": (lambda x: (1 + x[:, 0]) ** 3 / (0.3 + x[:, 1]) * np.sqrt(1 + x[:, 2]), 3),
    "additive": (lambda x: np.sin(5 * x[:, 0]) + np.cos(6 * x[:, 1]) + np.exp(2 * x[:, 2]), 3),
    "front": (lambda x: np.tanh(15 * (x[:, 0] + 0.7 * x[:, 1] - 0.8)), 2),
    "floor": (lambda x: np.maximum(0, np.sin(2 * x[:, 0] * x[:, 1]) - 0.3), 2),
}


@pytest.mark.parametrize("name", STRUCTURES)
def test_the_search_finds_structure_that_a_plain_kernel_misses(name):
    function, d = STRUCTURES[name]
    x = cube(d).sobol(50, seed=0)
    assert judged(function, cube(d), x)[1] < judged(function, cube(d), x, search=False)[1] / 3


def test_the_plain_process_goes_on_tuning_as_its_sample_doubles():
    friedman = PROBLEMS["Friedman10D"].function
    assert judged(friedman, cube(10), cube(10).sobol(600, seed=0), search=False)[1] < 1e-5


def test_a_jump_between_the_runs_is_not_claimed_to_be_known():
    def step(x):
        return 1.0 * (x[:, 0] + x[:, 1] ** 2 > 0.8)

    fit, error = judged(step, cube(2), cube(2).sobol(50, seed=0))
    assert fit.error > error / 2


@pytest.mark.parametrize("runs", [3, 5, 12])
def test_a_handful_of_runs_does_not_give_a_hopeful_error(runs):
    def function(x):
        return np.exp(x[:, 0] * x[:, 1]) + np.sin(4 * x[:, 2])

    fit, error = judged(function, cube(3), cube(3).sobol(runs, seed=0))
    assert fit.error > error / 2


def test_the_error_is_not_averaged_at_the_runs_of_a_sobol_design():
    def ripple(a, b, c):
        return np.sin(6 * a) * np.abs(b - c)

    settings = {"model": "gaussian-process", "design": "sobol", "progress": False}
    inputs, x = dict.fromkeys("abc", (0, 1)), np.random.default_rng(0).random((4000, 3))
    result = sg.build(ripple, inputs, budget=1030, executor="inline", store=False, **settings)
    truth = ripple(*x.T)
    assert 0.6 < result.error / (np.std(result.predict(x) - truth) / truth.std()) < 2


def test_detail_too_fine_for_the_runs_of_an_exact_simulator_counts_as_error():
    def rippled(a, b):  # as a solver's tolerance or a mesh leaves it
        return np.sin(3 * a) + b + 0.1 * np.sin(1e4 * (a + 0.7 * b))

    x = np.random.default_rng(0).random((4000, 2))
    twice = np.vstack([x[:1], x[:200]])
    data = Observations.of(cube(2), twice, rippled(*twice.T))
    fit = sg.GaussianProcess().fit(data, FitContext())
    miss = fit.predict(x) - rippled(*x.T)
    assert fit.rmse == pytest.approx(miss.std(), rel=0.25)
    assert np.mean(np.abs(miss) < 1.96 * fit.standard_error(x)) > 0.9


def test_too_few_points_are_refused_with_the_number_needed():
    with pytest.raises(TooFewRunsError, match="3 different points"):
        judged(lambda x: x[:, 0], cube(1), cube(1).sobol(2, seed=0))
    with pytest.raises(sg.InputError, match="True or False"):
        sg.GaussianProcess(search="yes")


def test_offsets_and_scales_do_not_matter():
    def function(x):
        return np.sin(4 * x[:, 0]) * np.abs(x[:, 1] - 0.3)

    far, shift, scale = Inputs.of({"a": (1e9, 1e9 + 1), "b": (0, 1e-12)}), [1e9, 0], [1, 1e-12]
    x = cube(2).sobol(40, seed=0)
    _, near_error = judged(function, cube(2), x, search=False)
    _, far_error = judged(
        lambda x: 1e-30 * function((x - shift) / scale), far, x * scale + shift, search=False
    )
    assert far_error == pytest.approx(near_error, rel=0.01)


def test_labels_have_no_order():
    inputs = Inputs.of({"kind": sg.Choice(list("abcde")), "x": (0, 1)})

    def function(x):
        return np.array([0, 5, -3, 4, 1])[x[:, 0].astype(int)] + np.sin(3 * x[:, 1])

    assert judged(function, inputs, inputs.sobol(30, seed=0), search=False)[1] < 1e-3


def test_the_few_inputs_that_matter_are_found_among_a_thousand():
    def function(x):
        return x[:, 3] * (1 + x[:, 7]) + np.sin(3 * x[:, 500])

    x = cube(1000).sample(120, np.random.default_rng(0))
    fit, error = judged(function, cube(1000), x, search=False)
    assert {3, 7, 500} <= set(fit.encoding.source)
    assert error < 0.01


def test_noise_in_a_table_without_replicates_is_no_part_of_the_error():
    fit, error = judged(lambda x: np.sin(4 * x[:, 0]), cube(1), cube(1).sobol(100, 0), noise=0.1)
    assert fit.noise == pytest.approx(0.1, rel=0.25)
    assert 0.5 < fit.error / error < 2


def test_noise_that_varies_is_learned():
    x = np.repeat(cube(1).sobol(60, seed=0), 3, axis=0)
    y = np.sin(4 * x[:, 0]) + 0.01 * 30 ** x[:, 0] * np.random.default_rng(0).normal(size=180)
    fit = sg.GaussianProcess(search=True).fit(Observations.of(cube(1), x, y), FitContext())
    quiet, loud = fit.standard_error(np.array([[0.1], [0.9]]))
    assert loud > 3 * quiet


def test_runs_beyond_the_inducing_points_still_lower_the_error(monkeypatch):
    def function(x):
        return np.abs(x[:, 0] - 0.4) * np.exp(x[:, 1])

    monkeypatch.setattr(inducing_points, "MOST_INDUCING_POINTS", 1050)
    x = cube(2).sobol(3000, seed=0)
    (_, few), (fit, many) = (judged(function, cube(2), x[:n], 0.02, False) for n in (300, 3000))
    assert len(fit.members[0].inducing_points) == 1050
    assert many < 0.6 * few
    assert 0.5 < fit.error / many < 2


def test_predictions_far_outside_are_finite():
    inputs = Inputs.of({"a": (1, 2), "b": sg.LogUniform(1, 10)})
    fit, _ = judged(lambda x: x[:, 0] ** x[:, 1], inputs, inputs.sobol(20, seed=0))
    far = np.array([[-1.0, 0], [1e300, 1e300]])
    assert np.isfinite([fit.predict(far), fit.standard_error(far), *fit.gradient(far)]).all()
