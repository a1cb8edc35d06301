import numpy as np

from surrogate.numerics.langevin import Chains, sampled

SIZE = 60


def draws(potential, steps=3000):
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        return sampled(potential, Chains.started(4, SIZE, rng), steps, rng)[1][500:]


def test_the_draws_have_the_moments_of_a_normal_whose_scales_differ_a_hundredfold():
    mean, sd = np.linspace(-1, 1, SIZE), np.geomspace(0.01, 1, SIZE)
    x = draws(lambda x: (np.sum(((x - mean) / sd) ** 2, axis=1) / 2, (x - mean) / sd**2))
    scores = ((x - mean) / sd).reshape(-1, SIZE)
    assert np.abs(scores.mean(axis=0)).max() < 0.15
    np.testing.assert_allclose(scores.std(axis=0), 1, atol=0.2)


def test_a_chain_never_stays_where_the_density_is_zero():
    x = draws(lambda x: (np.where(x[:, 0] > 1.5, np.inf, np.sum(x**2, axis=1) / 2), x.copy()), 1000)
    assert 1 < x[..., 0].max() <= 1.5
    assert np.isfinite(x).all()
