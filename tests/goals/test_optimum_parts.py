"""The numerical parts of the search for a best design."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, stats

from surrogate.goals.optimum.landscape import log_unit_improvement
from surrogate.goals.optimum.process import Likelihood
from surrogate.goals.optimum.standing import Standing
from surrogate.goals.optimum.tails import TailEdge
from surrogate.goals.optimum.warping import ShiftedLog


@pytest.mark.parametrize("warping", [None, ShiftedLog(1, -1, 0), ShiftedLog(-1, 0, 0)])
def test_the_likelihoods_gradient_matches_finite_differences(warping):
    rng = np.random.default_rng(0)
    likelihood = Likelihood(rng.normal(size=(12, 3)), rng.random((12, 1)), True, True)
    at = rng.normal(-1, 0.5, 10)
    ahead, behind = (
        [likelihood.cost(at + step, warping)[0] for step in h * np.eye(10)] for h in (1e-5, -1e-5)
    )
    assert likelihood.cost(at, warping)[1] == pytest.approx(
        np.subtract(ahead, behind) / 2e-5, abs=1e-5
    )


@given(st.floats(-30, 5))
def test_the_log_expected_improvement_is_its_integral_far_into_the_tail(z):
    scaled = integrate.quad(lambda t: t * np.exp(t * z - t**2 / 2), 0, np.inf, epsabs=0)[0]
    assert log_unit_improvement(np.array([z])) == pytest.approx(
        np.log(scaled) + stats.norm.logpdf(z)
    )


@given(arrays(float, (12, 3), elements=st.integers(-2, 3)))
def test_the_front_is_every_feasible_design_that_no_other_beats(table):
    losses, excesses = table[:, :2], table[:, 2:]
    feasible = {tuple(row) for row in losses[excesses[:, 0] <= 0]}
    front = [
        p for p in feasible if not any(q != p and np.all(np.less_equal(q, p)) for q in feasible)
    ]
    best = Standing(table, losses, excesses, np.ones(12, dtype=bool), losses).best
    assert [tuple(row) for row in losses[best]] == sorted(front)


@pytest.mark.parametrize("share", [0.1, 1e-3, 1e-7])
def test_a_tails_edge_follows_a_shift_of_the_function(share):
    def both_sides(u):
        return np.abs(u.sum(axis=1)) / 2

    edge = TailEdge.of(both_sides, 4, share, np.random.default_rng(0))
    limit = stats.norm.isf(share / 2) + 0.1
    risk = stats.norm.cdf(edge.score(both_sides(edge.u) - limit))
    assert risk == pytest.approx(2 * stats.norm.sf(limit), rel=0.08)
