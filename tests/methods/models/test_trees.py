"""A stored state depends on its fields, and not on the names or places of its classes."""

import json
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from shapes import blob

import geojax
from geojax import learning
from geojax.learning.whitening import WhiteningState
from geojax.methods.models.migration import upgrade_structure
from geojax.methods.models.trees import join_tree, split_tree, trees_equal

SHAPES = [blob(1, seed) for seed in range(6)]


class Shift(NamedTuple):
    amount: np.ndarray

    def apply(self, rows):
        return rows - self.amount


class Scale(NamedTuple):
    amount: np.ndarray

    def apply(self, rows):
        return rows / self.amount


@dataclass
class Both:
    shift: Shift
    scale: Scale


class ShiftAndScale(learning.Transform):
    def fit(self, inputs, targets, run):
        return Both(Shift(inputs.mean(axis=0)), Scale(inputs.std(axis=0)))

    def transform(self, state, inputs):
        return state.scale.apply(state.shift.apply(inputs))


def test_a_model_opens_after_its_classes_are_renamed_and_moved(tmp_path, monkeypatch, request):
    def method():
        return geojax.compose("shapedna", np.exp, learning.Whitening(), head=learning.KernelRidge())

    configured = geojax.make_method(method(), {"transforms.whitening.components": 3})
    model = geojax.train(SHAPES, configured, labels=list("aaabbb"), out=tmp_path)
    for kind in (WhiteningState, type(model.state), learning.Whitening, learning.KernelRidge):
        assert kind.__name__ not in (tmp_path / "model.json").read_text()
        request.addfinalizer(partial(setattr, kind, "__name__", kind.__name__))
        kind.__name__ = f"Renamed{kind.__name__}"
        monkeypatch.setattr(kind, "__module__", "geojax.learning.svm")
    loaded = geojax.load_model(tmp_path, method())
    assert loaded.method.settings == model.method.settings
    assert isinstance(loaded.state.transforms[-1], WhiteningState)
    np.testing.assert_array_equal(*(m.predict(SHAPES).probabilities for m in (loaded, model)))


def test_a_users_records_keep_their_methods_even_if_they_share_their_fields(tmp_path):
    method = geojax.compose("shapedna", ShiftAndScale())
    model = geojax.train(SHAPES, method, task="retrieve", out=tmp_path)
    loaded = geojax.load_model(tmp_path, method)
    assert list(map(type, loaded.state.transforms[-1])) == [Shift, Scale]
    assert trees_equal(loaded.state, model.state)
    np.testing.assert_array_equal(*(m.describe(SHAPES).descriptors for m in (loaded, model)))


@pytest.mark.parametrize("kind", [Shift, Scale])
def test_a_users_record_of_format_3_keeps_its_class(kind):
    stored = {"tuple": [{"record": kind.__name__, "fields": {"amount": 2.0}}]}
    assert type(join_tree(upgrade_structure(stored), {})[0]) is kind


def test_a_users_record_is_not_mistaken_for_one_of_geojax_with_the_same_fields():
    class Lookalike(NamedTuple):
        centre: int
        projection: int
        axes: int

    structure, arrays = split_tree([Lookalike(1, 2, 3), WhiteningState(1, 2, 3)])
    joined = join_tree(json.loads(json.dumps(structure)), arrays)
    assert list(map(type, joined)) == [Lookalike, WhiteningState]
