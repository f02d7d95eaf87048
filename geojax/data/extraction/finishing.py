"""The last step of two-stage descriptors, in a thread, so that the workers need not wait for it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from geojax.data.extraction.tasks import Result, store_results
from geojax.descriptors.contract import Descriptor, TwoStage

_MOST_WAITING = 32  # batches, which bounds the memory


@contextmanager
def storing(descriptors: Sequence[Descriptor]) -> Iterator[Callable[[Result], None]]:
    """Gives a function that takes workers' results. All are in the cache once the block is left."""
    size = max((d.batch_size for d in descriptors if isinstance(d, TwoStage)), default=0)
    batch: list[Result] = []
    waiting: deque[Future[None]] = deque()

    def store(result: Result) -> None:
        if not size:
            return store_results([result], descriptors)
        batch.append(result)
        if len(batch) == size:
            waiting.append(thread.submit(store_results, batch.copy(), descriptors))
            batch.clear()
        while waiting and (waiting[0].done() or len(waiting) > _MOST_WAITING):
            waiting.popleft().result()
        return None

    thread = ThreadPoolExecutor(1)
    try:
        yield store
        for future in waiting:
            future.result()
        store_results(batch, descriptors)
    finally:
        thread.shutdown(cancel_futures=True)
