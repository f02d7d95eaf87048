"""Store workers' results, and run the second stage of two-stage descriptors on them.

The second stage, such as an image network, runs in a thread so that workers need not wait for it.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from geojax.data.extraction.tasks import ExtractionResult, store_results
from geojax.descriptors.contract import Descriptor, TwoStage

# How many shapes may wait for the second stage, unless two batches are more. It bounds the memory
# that they take.
_MAX_WAITING_SHAPES = 64


@contextmanager
def result_writer(
    descriptors: Sequence[Descriptor],
) -> Iterator[Callable[[ExtractionResult], None]]:
    """Yield a function that takes one worker's result and stores it in the cache.

    Results of two-stage `descriptors` are collected into batches. Everything has been stored when
    the block ends.
    """
    two_stage = {d.name: d for d in descriptors if isinstance(d, TwoStage)}
    collected: list[ExtractionResult] = []
    waiting: deque[Future[None]] = deque()
    thread = ThreadPoolExecutor(1)

    @cache
    def batch_size() -> Future[int]:
        # Asking starts JAX, which takes seconds. So it is done in the thread, and only if needed.
        return thread.submit(lambda: max(d.batch_size() for d in two_stage.values()))

    def store(result: ExtractionResult) -> None:
        if not any(own.identity["descriptor"] in two_stage for own, _ in result.unstored):
            return store_results([result], descriptors)
        collected.append(result)
        if not batch_size().done() and len(collected) < _MAX_WAITING_SHAPES:
            return None
        size = batch_size().result()
        while len(collected) >= size:
            waiting.append(thread.submit(store_results, collected[:size], descriptors))
            del collected[:size]
        while waiting and (waiting[0].done() or len(waiting) > max(_MAX_WAITING_SHAPES / size, 2)):
            waiting.popleft().result()
        return None

    try:
        yield store
        for future in waiting:
            future.result()
        store_results(collected, descriptors)
    finally:
        thread.shutdown(cancel_futures=True)
