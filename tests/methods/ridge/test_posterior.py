import tarfile
from pathlib import Path

import numpy as np
import pytest

import surrogate as sg
from benchmarks.harness import QUIET
from benchmarks.ridge_problems import Problem, cube
from surrogate.contracts.model import FitContext, Observations
from surrogate.inputs import Inputs
from surrogate.methods.ridge.posterior import direction_posterior
from surrogate.methods.ridge.spline import SplineRidge


def noisy_fit(problem, runs):
    run, x = problem.simulator(), np.tile(problem.points(runs), (2, 1))
    data = Observations.of(cube(problem.dimension), x, np.array([run(point) for point in x]))
    model = sg.Ridge().fit(data, FitContext())
    return model, model.posterior(data.inputs, data.x)


def spline_fit(problem):
    settings = QUIET | {"design": "ridge-line", "budget": 60}
    result = sg.build(problem.simulator(), cube(problem.dimension), **settings)
    assert isinstance(result.model(), SplineRidge)
    return result.model(), result.model().posterior(cube(problem.dimension), result.runs.x.values)


def test_a_turn_of_a_plane_has_the_covariance_of_the_other_inputs():
    inputs = Inputs.of({"x": sg.Normal(0, 1, size=5)})
    turn = direction_posterior(
        inputs, inputs.scaling, np.eye(5)[:1], lambda u: np.full_like(u, 3), np.array([[0.04]])
    )
    x = inputs.sample(6, np.random.default_rng(0))
    rest = inputs.scaling(x)[:, 1:]
    assert turn.covariance(x, x) == pytest.approx(9 * 0.04 * rest @ rest.T / 4)
    assert turn.variance(x) == pytest.approx(turn.covariance(x, x).diagonal())


def test_a_turn_is_uncorrelated_with_the_ridge_when_inputs_are_correlated():
    inputs = Inputs.of(dict.fromkeys("abc", sg.Normal(0, 1)), correlation={("a", "b"): 0.7})
    turn = direction_posterior(inputs, inputs.scaling, np.eye(3)[:1], np.ones_like, np.eye(1))
    x = inputs.sample(20_000, np.random.default_rng(0))
    paths = turn.sample_paths(5, np.random.default_rng(1))(x)
    assert np.abs(x[:, 0] @ paths / len(x)).max() < 0.04
    assert turn.variance(x).mean() == pytest.approx(1, rel=0.04)


def test_the_mean_of_a_noisy_plane_is_as_uncertain_as_the_mean_of_its_runs():
    rng, inputs = np.random.default_rng(0), cube(6)
    x = np.tile(inputs.sample(150, rng), (2, 1))
    data = Observations.of(inputs, x, x.sum(axis=1) + 0.1 * rng.standard_normal(300))
    posterior = sg.Ridge().fit(data, FitContext()).posterior(inputs, data.x)
    everywhere = inputs.sobol(1024, 0)
    variance = posterior.covariance(everywhere, everywhere).mean()
    assert np.sqrt(variance) == pytest.approx(0.1 / np.sqrt(300), rel=0.3)


@pytest.mark.parametrize(
    "fit",
    [
        lambda: noisy_fit(Problem("P2", 10, 0, noise=0.05), 100),
        lambda: noisy_fit(Problem("six directions", 10, 0), 80),
        lambda: spline_fit(Problem("T1", 10, 0)),
    ],
    ids=["noisy", "no ridge", "spline"],
)
def test_paths_have_the_stated_mean_error_and_covariance(fit):
    (model, posterior), rng = fit(), np.random.default_rng(0)
    x = cube(10).sample(6, rng)
    x = np.vstack([x, 0.9 * x])
    scale = model.standard_error(x)
    correlation = posterior.covariance(x, x) / np.outer(scale, scale)
    assert correlation.diagonal() == pytest.approx(1)
    paths = np.hstack([posterior.sample_paths(200, rng)(x) for _ in range(20)])
    errors = (paths - model.predict(x)[:, None]) / scale[:, None]
    assert errors @ errors.T / 4000 == pytest.approx(correlation, abs=0.1)


@pytest.mark.parametrize(("name", "noise"), [("T1", 0.1), ("half ridge", 0)])
def test_the_error_of_the_mean_is_about_as_large_as_the_posterior_says(name, noise):
    ratios = []
    for problem in (Problem(name, 50 if noise == 0 else 10, seed, noise) for seed in range(6)):
        (model, posterior), x = noisy_fit(problem, 120), problem.points(4000, stream=7)
        means = posterior.sample_paths(50, np.random.default_rng(0))(x).mean(axis=0)
        ratios.append(np.mean(model.predict(x) - problem.exact(x)) / means.std())
    assert 0.4 < np.sqrt(np.mean(np.square(ratios))) < 1.7  # 99% of χ with 6 degrees, over √6


@pytest.mark.parametrize("name", ["ridge", "spline"])
def test_a_fit_from_a_store_of_format_1_has_a_posterior(name):
    with tarfile.open(Path(__file__).parents[2] / "store" / "format-1.tar.xz") as archive:
        archive.extractall(".", filter="data")
    result = sg.load(f"{name}.zarr")
    model, inputs = result.model(), result.inputs
    x = inputs.sample(40, np.random.default_rng(0))
    covariance = model.posterior(inputs, x).covariance(x, x)
    assert covariance.diagonal() == pytest.approx(model.standard_error(x) ** 2, rel=1e-6, abs=0)
