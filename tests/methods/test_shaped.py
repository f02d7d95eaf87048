"""A user's descriptor keeps its shape: matrices, dictionaries, and arrays for each vertex."""

from dataclasses import dataclass, field

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
from shapes import blob

import geojax
from geojax import learning, training
from geojax._base.arrays import padded_size
from geojax._base.errors import DataError, UsageError
from geojax.data.collection import gather
from geojax.methods.models.inputs import extract_inputs

LABELS = ["round", "long"] * 4
SHAPES = [
    (vertices * [1 + 2 * (seed % 2), 1, 1], faces)
    for seed in range(8)
    for vertices, faces in [blob(2 + (seed > 3), seed)]
]
MESHES = [geojax.load(shape) for shape in SHAPES]


def cloud(mesh):
    return np.abs(mesh.vertices[:128]) + 0.1


def vertices(mesh):
    return mesh.vertices


def surface(mesh):
    return {"faces": mesh.faces, "points": mesh.vertices, "size": {"area": mesh.area}}


def masked_spread(inputs):
    return (inputs["values"] ** 2).sum(axis=1) / inputs["mask"].sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Watch(learning.Head):
    seen: list = field(default_factory=list)
    calibrates = True

    def fit(self, inputs, targets, run):
        self.seen.append(inputs)

    def transform(self, state, inputs):
        return self.probabilities(state, inputs)

    def probabilities(self, state, inputs):
        self.seen.append(inputs)
        return np.full((len(inputs["mask"] if isinstance(inputs, dict) else inputs), 2), 0.5)


class PointNet(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        features = nn.relu(nn.Dense(16)(inputs["values"]))
        return jnp.max(features, axis=1, where=inputs["mask"][..., None], initial=0)


def given_to_head(function, *steps, shapes=SHAPES, settings=None):
    head = Watch()
    method = geojax.compose(function, *steps, head=head)
    geojax.train(shapes, method, labels=LABELS[: len(shapes)], settings=settings, jobs=1)
    return head.seen[0]


def test_a_cloud_arrives_unscaled_and_a_vector_standardised():
    clouds = np.array(list(map(cloud, MESHES)))
    np.testing.assert_array_equal(given_to_head(cloud), clouds)
    np.testing.assert_array_equal(given_to_head(cloud, np.log), np.log(clouds))
    flat = given_to_head(lambda mesh: cloud(mesh).ravel())
    np.testing.assert_allclose(flat.std(axis=0), 1)
    np.testing.assert_array_equal(given_to_head(cloud, settings={"keep_shape": False}), flat)


def test_a_dictionary_arrives_with_a_mask_for_each_length():
    inputs = given_to_head(surface)
    assert inputs.keys() == {"faces", "faces_mask", "points", "mask", "size"}
    assert inputs["faces"].dtype.kind == "i" and not inputs["points"][~inputs["mask"]].any()
    assert inputs["mask"].shape == (8, padded_size(max(len(mesh.vertices) for mesh in MESHES)))
    for row, mesh in enumerate(MESHES):
        np.testing.assert_array_equal(inputs["points"][row, inputs["mask"][row]], mesh.vertices)
        np.testing.assert_array_equal(inputs["faces"][row, inputs["faces_mask"][row]], mesh.faces)
        assert inputs["size"]["area"][row] == mesh.area


def test_the_training_shapes_decide_what_is_padded():
    scaled = [(SHAPES[0][0] * 2**power, SHAPES[0][1]) for power in range(4)]
    inputs = given_to_head(vertices, shapes=scaled)
    assert inputs["mask"].sum(axis=1).tolist() == [len(MESHES[0].vertices)] * 4
    count = len(MESHES[4].vertices)  # as many points as some shapes happen to have vertices
    method = geojax.compose(lambda mesh: np.resize(mesh.vertices, (count, 3)), head=Watch())
    model = geojax.train(SHAPES, method, labels=LABELS, jobs=1)
    model.probabilities(extract_inputs(method, gather(SHAPES[4]), 1, supervised=True).descriptors)
    assert method.head.seen[-1].shape == (1, count, 3)


@pytest.mark.parametrize("steps", [(), (learning.Whitening(),), (np.sqrt, learning.PCA(3))])
def test_the_parts_that_take_rows_get_a_matrix_flattened(steps):
    for task in ("classify", "retrieve"):
        methods = (geojax.compose(f, *steps) for f in (cloud, lambda mesh: cloud(mesh).ravel()))
        models = [geojax.train(SHAPES, m, labels=LABELS, task=task, jobs=1) for m in methods]
        np.testing.assert_array_equal(*(m.describe(SHAPES, jobs=1).descriptors for m in models))


def test_a_transform_pools_what_is_padded():
    rows = geojax.describe(SHAPES, geojax.compose(vertices, masked_spread), scored=True, jobs=1)
    expected = [(mesh.vertices**2).mean(axis=0) for mesh in MESHES]
    np.testing.assert_allclose(rows.descriptors, expected)


def test_a_network_on_vertices_is_stored_and_ignores_the_padding(tmp_path):
    head = learning.NetworkClassifier(
        PointNet(), schedule=training.Schedule(steps=60, learning_rate=0.02)
    )
    method = geojax.compose(vertices, head=head)
    geojax.train(SHAPES, method, labels=LABELS, jobs=1).save(tmp_path / "model")
    model = geojax.load_model(tmp_path / "model", method)
    together = model.predict(SHAPES, jobs=1)
    assert list(together.labels) == LABELS
    np.testing.assert_allclose(
        model.predict(SHAPES[0]).probabilities[0], together.probabilities[0], atol=1e-5
    )


def test_describe_keeps_the_arrays(tmp_path):
    clouds = geojax.describe(SHAPES, cloud, jobs=1)
    assert (clouds.arrays.shape, clouds.descriptors.shape) == ((8, 128, 3), (8, 384))
    found = geojax.describe(SHAPES, surface, jobs=1)
    for points, mesh in zip(found.descriptors["points"], MESHES, strict=True):
        np.testing.assert_array_equal(points, mesh.vertices)
    found.save(tmp_path / "arrays.npz")
    with np.load(tmp_path / "arrays.npz") as stored:
        assert stored["counts.points"].tolist() == [len(mesh.vertices) for mesh in MESHES]
        np.testing.assert_array_equal(stored["descriptors.size.area"], [m.area for m in MESHES])
    with pytest.raises(UsageError, match=r"write a \.npz"):
        found.save(tmp_path / "arrays.csv")


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (geojax.compose(vertices), "as long for every shape.*NetworkClassifier"),
        (geojax.compose(vertices, lambda inputs: inputs), "pools its arrays under their mask"),
        (geojax.compose(lambda m: m.vertices.T, head=Watch()), "only in their first axis"),
        (geojax.compose(lambda m: {"mask": m.vertices}, head=Watch()), "rename it"),
        (geojax.compose(lambda m: {str(len(m.faces)): 1}, head=Watch()), "the same keys"),
        (geojax.compose(lambda m: {0: 1}), "keys must be text"),
        (geojax.compose(lambda m: {"a": None}), "real numbers for 'a'"),
    ],
)
def test_the_error_of_a_result_that_does_not_fit_gives_the_remedy(method, cause):
    with pytest.raises(DataError, match=cause):
        geojax.train(SHAPES, method, labels=LABELS, jobs=1)
