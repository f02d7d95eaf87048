"""Mapping one function over many tasks on a Dask cluster."""

import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from typing import TypeVar

from geojax._base.errors import DataError, one_line
from geojax._base.optional import require
from geojax._base.processes.accelerator import keep_to_cpu

Key = TypeVar("Key")
Task = TypeVar("Task")
Result = TypeVar("Result")

# How many tasks are submitted ahead for each worker thread. It is small, since finished results
# wait in the cluster's memory.
_MAX_PENDING_PER_THREAD = 4
# How long to wait for the scheduler to answer.
_CONNECT_TIMEOUT = "10s"


def map_on_cluster(
    function: Callable[[Task], Result], tasks: Iterator[tuple[Key, Task]], address: str
) -> Iterator[tuple[Key, Result | None]]:
    """Call `function` on each of the `tasks`, on the workers of the scheduler at `address`.

    Yields each task's key and result as it finishes. Dask gives a lost worker's tasks to the
    others, and the result is None only for a task that kills one worker after another.
    """
    distributed = require("distributed")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"no Dask scheduler answers at {address} ({one_line(error)})") from error
    with client:
        running, keys = distributed.as_completed(loop=client.loop), dict[object, Key]()

        def submit_more() -> None:
            # Workers may still be joining, so their threads are counted anew each time.
            threads = max(1, sum(client.nthreads().values()))
            room = max(0, _MAX_PENDING_PER_THREAD * threads - len(keys))
            for key, task in islice(tasks, room):
                # A partial hides the task from Dask, which would rebuild its tuples and lists.
                future = client.submit(
                    partial(_call_on_cpu, _process(), function, task), pure=False
                )
                keys[future.key] = key
                running.add(future)

        submit_more()
        for future in running:
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = None
            except (CancelledError, OSError) as error:
                raise DataError(f"lost the Dask scheduler at {address}: run this again") from error
            except ImportError as error:
                raise DataError(f"a Dask worker lacks geojax or a part of it ({error})") from error
            key = keys.pop(future.key)
            submit_more()
            yield key, result


def _process() -> tuple[str, int]:
    """Return what identifies this process in a cluster: its machine's name, and its id."""
    return socket.gethostname(), os.getpid()


def _call_on_cpu(caller: tuple[str, int], function: Callable[[Task], Result], task: Task) -> Result:
    """Call a `function` on a `task` in a worker, in which any JAX code must stay on the CPU.

    A worker that is a thread of the `caller`'s own process is left as it is.
    """
    if _process() != caller:
        keep_to_cpu()
    return function(task)
