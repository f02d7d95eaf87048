"""Choosing the examples of each step's batch."""

import numpy as np
from jaxtyping import Bool, Int


class BatchOrder:
    """The batches of every epoch, as a function of the seed and the step.

    Nothing else enters, so neither a restart nor the number of devices changes a step's batch. A
    batch holds examples of one bucket, and the batches of a bucket differ in size by one at most.

    Args:
        size: The number of examples.
        buckets: The bucket of each example, or None if they all share one.
        batch_size: The most examples in one batch.
        seed: Decides the order in each epoch.

    Attributes:
        batch_size: As given.
        per_epoch: The number of batches in an epoch.
    """

    def __init__(
        self, size: int, buckets: Int[np.ndarray, " size"] | None, batch_size: int, seed: int = 0
    ) -> None:
        self._size, self._buckets, self._seed = size, buckets, seed
        counts = np.array([size]) if buckets is None else np.unique(buckets, return_counts=True)[1]
        self._ends = np.cumsum(counts)
        self._batches = -(-counts // batch_size)
        self._first_batches = np.cumsum(self._batches) - self._batches
        self.batch_size, self.per_epoch = batch_size, int(self._batches.sum())
        self._epoch = -1

    def batch(
        self, step: int, devices: int = 1
    ) -> tuple[Int[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]:
        """Return the indices of the examples at a `step`, and a mask that is False for padding.

        The padding repeats examples of the batch. It gives every batch of a bucket the same number
        of rows, which is a multiple of the number of `devices`.
        """
        epoch, position = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            self._shuffle(epoch)
        number = self._batch_order[position]
        bucket = self._first_batches.searchsorted(number, "right") - 1
        members, batches = self._members[bucket], self._batches[bucket]
        chosen = members[number - self._first_batches[bucket] :: batches]
        largest = -(-len(members) // batches)
        rows = np.arange(-(-largest // devices) * devices)
        return chosen[rows % len(chosen)], rows < len(chosen)

    def _shuffle(self, epoch: int) -> None:
        """Draw the order of the examples in each bucket, and of all batches, for one `epoch`."""
        generator = np.random.default_rng([self._seed, epoch])
        order = generator.permutation(self._size).astype(np.int32)
        self._epoch, self._members, self._batch_order = epoch, [order], np.arange(self.per_epoch)
        if self._buckets is not None and len(self._ends) > 1:
            by_bucket = order[np.argsort(self._buckets[order], kind="stable")]
            self._members = np.split(by_bucket, self._ends[:-1])
            generator.shuffle(self._batch_order)
