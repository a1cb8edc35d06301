import pickle
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surrogate as sg
from surrogate.contracts.model import FitContext, Observations
from surrogate.inputs import Inputs
from surrogate.methods.bayesian_gp.features import Features
from surrogate.methods.bayesian_gp.hyperparameters import Prior
from surrogate.methods.bayesian_gp.likelihood import negative_log_posterior
from surrogate.methods.bayesian_gp.model import BayesianProcess
from surrogate.methods.bayesian_gp.sampling import hurried_draws, thorough_draws
from surrogate.numerics.langevin import Chains

INPUTS = Inputs.of({name: sg.Normal(0, 1) for name in "abcdef"})
X, FRESH = INPUTS.sobol(64, seed=0), INPUTS.sobol(2048, seed=1)


def worst_of_three(x):
    a, b, c, d, e, _ = x.T
    return np.max([a + 0.5 * b, c - 0.3 * a - 0.2, 0.7 * (d + e) - 0.5], axis=0)


@cache
def fitted(model=BayesianProcess):
    return model().fit(Observations.of(INPUTS, X, worst_of_three(X)), FitContext())


def rmse(fit):
    return np.sqrt(np.mean((fit.predict(FRESH) - worst_of_three(FRESH)) ** 2))


def random_case(seed, d):
    rng, prior = np.random.default_rng(seed), Prior.of(np.zeros(d))
    t, y = rng.normal(size=(12, d)), rng.random(12)
    return prior, t, y, rng.normal(size=(2, prior.size)) / 2


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_gradient_of_the_log_posterior_matches_finite_differences(seed, d):
    prior, t, y, normal = random_case(seed, d)
    potential, steps = partial(negative_log_posterior, prior, t, y), 1e-4 * np.eye(prior.size)
    differences = (potential(normal[0] + steps)[0] - potential(normal[0] - steps)[0]) / 2e-4
    gradient = potential(normal)[1][0]
    np.testing.assert_allclose(gradient, differences, atol=1e-3 * np.abs(gradient).max())


def test_the_likelihood_is_the_density_of_the_contrasts_with_their_scale_integrated_out():
    prior, t, y, normal = random_case(0, 3)
    h, contrasts = prior.hyperparameters(normal), np.diff(np.eye(len(y)), axis=0)
    expected = []
    for draw, f in enumerate(Features(h, t).values.mT):
        trend, z = f * np.exp(h.log_trend[draw]), f[:, 3:] * np.exp(h.log_inverse_lengths[draw])
        kernel = trend @ trend.T + np.exp(-np.sum((z[:, None] - z) ** 2, axis=2) / 2)
        kernel += np.exp(2 * h.log_nugget[draw]) * np.eye(len(y))
        below, above = np.exp(h.log_gaps[draw])
        g = contrasts @ np.log((y + below) / (1 + above - y))
        covariance, slopes = contrasts @ kernel @ contrasts.T, 1 / (y + below) + 1 / (1 + above - y)
        twice = len(g) * np.log(g @ np.linalg.solve(covariance, g))
        twice += np.linalg.slogdet(covariance)[1] + normal[draw] @ normal[draw]
        expected.append(twice / 2 - len(g) * np.log(slopes).mean())
    found = negative_log_posterior(prior, t, y, normal)[0]
    assert np.diff(found) == pytest.approx(np.diff(expected), abs=1e-3)


def test_it_finds_the_kinks_of_a_maximum_that_a_stationary_kernel_cannot():
    assert rmse(fitted()) < rmse(fitted(sg.GaussianProcess)) / 3


def test_its_error_and_intervals_are_true_with_no_recalibration():
    # A fit's misses all move together, so they are judged over several samples.
    truth, ratios, covered = worst_of_three(FRESH), [], []
    for seed in range(2, 7):
        x = INPUTS.sobol(40, seed=seed)
        fit = BayesianProcess().fit(Observations.of(INPUTS, x, worst_of_three(x)), FitContext())
        low, high = fit.interval(FRESH, 0.95)
        ratios.append(fit.rmse / rmse(fit))
        covered.append((low <= truth) & (truth <= high))
    assert 2 / 3 < np.median(ratios) < 3 / 2
    assert 0.9 < np.mean(covered) < 0.995


def test_it_is_finite_far_outside_the_runs():
    far = 1e6 * FRESH[:50]
    assert np.isfinite([fitted().predict(far), fitted().standard_error(far)]).all()
    assert np.isfinite(fitted().gradient(far)).all()


@pytest.mark.parametrize("spoil", ["noise", "floor"])
def test_the_default_leaves_noise_and_floors_to_the_searched_process(spoil):
    x = np.vstack([X[:30], X[:6]])
    y = worst_of_three(x)
    noise = np.random.default_rng(0).normal(0, 0.1, len(y))
    assert BayesianProcess.suits(Observations.of(INPUTS, x, y))
    spoilt = y + noise if spoil == "noise" else np.maximum(y, 0.3)
    assert not BayesianProcess.suits(Observations.of(INPUTS, x, spoilt))


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_the_unit_of_the_output_does_not_matter(unit):
    def errors(unit):
        data = Observations.of(INPUTS, X[:12], unit * worst_of_three(X[:12]))
        assert BayesianProcess.suits(data)
        fit, x = BayesianProcess().fit(data, FitContext(effort="update")), FRESH[:9]
        return np.array([fit.standard_error(x), fit.guide().standard_error(x)]) / unit

    np.testing.assert_allclose(errors(unit), errors(1.0))


def test_arrays_that_the_loops_would_read_past_make_no_model():
    fit, h = fitted(), fitted().hyperparameters
    for changes in [
        {"t": fit.t[:, :1]},
        {"y": fit.y[1:]},
        {"hyperparameters": replace(h, log_trend=h.log_trend[:, :2])},
        {"chains": replace(fit.chains, step=np.ones(1))},
    ]:
        with pytest.raises(ValueError, match="do not fit together"):
            replace(fit, **changes)


def test_using_a_fit_adds_nothing_to_what_is_sent_to_a_worker():
    fit = replace(fitted())
    unused, values = pickle.dumps(fit), fit.predict(FRESH[:9])
    assert len(pickle.dumps(fit)) == len(unused)
    np.testing.assert_allclose(pickle.loads(unused).predict(FRESH[:9]), values)


@pytest.mark.parametrize("draws", [hurried_draws, partial(thorough_draws, restart=False)])
@pytest.mark.parametrize("failure", [np.inf, np.nan])
def test_chains_that_new_runs_leave_with_no_density_start_again(draws, failure):
    def potential(x):
        return np.where(x[:, 0] > 9, failure, np.sum(x**2, axis=1) / 2), x.copy()

    rng = np.random.default_rng(0)
    lost = replace(Chains.started(4, 20, rng), position=np.full((4, 20), 50.0))
    with np.errstate(all="ignore"):
        assert 0.7 < draws(potential, 20, lost, rng=rng)[1].std() < 1.3
