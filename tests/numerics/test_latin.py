import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from surrogate.numerics.latin import nested_latin_cube


@given(st.integers(1, 5), st.integers(1, 30), st.integers(0, 1000))
def test_every_doubling_has_one_point_in_each_slice_of_each_input(doublings, dimension, seed):
    cube = nested_latin_cube(doublings, dimension, np.random.default_rng(seed))
    for count in 2 ** np.arange(doublings + 1):
        slices = np.sort(np.floor(cube[:count] * count), axis=0)
        assert (np.arange(count) == slices.T).all()


def test_it_is_nearly_as_even_as_sobol_points():
    ours, sobol = (
        np.mean([qmc.discrepancy(points(np.random.default_rng(seed))) for seed in range(20)])
        for points in (
            lambda rng: nested_latin_cube(4, 8, rng),
            lambda rng: qmc.Sobol(8, rng=rng).random(16),
        )
    )
    assert ours < 1.15 * sobol
