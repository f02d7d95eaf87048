"""Reading glTF: accessors, compression, instances, morphs and skins."""

import json

import DracoPy
import meshoptimizer
import numpy as np
import pytest
from scenes import Gltf, plain_gltf
from scipy.spatial.transform import Rotation
from shapes import assert_same_triangles, blob, box, together, write

import geojax
from geojax._base.errors import ShapeError
from geojax.mesh.io import meshopt
from geojax.mesh.io.reading import parse, read_file

SHAPE = VERTICES, FACES = blob(1)
ROTATION = Rotation.from_rotvec([0.3, -1, 0.5])


@pytest.fixture
def read(tmp_path):
    return lambda text: parse(read_file(write(tmp_path / "a.gltf", text)))


@pytest.mark.parametrize(
    ("kind", "largest"), [("i1", 127), ("u1", 255), ("i2", 32767), ("u2", 65535)]
)
def test_normalised_positions(read, kind, largest):
    file, unit = Gltf(), VERTICES / 4 + 0.5 * kind.startswith("u")
    primitive = file.primitive(*SHAPE)
    primitive["attributes"]["POSITION"] = file.accessor(
        (unit * largest).round(), kind, normalized=True
    )
    assert_same_triangles(read(file.text(primitive)), (unit, FACES), 1 / largest)


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_positions(read, has_base):
    file, rows = Gltf(), np.arange(0, len(VERTICES), 1 + has_base, dtype="u2")
    base = VERTICES.copy()
    base[rows] = 9
    sparse = {
        "count": len(rows),
        "indices": {"bufferView": file.view(rows.tobytes()), "componentType": 5123},
        "values": {"bufferView": file.view(VERTICES[rows].astype("f4").tobytes())},
    }
    primitive = file.primitive(*SHAPE)
    primitive["attributes"]["POSITION"] = file.accessor(base, stored=has_base, sparse=sparse)
    assert_same_triangles(read(file.text(primitive)), SHAPE)


def test_draco(read):
    file = Gltf()
    packed = DracoPy.encode(VERTICES, FACES, quantization_bits=16)
    draco = {"bufferView": file.view(packed), "attributes": {"POSITION": 0}}
    primitive = {
        "attributes": {"POSITION": file.accessor(VERTICES, stored=False)},
        "indices": file.accessor(FACES.ravel(), "u2", stored=False),
        "extensions": {"KHR_draco_mesh_compression": draco},
    }
    assert_same_triangles(read(file.text(primitive)), SHAPE, 1e-4)
    file.data = file.data[:40] + bytes(len(file.data) - 40)
    with pytest.raises(ShapeError, match="Draco data that is damaged"):
        read(file.text(primitive))


def test_meshopt(read):
    file = Gltf()
    primitive = file.primitive(*SHAPE)
    streams = (
        (meshoptimizer.encode_index_buffer(FACES.ravel()), FACES.size, 4, "TRIANGLES"),
        (
            meshoptimizer.encode_vertex_buffer(VERTICES.astype("f4")),
            len(VERTICES),
            12,
            "ATTRIBUTES",
        ),
    )
    for view, (packed, count, stride, mode) in zip(file.views[:2], streams, strict=True):
        about = file.views[file.view(packed)] | {"count": count, "byteStride": stride, "mode": mode}
        view |= {"buffer": 1, "extensions": {"EXT_meshopt_compression": about}}
    assert_same_triangles(read(file.text(primitive)), SHAPE)


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("seed", range(12))
def test_meshopt_attributes_agree_with_the_reference(seed, version):
    rng, kind = np.random.default_rng(seed), ("u1", "u2", "f4")[seed % 3]
    steps = rng.normal(size=(rng.integers(1, 900), 12)) * 10.0 ** rng.integers(-3, 3, 12)
    values = (
        (np.abs(steps.cumsum(axis=0)) % 60_000).astype("u2" if kind == "u1" else kind).astype(kind)
    )
    meshoptimizer.encode_vertex_version(version)
    packed = memoryview(meshoptimizer.encode_vertex_buffer(values))
    layout = len(values), values[0].nbytes, "ATTRIBUTES", None
    assert meshopt.decode(packed, *layout) == values.tobytes()
    with pytest.raises(ShapeError, match="damaged"):
        meshopt.decode(packed[:-3], *layout)


