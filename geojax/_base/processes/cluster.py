"""Running one function over many tasks on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import TypeVar

from geojax._base.errors import DataError, UsageError, one_line

Key = TypeVar("Key")
Task = TypeVar("Task")
Result = TypeVar("Result")

_UNDER_WAY_PER_THREAD = 4
_PATIENCE = "10s"


def map_on_cluster(
    function: Callable[[Task], Result], tasks: Iterator[tuple[Key, Task]], address: str
) -> Iterator[tuple[Key, Result | None]]:
    """Call `function` on each of the `tasks`, on the workers of the scheduler at `address`.

    Yields each task's key and result as it finishes, or None if it kills worker after worker.
    Dask gives a lost worker's tasks to the others.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise UsageError("--scheduler needs Dask: install geojax with its extra `dask`") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"no Dask scheduler answers at {address} ({one_line(error)})") from error
    with client:
        running, keys = as_completed(loop=client.loop), dict[object, Key]()

        def top_up() -> None:
            # Results wait in memory, so few are asked for ahead. Workers may still be joining.
            threads = max(1, sum(client.nthreads().values()))
            room = max(0, _UNDER_WAY_PER_THREAD * threads - len(keys))
            for key, task in islice(tasks, room):
                future = client.submit(_call, function, _Sealed(task), pure=False)
                keys[future.key] = key
                running.add(future)

        top_up()
        for future in running:
            try:
                result = future.result()
            except KilledWorker:
                result = None
            except (CancelledError, OSError) as error:
                raise DataError(f"lost the Dask scheduler at {address}: run this again") from error
            except ImportError as error:
                raise DataError(f"a Dask worker lacks geojax or a part of it ({error})") from error
            key = keys.pop(future.key)
            top_up()
            yield key, result


class _Sealed:
    """Dask looks inside tuples and lists, and would rebuild them."""

    def __init__(self, task: object) -> None:
        self.task = task


def _call(function: Callable[..., Result], sealed: _Sealed) -> Result:
    return function(sealed.task)
