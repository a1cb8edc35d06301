"""What the rest may assume of every model in the catalogue, or that the default chooses."""

import json
from functools import cache

import numpy as np
import pytest

import surrogate as sg
from surrogate.contracts.model import FitContext, Observations
from surrogate.emulator import catalogue
from surrogate.inputs import Inputs
from surrogate.methods.bayesian_gp.model import BayesianProcess
from surrogate.saved import pack, unpack

MODELS = catalogue.MODELS | {"bayesian": BayesianProcess}
pytestmark = pytest.mark.parametrize("model", MODELS)
INPUTS = Inputs.of({"a": (1e3, 2e3), "b": (1e-3, 3e-3), "c": sg.LogUniform(1, 4)})
X, FRESH = INPUTS.sobol(100, seed=0), INPUTS.sobol(1024, seed=1)
# In a correlation. A Gaussian process subtracts numbers 1e13 times its posterior variance here.
ROUNDING = 0.005


def truth(x):
    """A kink, so that no model is exact and each has an error to state."""
    return 2 + x[:, 0] * x[:, 1] / np.sqrt(x[:, 2]) + np.abs(x[:, 0] / 1e3 - 1.4)


@cache
def fitted(model, noise=0.0, draw=0, sample=0):
    if model == "bayesian" and noise:
        pytest.skip("the default model never chooses it for noisy runs")
    x = INPUTS.sobol(len(X), seed=sample)
    values = truth(x) + noise * np.random.default_rng(draw).normal(size=len(x))
    return MODELS[model]().fit(Observations.of(INPUTS, x, values), FitContext())


@pytest.mark.parametrize("noise", [0.0, 0.2])
def test_the_stated_error_is_that_against_the_noise_free_truth(model, noise):
    # One draw of the noise shifts all of a fit's misses together, so they are judged over several.
    ratios, covered = [], []
    for draw in range(4 if noise else 1):
        fit = fitted(model, noise, draw)
        miss = fit.predict(FRESH) - truth(FRESH)
        ratios.append(fit.error / (np.sqrt(np.mean(miss**2)) / truth(FRESH).std()))
        assert fit.held_out.shape == (len(X),)
        covered.append(np.abs(miss) <= 1.96 * fit.standard_error(FRESH))
    assert min(ratios) > 0.5
    assert np.median(ratios) < 2.5
    assert np.mean(covered) > 0.8


def test_the_gradient_matches_finite_differences(model):
    fit, x = fitted(model), FRESH[:5]
    steps = 1e-3 * FRESH.std(axis=0)
    differences = [(fit.predict(x + h) - fit.predict(x - h)) / 2 for h in np.diag(steps)]
    np.testing.assert_allclose(fit.gradient(x) * steps, np.transpose(differences), 1e-3, 1e-7)


def test_a_saved_fit_predicts_the_same(model):
    tree, numbers = pack(fitted(model))
    restored = unpack(json.loads(json.dumps(tree, allow_nan=False)), numbers)
    np.testing.assert_allclose(restored.predict(FRESH), fitted(model).predict(FRESH), rtol=1e-10)
    np.testing.assert_allclose(
        restored.standard_error(FRESH), fitted(model).standard_error(FRESH), rtol=1e-6
    )
    assert restored.describe() == fitted(model).describe()


@pytest.mark.parametrize("effort", ["update", "reuse"])
def test_a_warm_start_is_about_as_good_and_placed_points_count(model, effort):
    # The few points beside the kink decide a fit's miss, so it is judged over several samples.
    ratios = []
    for sample in (0, 2, 3):  # 1 is FRESH
        x, cold = INPUTS.sobol(110, seed=sample), fitted(model, sample=sample)
        data = Observations.of(INPUTS, x, truth(x), weight=np.zeros(len(x)))
        warm = MODELS[model]().fit(data, FitContext(previous=cold, effort=effort))
        cold_miss, warm_miss = (np.std(f.predict(FRESH) - truth(FRESH)) for f in (cold, warm))
        ratios.append(warm_miss / cold_miss)
    assert np.median(ratios) < 2


