"""Sharing the cores out between BLAS and our own threads."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

_MOST_RUNS = 1000
_turn, _limit = threading.Lock(), ExitStack()
_holders = 0  # the limit is the whole process's, and a fit and a proposal may overlap


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Gives the number that BLAS had, which is what the user, Slurm or Dask allows."""
    global _holders
    with _turn:
        allowed = min((pool["num_threads"] for pool in _blas().info()), default=1)
        if not _holders:
            _limit.enter_context(_blas().limit(limits=1))
        _holders += 1
    try:
        yield allowed
    finally:
        with _turn:
            _holders -= 1
            if not _holders:
                _limit.close()


def threads_for(runs: int) -> AbstractContextManager[object]:
    """One BLAS thread for small fits.

    Their matrices are too small to share out, and numpy and scipy each have a pool of threads
    that spin while the other's works, on cores that the simulator's runs need.
    """
    return one_blas_thread() if runs <= _MOST_RUNS else nullcontext()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 - only a library that is loaded can be limited
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
