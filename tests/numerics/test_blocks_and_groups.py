import numpy as np
import pytest
from scipy.spatial.distance import cdist

from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.groups import nearest_rows


@pytest.mark.parametrize("count", [0, 1, 4, 5, 13])
def test_blocks_give_the_whole_answer_and_are_never_larger_than_asked(count):
    x = np.random.default_rng(0).random((count, 3))

    def squares(block):
        assert len(block) <= 4
        return block**2

    np.testing.assert_array_equal(in_blocks(squares, x, 4), x**2, strict=True)


@pytest.mark.parametrize("entries", [10, 10_000])
def test_nearest_rows_are_those_of_least_distance(entries):
    points, sites = np.split(np.random.default_rng(0).random((80, 3)), [50])
    nearest = cdist(points, sites).argmin(axis=1)
    np.testing.assert_array_equal(nearest_rows(points, sites, entries), nearest)
