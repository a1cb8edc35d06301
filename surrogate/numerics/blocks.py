"""Working through many points in bounded memory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np

from surrogate.arrays import Array, Matrix
from surrogate.numerics.threads import one_blas_thread

MOST_THREADS = 16  # each holds a block's temporary arrays


def in_blocks(
    function: Callable[[Matrix], Array], x: Matrix, rows: int, threaded: bool = False
) -> Array:
    """`function(x)`, which has a row for each point, worked out `rows` points at a time.

    `threaded` shares the blocks among the cores, for a function that mostly runs outside Python.
    """
    if len(x) <= rows:
        return function(x)
    first = function(x[:rows])
    answer = np.empty((len(x), *first.shape[1:]))
    answer[:rows] = first
    starts, settings = range(rows, len(x), rows), copy_context()  # numpy's errstate is in it

    def fill(start: int) -> None:
        answer[start : start + rows] = settings.copy().run(function, x[start : start + rows])

    if threaded and len(starts) > 1:
        with one_blas_thread() as cores, ThreadPoolExecutor(min(cores, MOST_THREADS)) as pool:
            try:
                filling = pool.map(fill, starts)
            except RuntimeError:  # no thread can start, as when the script's main thread has ended
                filling = map(fill, starts)
            list(filling)
    else:
        for start in starts:
            fill(start)
    return answer