@pytest.fixture(params=[(0.0, 0.0), (0.2, 0.0), (0.0, 0.05)], ids=["exact", "noisy", "gaps"])
def fit(request, model):
    noise, penalty = request.param
    return fitted(model, noise, 0).penalised(penalty)


def assert_paths_have_the_moments(posterior, x, unit):
    """Paths share one finite set of random features, so they are judged over several sets."""
    rng = np.random.default_rng(0)
    values = np.hstack([posterior.sample_paths(64, rng)(x) for _ in range(32)])
    errors = (values - posterior.mean(x)[:, None]) / unit[:, None]
    expected = posterior.covariance(x, x) / np.outer(unit, unit)
    assert np.abs(errors.mean(axis=1)).max() < 0.1
    np.testing.assert_allclose(errors @ errors.T / errors.shape[1], expected, atol=0.2)


def test_the_posterior_has_the_prediction_and_the_stated_error(fit):
    posterior, x = fit.posterior(INPUTS, X), np.vstack([FRESH[:60], X[:4]])
    covariance, sd = posterior.covariance(x, x), fit.standard_error(x)
    np.testing.assert_allclose(posterior.mean(x), fit.predict(x), rtol=1e-10)
    np.testing.assert_allclose(posterior.variance(x), sd**2, rtol=1e-6)
    correlation = covariance / np.outer(sd, sd)
    np.testing.assert_allclose(correlation.diagonal(), 1, rtol=1e-4)
    np.testing.assert_allclose(correlation, correlation.T, atol=ROUNDING)
    assert np.linalg.eigvalsh(correlation).min() > -ROUNDING
    block = posterior.covariance(x[:5], x[3:9]) / np.outer(sd[:5], sd[3:9])
    np.testing.assert_allclose(block, correlation[:5, 3:9], atol=ROUNDING)


def test_a_sample_path_is_one_continuous_function(fit):
    paths, x = fit.posterior(INPUTS, X).sample_paths(8, np.random.default_rng(0)), FRESH[:50]

    def errors(x):
        return (paths(x) - fit.predict(x)[:, None]) / fit.standard_error(x)[:, None]

    assert errors(x).shape == (50, 8)
    np.testing.assert_allclose(errors(x[:9:-1]), errors(x)[:9:-1], atol=ROUNDING)
    # Rounding leaves 0.02, and a path that was drawn afresh at each point would leave 1.4.
    assert np.std(errors(x + 1e-6 * (FRESH[50:100] - x)) - errors(x)) < 0.05


def test_sample_paths_have_the_posteriors_covariance(fit):
    x = np.vstack([FRESH[:8], 0.9 * FRESH[:8] + 0.1 * FRESH[8:16]])
    assert_paths_have_the_moments(fit.posterior(INPUTS, X), x, fit.standard_error(x))


def test_pending_runs_shrink_the_covariance_to_its_schur_complement(fit):
    before, pending = fit.posterior(INPUTS, X), FRESH[:6]
    x = np.vstack([pending[:2], 0.95 * pending + 0.05 * FRESH[6:12], FRESH[12:16]])
    after, cross, sd = (
        before.conditioned(pending),
        before.covariance(x, pending),
        fit.standard_error(x),
    )
    among = before.covariance(pending, pending) + np.diag(before.nugget(pending))
    expected = before.covariance(x, x) - cross @ np.linalg.solve(among, cross.T)
    assert np.abs((after.covariance(x, x) - expected) / np.outer(sd, sd)).max() < ROUNDING
    np.testing.assert_allclose(after.mean(x), before.mean(x))
    assert np.all(after.variance(x) < before.variance(x))
    assert_paths_have_the_moments(after, x, sd)


def test_a_saved_fit_has_the_same_posterior(fit):
    x, sd = FRESH[:20], fit.standard_error(FRESH[:20])
    first, second = (f.posterior(INPUTS, X).covariance(x, x) for f in (fit, unpack(*pack(fit))))
    assert np.abs((first - second) / np.outer(sd, sd)).max() < ROUNDING
