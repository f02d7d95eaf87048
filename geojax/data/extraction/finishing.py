"""Store workers' results, and run the second stage of two-stage descriptors on them.

The second stage, such as an image network, runs in a thread so that workers need not wait for it.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from geojax.data.extraction.tasks import ExtractionResult, store_results
from geojax.descriptors.contract import Descriptor, TwoStage

# How many batches may wait for the second stage. It bounds the memory that they take.
_MAX_WAITING_BATCHES = 32


@contextmanager
def result_writer(
    descriptors: Sequence[Descriptor],
) -> Iterator[Callable[[ExtractionResult], None]]:
    """Yield a function that takes one worker's result and stores it in the cache.

    Results of two-stage `descriptors` are collected into batches. Everything has been stored when
    the block ends.
    """
    size = max((d.batch_size for d in descriptors if isinstance(d, TwoStage)), default=0)
    batch: list[ExtractionResult] = []
    waiting: deque[Future[None]] = deque()

    def store(result: ExtractionResult) -> None:
        if not size:
            return store_results([result], descriptors)
        batch.append(result)
        if len(batch) == size:
            waiting.append(thread.submit(store_results, batch.copy(), descriptors))
            batch.clear()
        while waiting and (waiting[0].done() or len(waiting) > _MAX_WAITING_BATCHES):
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
