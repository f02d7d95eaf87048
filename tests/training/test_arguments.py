import flax.linen
import numpy as np
import optax
import pytest

from geojax import GeojaxError, nn, training

X, Y = np.eye(4), np.array([0, 1, 0, 1])


@pytest.mark.parametrize("targets", [2 * Y - 1, Y + 1, Y[:, None], np.eye(2)[Y], Y / 2, None])
def test_labels_that_are_not_numbered_from_zero_are_refused(targets):
    with pytest.raises(GeojaxError, match="from 0 to 1"):
        training.train(flax.linen.Dense(2), nn.CrossEntropy(), (X, targets))


def test_a_class_or_factory_in_place_of_an_object_is_refused():
    with pytest.raises(GeojaxError, match=r"write CrossEntropy\("):
        training.train(flax.linen.Dense(2), nn.CrossEntropy, (X, Y))
    with pytest.raises(GeojaxError, match="needs its learning rate"):
        training.train(flax.linen.Dense(2), nn.CrossEntropy(), (X, Y), optax.adamw)


def test_dropout_that_cannot_be_turned_off_gives_a_clear_error():
    module = flax.linen.Sequential(
        (flax.linen.Dense(2), flax.linen.Dropout(0.5, deterministic=False))
    )
    with pytest.raises(GeojaxError, match="deterministic=not train"):
        training.train(module, nn.CrossEntropy(), (X, Y), steps=1).apply(X)
