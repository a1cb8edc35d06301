"""One BLAS thread for small fits.

Their matrices are too small to share out, and numpy and scipy each have a pool of threads that
spin while the other's works, on cores that the simulator's runs need.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_MOST_RUNS = 1000
_turn, _limit = threading.Lock(), ExitStack()
_holders = 0  # the limit is the whole process's, and a fit and a proposal may overlap


@contextmanager
def threads_for(runs: int) -> Iterator[None]:
    global _holders
    small = runs <= _MOST_RUNS
    with _turn:
        if small and not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += small
    try:
        yield
    finally:
        with _turn:
            _holders -= small
            if not _holders:
                _limit.close()


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401 - only a library that is loaded can be limited
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