@pytest.mark.parametrize("seed", range(6))
def test_meshopt_indices_agree_with_the_reference(seed):
    rng, (vertices, faces) = np.random.default_rng(seed), blob(3)
    indices = (faces if seed % 2 else rng.permutation(faces)).ravel().astype("u4")
    if seed > 1:  # in the order that encoders choose, twice over
        meshoptimizer.optimize_vertex_cache(indices, indices.copy(), len(indices), len(vertices))
        indices = np.argsort(np.argsort(np.unique(indices, return_index=True)[1]))[indices]
        indices = np.tile(indices, 2).astype("u4")
    packed, count = meshoptimizer.encode_index_buffer(indices), len(indices)
    expected = meshoptimizer.decode_index_buffer(count, 4, packed)
    assert meshopt.decode(memoryview(packed), count, 4, "TRIANGLES", None) == expected.tobytes()
    packed = meshoptimizer.encode_index_sequence(indices)
    assert meshopt.decode(memoryview(packed), count, 4, "INDICES", None) == indices.tobytes()


def test_meshopt_filters_agree_with_the_reference():
    rng = np.random.default_rng(0)
    shorts = np.column_stack([rng.integers(-1000, 1000, (50, 3)), 2044 + np.arange(50) % 4])
    words = rng.integers(-20, 20, (50, 2)) << 24 | rng.integers(2**24, size=(50, 2))
    for name, values, kind, reference in (
        ("QUATERNION", shorts.astype("i2"), "i2", meshoptimizer.decode_filter_quat),
        ("EXPONENTIAL", words.astype("i4"), "f4", meshoptimizer.decode_filter_exp),
    ):
        packed = memoryview(meshoptimizer.encode_vertex_buffer(values))
        found = np.frombuffer(meshopt.decode(packed, 50, 8, "ATTRIBUTES", name), kind)
        np.testing.assert_allclose(
            found, reference(values, 50, 8).view(kind).ravel(), atol=kind == "i2"
        )


@pytest.mark.parametrize(
    ("mode", "faces"),
    [(5, [[0, 1, 2], [1, 3, 2], [2, 3, 4]]), (6, [[0, 1, 2], [0, 2, 3], [0, 3, 4]])],
)
def test_strips_and_fans(read, mode, faces):
    file = Gltf()
    primitive = {"attributes": {"POSITION": file.accessor(VERTICES[:5])}, "mode": mode}
    assert read(file.text(primitive)).faces.tolist() == faces


def test_instances_are_placed_within_their_node(read):
    file = Gltf()
    attributes = {
        "TRANSLATION": file.accessor([[0, 0, 0], [9, 0, 0]]),
        "ROTATION": file.accessor([[0, 0, 0, 1], ROTATION.as_quat()]),
    }
    node = {
        "mesh": 0,
        "scale": [2] * 3,
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    }
    expected = together(
        (2 * VERTICES, FACES), (2 * (ROTATION.apply(VERTICES) + np.array([9, 0, 0])), FACES)
    )
    assert_same_triangles(read(file.text(file.primitive(*SHAPE), [node])), expected)


@pytest.mark.parametrize(("node", "weight"), [({}, 0.5), ({"weights": [0, 1]}, 1)])
def test_default_morph_weights(read, node, weight):
    file = Gltf()
    targets = [{"POSITION": file.accessor(change)} for change in (VERTICES, VERTICES**2)]
    meshes = [{"primitives": [file.primitive(*SHAPE, targets=targets)], "weights": [0, 0.5]}]
    found = read(file.text(nodes=[{"mesh": 0} | node], meshes=meshes))
    assert_same_triangles(found, (VERTICES + weight * VERTICES**2, FACES))


