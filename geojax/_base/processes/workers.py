"""Mapping one function over many tasks in worker processes, any of which may die."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import chain, islice
from numbers import Integral

import loky

from geojax._base.errors import UsageError
from geojax._base.files import digest_of
from geojax._base.processes.cluster import Key, Result, Task, map_on_cluster
from geojax._base.processes.pool import ProcessPool, shared_pool_size

# A number of processes, or the address of a Dask scheduler. None and -1 are one for each core,
# and -2 is one fewer, as in scikit-learn.
Jobs = int | str | None

# The environment that limits each numerical library to one thread.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
     "OPENCV_FOR_THREADS_NUM"), "1"
)  # fmt: skip
# The cause of failure to report for a shape whose task killed its worker.
WORKER_DIED = "ended the process that was describing it, perhaps for lack of memory"

# The environment that makes glibc keep freed memory. It would otherwise hand each shape's arrays
# back to the system, and fault them in again for the next shape.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
# The environment that lets a worker grow by 2 GB, as it keeps shapes and freed memory. By default
# loky replaces it after 300 MB, and each new worker takes seconds to load its code.
_MAY_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
# How often a task must kill a worker that runs nothing else before it is given up.
_TRIES_ALONE = 2


def check_jobs(jobs: Jobs) -> None:
    """Raise a `UsageError` unless `jobs` is a number of processes, an address or None."""
    if jobs == 0 or not (jobs is None or isinstance(jobs, str | Integral)):
        raise UsageError(f"jobs must be 1 or more, or -1 for all cores, not {jobs}")


def map_in_workers(
    function: Callable[[Task], Result],
    tasks: Iterable[tuple[Key, Task]],
    jobs: Jobs,
    code: str = "",
) -> Iterator[tuple[Key, Result | None]]:
    """Call a function on each task in other processes, and yield the results as they finish.

    A worker's death interrupts all the tasks that are under way. Those run again one at a time, so
    that only the task that caused it is lost.

    Args:
        function: What to call on each task.
        tasks: Pairs of a key, which stays in this process, and a task. They are read lazily.
        jobs: How many processes, or the address of a Dask scheduler.
        code: A digest of the user's code that the tasks run. Workers that ran other code are
            replaced, since they may hold an earlier version of a module.

    Yields:
        Each task's key and result. The result is None if the task kills its worker.
    """
    check_jobs(jobs)
    waiting, requested = iter(tasks), -1 if jobs is None or isinstance(jobs, str) else int(jobs)
    max_workers = requested if requested > 0 else max(loky.cpu_count() + 1 + requested, 1)
    environment = ONE_THREAD | _KEEP_FREED_MEMORY | _MAY_GROW
    if code:
        environment["GEOJAX_CODE"] = digest_of(os.fsencode(part) for part in (code, *sys.path))
    while first := list(islice(waiting, max_workers)):  # start no more workers than there are tasks
        waiting = chain(first, waiting)
        if isinstance(jobs, str):
            yield from map_on_cluster(function, waiting, jobs)
            return
        workers = max(len(first), min(shared_pool_size(), max_workers))  # and end no idle ones
        interrupted = yield from _map_until_crash(function, waiting, workers, environment)
        for item in interrupted:
            for _ in range(_TRIES_ALONE):
                if finished := list(_map_until_crash(function, iter([item]), 1, environment)):
                    break
            yield finished[0] if finished else (item[0], None)


def _map_until_crash(
    function: Callable[[Task], Result],
    tasks: Iterator[tuple[Key, Task]],
    workers: int,
    environment: dict[str, str],
) -> Generator[tuple[Key, Result], None, list[tuple[Key, Task]]]:
    """Yield each task's key and result until the `tasks` run out or a worker dies.

    The generator's return value lists the tasks that the death interrupted. Any other error,
    Ctrl-C included, kills the workers.
    """
    pool = ProcessPool(workers, environment, shared=True)
    running: dict[Future[Result], tuple[Key, Task]] = {}
    interrupted: list[tuple[Key, Task]] = []
    try:
        while True:
            # With two tasks for each worker, none waits for this process to send the next.
            for key, task in islice(tasks, 0 if interrupted else 2 * workers - len(running)):
                running[pool.submit(function, task)] = key, task
            if not running:
                return interrupted
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(future.exception(), BrokenExecutor):
                    interrupted.append(running.pop(future))
                else:
                    yield running.pop(future)[0], future.result()
    except BaseException:
        pool.close()
        raise
