"""Running one function over many tasks in processes that may die."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import chain, islice
from numbers import Integral
from typing import Any

import loky

from geojax._base.errors import UsageError
from geojax._base.files import digest_of
from geojax._base.processes.cluster import Key, Result, Task, map_on_cluster

# A number of processes, or the address of a Dask scheduler. None and -1 are one for each core,
# and -2 is one fewer, as in scikit-learn.
Jobs = int | str | None

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
     "OPENCV_FOR_THREADS_NUM"), "1"
)  # fmt: skip
WORKER_DIED = "ended the process that was describing it, perhaps for lack of memory"

# glibc would hand each shape's arrays back to the system, and fault them in again for the next.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
_IDLE_SECONDS = 120
_TRIES_ALONE = 2


def check_jobs(jobs: Jobs) -> None:
    """Refuse a value of `jobs` that is neither a number of processes nor an address."""
    if jobs == 0 or not (jobs is None or isinstance(jobs, str | Integral)):
        raise UsageError(f"jobs must be 1 or more, or -1 for all cores, not {jobs}")


def map_in_workers(
    function: Callable[[Task], Result],
    tasks: Iterable[tuple[Key, Task]],
    jobs: Jobs,
    code: str = "",
) -> Iterator[tuple[Key, Result | None]]:
    """Run a function in other processes.

    A worker's death takes the whole pool along, so the tasks that were under way then run again
    one by one.

    Args:
        function: What to call on each task.
        tasks: Each with a key, which stays in this process. They are drawn as workers are ready.
        jobs: How many processes, or the address of a Dask scheduler.
        code: A digest of the user's code that the tasks run. Workers that ran other code are
            replaced, since they may hold an earlier version of a module.

    Yields:
        Each task's key and result as it finishes, or None if it kills its worker.
    """
    check_jobs(jobs)
    # A large shape makes its worker grow, which loky takes for a leak. It replaces it all the same.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
    waiting, asked = iter(tasks), -1 if jobs is None or isinstance(jobs, str) else int(jobs)
    most = asked if asked > 0 else max(loky.cpu_count() + 1 + asked, 1)
    # A user's function may use JAX, which must leave the accelerator to the main process.
    environment = ONE_THREAD | _KEEP_FREED_MEMORY | {"JAX_PLATFORMS": "cpu"}
    if code:
        environment["GEOJAX_CODE"] = digest_of(os.fsencode(part) for part in (code, *sys.path))
    suspects: list[tuple[Key, Task]] = []
    while first := list(islice(waiting, most)):
        waiting = chain(first, waiting)
        if isinstance(jobs, str):
            yield from map_on_cluster(function, waiting, jobs)
            return
        yield from _until_broken(function, waiting, len(first), environment, suspects)
        while suspects:
            suspect = suspects.pop(0)
            for _ in range(_TRIES_ALONE):
                if finished := list(_until_broken(function, iter([suspect]), 1, environment, [])):
                    break
            yield finished[0] if finished else (suspect[0], None)


def _until_broken(
    function: Callable[[Task], Result],
    waiting: Iterator[tuple[Key, Task]],
    workers: int,
    environment: dict[str, str],
    suspects: list[tuple[Key, Task]],
) -> Iterator[tuple[Key, Result]]:
    """Work through `waiting`. If the pool breaks, put what was under way in `suspects`."""
    pool = loky.get_reusable_executor(
        workers,
        timeout=_IDLE_SECONDS,
        initializer=follow_parent,
        initargs=(os.getpid(),),
        env=environment,
    )
    running: dict[Future[Any], tuple[Key, Task]] = {}
    unsent: list[tuple[Key, Task]] = []
    try:
        while True:
            unsent += islice(waiting, 2 * workers - len(running))
            while unsent:
                future = pool.submit(function, unsent[0][1])
                running[future] = unsent.pop(0)
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                result = future.result()
                yield running.pop(future)[0], result
    except BrokenExecutor:
        suspects += [*running.values(), *unsent]
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