def test_a_skin_follows_its_joints_and_not_its_node(read):
    file, share = Gltf(), (VERTICES[:, :1] + 2) / 4
    primitive = file.primitive(*SHAPE)
    primitive["attributes"] |= {
        "JOINTS_0": file.accessor(np.tile([0, 1, 0, 0], (len(share), 1)), "u1"),
        "WEIGHTS_0": file.accessor(np.hstack([share, 1 - share, 0 * share, 0 * share])),
    }
    nodes = [
        {"scale": [2] * 3, "children": [1, 2]},
        {"mesh": 0, "skin": 0, "translation": [50, 0, 0]},
        {"children": [3]},
        {"rotation": ROTATION.as_quat().tolist()},
    ]
    unbind = file.accessor([np.diag([0.5, 0.5, 0.5, 1])] * 2)
    text = file.text(primitive, nodes, skins=[{"joints": [2, 3], "inverseBindMatrices": unbind}])
    assert_same_triangles(
        read(text), (share * VERTICES + (1 - share) * ROTATION.apply(VERTICES), FACES)
    )


def test_only_what_is_visible_in_the_default_scene_counts(read):
    file, far = Gltf(), {"mesh": 0, "translation": [9, 0, 0]}
    hidden = far | {"children": [2], "extensions": {"KHR_node_visibility": {"visible": False}}}
    nodes = [{"mesh": 0, "name": "shown"}, hidden, far, far]
    scenes = [{"nodes": [3]}, {"nodes": [0, 1]}]
    found = read(file.text(file.primitive(*SHAPE), nodes, scenes=scenes, scene=1))
    assert_same_triangles(found, SHAPE)
    assert [(p.name, p.faces) for p in found.parts] == [
        ("shown", range(len(FACES)))
    ] and found.unit == "m"


def test_deep_nesting_needs_no_recursion(read):
    file, step = Gltf(), {"translation": [0.001, 0, 0]}
    nodes = [step | {"children": [n + 1]} for n in range(5000)] + [{"mesh": 0}]
    assert_same_triangles(
        read(file.text(file.primitive(*SHAPE), nodes)), (VERTICES + np.array([5, 0, 0]), FACES)
    )


def test_identical_instances_count_once_and_too_many_are_refused(read):
    file, count = Gltf(), 10_000
    meshes = [{"primitives": [file.primitive(*SHAPE)]}] * count
    stacked = [{"mesh": n} for n in range(count)]
    assert_same_triangles(read(file.text(None, stacked, range(count), meshes=meshes)), SHAPE)
    spread = [{"mesh": n, "translation": [4 * n, 0, 0]} for n in range(count)]
    with pytest.raises(ShapeError, match="repeats its 80 triangles into 800,000, past the limit"):
        read(file.text(None, spread, range(count), meshes=meshes))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"asset": {"version": "1.0"}}, "is glTF 1.0"),
        ({"extensionsRequired": ["EXT_subdivision"]}, "needs the glTF extension EXT_subdivision"),
        ({"nodes": [{"children": [0], "mesh": 0}]}, "contains itself"),
        ({"nodes": [{"children": [n + 1] * 10} for n in range(9)] + [{"mesh": 0}]}, "limit"),
        ({"nodes": [{"mesh": 3}]}, "number 3 of its meshes"),
        ({"nodes": [{}]}, "no surface"),
    ],
)
def test_refusals_name_the_cause(read, change, cause):
    with pytest.raises(ShapeError, match=cause):
        read(json.dumps(json.loads(plain_gltf(SHAPE)) | change))


def test_metres_become_millimetres(tmp_path):
    path = write(tmp_path / "a.gltf", plain_gltf(box((0.01, 0.02, 0.03))))
    assert geojax.load(path, units="in").area == pytest.approx(2200)
