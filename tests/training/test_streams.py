import threading
from typing import NamedTuple

import flax.linen as linen
import jax
import numpy as np
import optax
import pytest
from flax import struct
from hypothesis import given
from hypothesis import strategies as st

from geojax import nn
from geojax._base.errors import DataError, UsageError
from geojax.learning.networks import train_stage
from geojax.training import Run, Schedule, Stream, train
from geojax.training.batching import BatchOrder

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(23, 6, 3))
LABELS = np.arange(23) % 3
BUCKETS = np.where(np.arange(23) % 5, 4, 6)  # the number of points that an example keeps


@struct.dataclass
class Cloud:
    points: jax.Array
    name: str = struct.field(pytree_node=False, default="cloud")


class Pooled(linen.Module):
    @linen.compact
    def __call__(self, cloud):
        return linen.Dense(3)(cloud.points).max(axis=1)


def read(indices):
    return Cloud(POINTS[indices]), LABELS[indices]


def read_bucket(indices):
    (count,) = set(BUCKETS[indices])
    return Cloud(POINTS[indices, :count]), LABELS[indices]


def jitter(key, cloud, label):
    return Cloud(cloud.points + 0.1 * jax.random.normal(key, cloud.points.shape)), label


def fit(data, **options):
    defaults = {"optimiser": optax.sgd(0.1), "steps": 30, "batch_size": 5, "check_every": 10}
    return train(Pooled(), nn.CrossEntropy(), data, **defaults | options)


@given(st.lists(st.integers(-1, 2), min_size=1, max_size=40), st.integers(1, 9), st.integers(1, 4))
def test_an_epoch_shows_each_example_once_in_batches_of_one_bucket(buckets, batch_size, devices):
    buckets = np.array(buckets)
    order, seen, rows = BatchOrder(len(buckets), buckets, batch_size, 3), [], {}
    for step in range(order.per_epoch, 2 * order.per_epoch):
        indices, is_real = order.batch(step, devices)
        (bucket,) = set(buckets[indices])
        assert rows.setdefault(bucket, len(indices)) == len(indices) and len(indices) % devices == 0
        alone, is_real_alone = BatchOrder(len(buckets), buckets, batch_size, 3).batch(step)
        assert indices[is_real].tolist() == alone[is_real_alone].tolist()
        assert is_real.sum() <= batch_size
        seen += indices[is_real].tolist()
    assert sorted(seen) == list(range(len(buckets)))


def test_the_batches_of_all_buckets_are_shuffled_together():
    order = BatchOrder(200, np.arange(200) // 100, 1)
    assert 30 < sum(order.batch(step)[0][0] < 100 for step in range(100)) < 70


def test_a_stream_trains_and_validates_like_its_arrays():
    arrays, stream = read(np.arange(23)), Stream(read, 23)
    expected, streamed = (fit(data, validation=data, augment=jitter) for data in (arrays, stream))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5),
        *((each.variables, each.metrics, each.validation) for each in (expected, streamed)),
    )
    assert not [thread for thread in threading.enumerate() if "geojax-stream" in thread.name]


def test_buckets_are_compiled_once_and_validated_without_padding_or_augmentation():
    traced = []

    def augment(key, cloud, label):
        traced.append(cloud.points.shape)
        return jitter(key, cloud, label)

    stream = Stream(read_bucket, 23, BUCKETS)
    trained = fit(stream, validation=stream, augment=augment)
    assert sorted(traced) == [(4, 3), (6, 3)]
    logits = np.concatenate([trained.apply(read_bucket([i])[0]) for i in range(23)])
    losses = optax.losses.softmax_cross_entropy_with_integer_labels(logits, LABELS)
    assert trained.validation["loss"][-1] == pytest.approx(float(losses.mean()), rel=1e-5)


def test_augmentation_draws_anew_for_each_step_and_example():
    class Pair(NamedTuple):
        first: np.ndarray
        second: np.ndarray

    def augment(key, pair, targets):
        return pair._replace(first=jax.random.normal(key, (1,))), targets

    def loss(module, batch):
        draws, own = batch.inputs.first[:, 0], jax.vmap(jax.random.normal)(batch.keys)
        return module(batch.inputs.second), {"mean": draws, "shared": draws * own}

    data = Pair(np.zeros((16, 1)), np.zeros((16, 1)))
    metrics = train(linen.Dense(1), loss, data, steps=400, augment=augment).metrics
    assert metrics["mean"].std() == pytest.approx(1 / 4, rel=0.15)
    assert abs(metrics["shared"].mean()) < 0.05


def test_a_stage_counts_the_epochs_of_a_stream_in_its_own_batches():
    seen = []
    stream = Stream(lambda indices: seen.extend(indices) or read_bucket(indices), 23, BUCKETS)
    train_stage(Pooled(), nn.CrossEntropy(), stream, Schedule(0, 1, 32), Run(), augment=jitter)
    assert set(seen) == set(range(23))


def spoilt(example, points=0.0, label=0):
    def read_spoilt(indices):
        is_bad = indices == example
        cloud = Cloud(np.where(is_bad[:, None, None], points, POINTS[indices]))
        return cloud, np.where(is_bad, label, LABELS[indices])

    return Stream(read_spoilt, 23)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: Stream(POINTS, 23), UsageError, "must be a function"),
        (lambda: Stream(read, 0), UsageError, "1 or more"),
        (lambda: Stream(read, 23, [0, 1]), UsageError, "each of the 23"),
        (lambda: fit(Stream(lambda _: read([0, 1]), 23)), DataError, "2 rows for 1"),
        (lambda: fit(spoilt(7, label=-1)), DataError, "from 0 to 2"),
        (lambda: fit(spoilt(7, points=np.nan)), DataError, "holds NaN"),
        (lambda: fit(Stream(read, 24)), IndexError, "23"),
        (lambda: fit(Stream(read, 23), augment=lambda _, x, y: x), UsageError, "must return"),
    ],
)
def test_a_bad_stream_gives_a_clear_error(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
