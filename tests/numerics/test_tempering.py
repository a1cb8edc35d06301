import numpy as np
import pytest
from scipy import stats

from surrogate.numerics.student_mixture import StudentMixture
from surrogate.numerics.tempering import Particles


def test_the_mixture_has_students_density():
    factor, points = np.array([[2.0, 0], [1, 0.5]]), np.array([[0.3, -1], [5, 2]])
    mixture = StudentMixture(np.ones(1), np.ones((1, 2)), factor[None])
    expected = stats.multivariate_t([1, 1], factor @ factor.T, df=8).logpdf(points)
    assert mixture.log_density(points) == pytest.approx(expected)


def test_modes_of_unlike_widths_get_their_shares_whichever_is_guessed():
    def log_likelihood(points):
        u = points[:, 0]
        peaks = (
            np.log(0.3) + stats.norm.logpdf(u, 0.2, 1e-4),
            np.log(0.7) + stats.norm.logpdf(u, 0.7, 0.03),
        )
        return np.logaddexp(*peaks) - points[:, 1] ** 2 / 2

    guess = StudentMixture(np.ones(1), np.array([[0.2, 0]]), np.diag([1e-3, 1])[None])
    rng = np.random.default_rng(0)
    draws = Particles(log_likelihood, np.array([True, False]), guess, 1000, rng).draws(4)
    assert np.mean(draws[:, 0] < 0.4) == pytest.approx(0.3, abs=0.04)
    assert draws[:, 1].var() == pytest.approx(0.5, rel=0.1)
