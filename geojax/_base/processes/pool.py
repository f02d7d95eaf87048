"""The pool of local worker processes, on which batches and the web app's work both run.

Workers are spawned and not forked, since forking after JAX has run can hang.
"""

import gc
import logging
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from typing import Any

import loky

from geojax._base.processes.accelerator import CPU_ONLY, holds_accelerator
from geojax._base.processes.lifetime import follow_parent

# The workers of a shared pool exit after this long without a task.
_IDLE_SECONDS = 120
# The `nice` increment of workers with low priority.
_NICENESS = 10
# The number of new objects after which a worker looks for garbage. With Python's own, scanning what
# the imports create takes a tenth of the worker's start.
_GARBAGE_THRESHOLD = 20_000

# The environment of a worker that keeps networks loaded, which loky would take for a memory leak.
KEEPS_NETWORKS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "8e9"}

# The number of workers of the last shared pool, which loky does not make public.
_shared_size = 0


class ProcessPool:
    """Worker processes that start when they are first needed, and never outlive this process.

    If a worker dies, every call that is under way raises `BrokenExecutor`, and the next `submit`
    starts new workers.

    Args:
        size: The number of workers.
        environment: Variables to set in the workers before they import anything.
        shared: Take over the workers of the last shared pool if its environment was the same, so
            that one batch after another does not wait for them to start.
        low_priority: Let all other processes go first.
        accelerator: Let the pool's one worker use a GPU or a TPU, unless this process holds it.
            Otherwise JAX is kept to the CPU in the workers.
        setup: A function that each worker calls when it starts.
    """

    def __init__(
        self,
        size: int,
        environment: Mapping[str, str] | None = None,
        *,
        shared: bool = False,
        low_priority: bool = False,
        accelerator: bool = False,
        setup: Callable[[], None] | None = None,
    ) -> None:
        global _shared_size
        _shared_size = size if shared else _shared_size
        # A large shape makes its worker grow. loky takes that for a leak, and replaces the worker.
        warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
        platforms = {} if accelerator and size == 1 and not holds_accelerator() else CPU_ONLY
        self._start = partial(
            loky.get_reusable_executor if shared else loky.ProcessPoolExecutor,
            size,
            timeout=_IDLE_SECONDS if shared else None,
            initializer=_start_worker,
            initargs=(os.getpid(), low_priority, setup),
            env={**(environment or {}), **platforms},
        )
        self._executor, self._lock = self._start(), threading.Lock()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start a call of `function` with these `arguments` in a worker, and return its future."""
        with self._lock:
            try:
                return self._executor.submit(function, *arguments)
            except BrokenExecutor:
                self._executor = self._start()
                return self._executor.submit(function, *arguments)

    def close(self, *, kill: bool = True) -> None:
        """Kill the workers and their children, or without `kill` wait for them to exit."""
        self._executor.shutdown(wait=True, kill_workers=kill)


def shared_pool_size() -> int:
    """Return the number of workers of the last shared pool, or 0 if there has been none."""
    return _shared_size


def close_shared_pool() -> None:
    """Kill the workers that shared pools have left waiting for the next batch."""
    loky.get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _start_worker(parent: int, low_priority: bool, setup: Callable[[], None] | None) -> None:
    """Prepare a new worker: tie it to its `parent`, set its priority, and call `setup`."""
    follow_parent(parent)
    gc.set_threshold(_GARBAGE_THRESHOLD)
    logging.getLogger("geojax").disabled = True  # failures reach the parent in the results
    if low_priority and hasattr(os, "nice"):
        os.nice(_NICENESS)
    if setup:
        setup()
