import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.groups import nearest_rows


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("count", [0, 1, 4, 5, 13])
def test_blocks_give_the_whole_answer_and_are_never_larger_than_asked(count, threaded):
    x = np.random.default_rng(0).random((count, 3))

    def squares(block):
        assert len(block) <= 4
        return block**2

    np.testing.assert_array_equal(in_blocks(squares, x, 4, threaded), x**2, strict=True)


@pytest.mark.parametrize("allowed", [1, 2])
def test_blocks_use_no_more_threads_than_blas_may_and_give_them_back(allowed):
    x, used = np.zeros((400, 1)), set()

    def note(block):
        used.add(threading.get_ident())
        return block

    with threadpool_limits(allowed, "blas"):
        before = threadpool_info()
        in_blocks(note, x, 4, threaded=True)
        assert threadpool_info() == before
    assert 1 <= len(used - {threading.get_ident()}) <= allowed


def test_an_error_in_any_block_is_raised():
    x = np.append(np.ones(99), 0)[:, None]
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        in_blocks(np.log, x, 4, threaded=True)


def test_blocks_are_worked_out_in_a_thread_that_outlives_the_script():
    script = """
import threading, numpy as np
from surrogate.numerics.blocks import in_blocks
def total(): return in_blocks(np.sqrt, np.ones((99, 1)), 4, threaded=True).sum()
total()
threading.Thread(target=lambda: (threading.main_thread().join(), print(total()))).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "99.0\n"


@pytest.mark.parametrize("entries", [10, 10_000])
def test_nearest_rows_are_those_of_least_distance(entries):
    points, sites = np.split(np.random.default_rng(0).random((80, 3)), [50])
    nearest = cdist(points, sites).argmin(axis=1)
    np.testing.assert_array_equal(nearest_rows(points, sites, entries), nearest)
