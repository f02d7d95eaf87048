"""Keeping BLAS to one thread for many small products, on which its threads only wait."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit is global, so the first caller sets it, and the last one to finish lifts it.
_lock, _limit, _callers = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread inside a block, or in a decorated function."""
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()


@cache  # looking for them takes longer than a small solve
def _libraries() -> ThreadpoolController:
    """Return the controller of NumPy's and SciPy's BLAS."""
    import scipy.linalg  # noqa: F401 (it loads a BLAS of its own)

    return ThreadpoolController()
