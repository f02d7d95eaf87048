"""Running one function over many tasks in processes that may die."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

import loky

from geojax.errors import check_count
from geojax.extraction.scheduler import Result, Task, map_on_cluster

# A number of processes (by default one for each core), or the address of a Dask scheduler.
Jobs = int | str | None

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
     "OPENCV_FOR_THREADS_NUM"), "1"
)  # fmt: skip
_IDLE_SECONDS = 120
_TRIES_ALONE = 2


def map_in_workers(
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: Jobs
) -> Iterator[tuple[int, Result | None]]:
    """Yield each task's index and result as it finishes, or None if it kills its worker.

    A death takes the whole pool along, so the tasks that were under way run again one by one.
    """
    check_count("jobs", jobs)
    if isinstance(jobs, str):
        yield from map_on_cluster(function, tasks, jobs) if tasks else ()
        return
    workers = jobs or loky.cpu_count()
    waiting = deque(range(len(tasks)))
    while waiting:
        suspects: list[int] = []
        yield from _until_broken(function, tasks, waiting, min(workers, len(tasks)), suspects)
        for suspect in suspects:
            for _ in range(_TRIES_ALONE):
                if finished := list(_until_broken(function, tasks, deque([suspect]), 1, [])):
                    break
            yield finished[0] if finished else (suspect, None)


def _until_broken(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    waiting: deque[int],
    workers: int,
    suspects: list[int],
) -> Iterator[tuple[int, Result]]:
    """Work through `waiting`. If the pool breaks, put what was under way in `suspects`."""
    pool = loky.get_reusable_executor(
        workers,
        timeout=_IDLE_SECONDS,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
        env=ONE_THREAD,
    )
    running: dict[Future[Any], int] = {}
    try:
        while waiting or running:
            while waiting and len(running) < 2 * workers:
                running[pool.submit(function, tasks[waiting[0]])] = waiting[0]
                waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                result = future.result()
                yield running.pop(future), result
    except BrokenExecutor:
        suspects.extend(running.values())
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
