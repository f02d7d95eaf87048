"""Feeding examples to the compiled updates and to validation, from memory or from a stream."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, Self

import jax
import numpy as np

from geojax.training.batching import BatchOrder
from geojax.training.devices import DeviceGroup, compile_once
from geojax.training.examples import Examples
from geojax.training.steps import (
    Rows,
    TrainState,
    Updater,
    compile_batch_metrics,
    compile_metrics,
    compile_update,
    compile_updates,
)
from geojax.training.streams import Source, Stream

# The number of batches of a stream that are read ahead of the step that is running.
_READ_AHEAD = 2
# The number of validation examples in memory that are scored at a time, which bounds the memory.
_VALIDATION_BLOCK = 1024


class Feeder:
    """Runs the updates between two checks, and the validation at a check.

    Use it in a `with` block, which ends the thread that reads the streams.

    Args:
        updater: What one update does.
        group: The devices.
        data: The training examples, and those for validation or None.
        order: The batches of the training examples.
        steps: The number of the first step that will be asked for, the total, and the most steps
            that will be asked for at once.
        check: A function that raises an error if a stream's batch does not suit the loss.
        key: The random key from which each step's is derived.
    """

    def __init__(
        self,
        updater: Updater,
        group: DeviceGroup,
        data: tuple[Source, Source | None],
        order: BatchOrder,
        steps: tuple[int, int, int],
        check: Callable[[Examples], None],
        key: jax.Array,
    ) -> None:
        self._updater, self._group, self._order, self._check = updater, group, order, check
        self._source, self._held_out = data
        first, total, self._max_steps = steps
        self._key, self._key_data = key, group.replicate(np.asarray(jax.random.key_data(key)))
        # One thread reads both streams, so that a user's `read` need not be thread-safe.
        self._reader = ThreadPoolExecutor(1, "geojax-stream")
        if isinstance(self._source, Stream):
            self._batches = self._read_ahead(self._source, order, range(first, total))
        else:
            self._on_devices = group.replicate(self._source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.shutdown(cancel_futures=True)

    def run_steps(
        self, state: TrainState, first: int, count: int
    ) -> tuple[TrainState, dict[str, np.ndarray]]:
        """Make `count` updates from step `first`, and return the state and each step's metrics."""
        run = self._run_on_stream if isinstance(self._source, Stream) else self._run_in_memory
        return run(self._group.replicate(state), first, count)

    def validate(self, state: TrainState) -> dict[str, float]:
        """Return each metric's mean over the validation examples, without dropout."""
        if self._held_out is None:
            return {}
        if isinstance(self._held_out, Stream):
            scores, sizes = self._score_stream(state, self._held_out)
        else:
            scores, sizes = self._score_in_memory(state, self._held_out)
        return {name: float(np.average([s[name] for s in scores], 0, sizes)) for name in scores[0]}

    def check_batch(self, step: int) -> None:
        """Raise a `DataError` if the batch of a `step` holds NaN.

        A stream is not searched for NaN as it is read, which would slow every step.
        """
        indices = self._order.batch  # looked up in the reader's thread, which owns the order
        self._reader.submit(lambda: self._source.rows(indices(step)[0]).check_finite()).result()

    def _run_in_memory(self, state: TrainState, first: int, count: int) -> Any:
        """Make all the updates in one compiled call, which picks its batches on the devices."""
        group = self._group
        updates = compile_once(compile_updates, self._updater, group)
        steps = range(first, first + self._max_steps)  # always as many, so it is compiled once
        batches = zip(*(self._order.batch(step, len(group)) for step in steps), strict=True)
        by_device = (np.stack(part, axis=1) for part in batches)  # a column for each step
        indices, is_real = (group.split(group.share(part), len(part)) for part in by_device)
        arguments = self._on_devices, indices, is_real, self._key_data, first, count
        state, metrics = jax.device_get(updates(state, *arguments))
        return state, {name: values[:count] for name, values in metrics.items()}

    def _run_on_stream(self, state: TrainState, first: int, count: int) -> Any:
        """Start one update for each batch, and wait for the devices only after the last."""
        update = compile_once(compile_update, self._updater, self._group, self._source.size)
        metrics = []
        for step, rows in enumerate(islice(self._batches, count), first):
            state, values = update(state, rows, self._key_data, step)
            metrics.append(values)
        state, metrics = jax.device_get((state, metrics))
        return state, {name: np.array([each[name] for each in metrics]) for name in metrics[0]}

    def _score_in_memory(self, state: TrainState, examples: Examples) -> Any:
        """Return the metrics of each block of the `examples`, and the sizes of the blocks."""
        score = compile_once(compile_metrics, self._updater.objective)
        starts = range(0, examples.size, _VALIDATION_BLOCK)
        blocks = [examples.rows(slice(start, start + _VALIDATION_BLOCK)) for start in starts]
        scores = [score(state, block, self._key) for block in blocks]
        # Machines may round differently, and all processes must stop at the same check.
        return self._group.from_leader(scores), [block.size for block in blocks]

    def _score_stream(self, state: TrainState, stream: Stream) -> Any:
        """Return the metrics of each batch of a `stream`, and the sizes of the batches."""
        score = compile_once(compile_batch_metrics, self._updater.objective, self._group)
        order = BatchOrder(stream.size, stream.buckets, self._order.batch_size)
        variables = self._group.replicate(state._replace(optimiser=()))
        batches = self._read_ahead(stream, order, range(order.per_epoch))
        scored = [score(variables, rows, self._key_data) for rows in batches]
        return zip(*jax.device_get(scored), strict=True)

    def _read_ahead(self, stream: Stream, order: BatchOrder, steps: range) -> Iterator[Rows]:
        """Yield the batch of each of the `steps` on the devices, and prefetch the next few."""

        def read(step: int) -> Rows:
            indices, is_real = order.batch(step, len(self._group))
            own = self._group.share(indices)
            self._check(examples := stream.rows(own))
            return self._group.split(Rows(examples, own, self._group.share(is_real)), len(indices))

        pending: deque[Future[Rows]] = deque()
        for step in steps:
            pending.append(self._reader.submit(read, step))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
