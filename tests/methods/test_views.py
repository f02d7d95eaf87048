import os
import shutil
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.flax
from networks import by_hand, write_network
from safetensors.numpy import load_file
from scipy.spatial.transform import Rotation
from shapes import QUICK, blob, box, furniture, subdivided

import geojax
from geojax._base.errors import StorageError
from geojax.learning.neighbours.ranking import view_distances

IMAGES = np.random.default_rng(0).integers(256, size=(5, 56, 56), dtype=np.uint8)
ZOOMED = geojax.ShadedViews(size=196, cameras="axes", patches=48)


def test_dinov2_agrees_with_a_plain_implementation(small_network):
    found = geojax.Dinov2(patches="all", features="last", precision="float32")(IMAGES)
    tensors = load_file(small_network / "model.safetensors")
    np.testing.assert_allclose(found, [by_hand(tensors, image) for image in IMAGES], atol=1e-4)


def test_only_the_fullest_patches_are_looked_at(small_network):
    kept, image = [1, 6, 7, 12], np.full((4, 4, 14, 14), 254, np.uint8)
    image.reshape(16, 14, 14)[kept] = IMAGES[:4, :14, :14]
    image = image.swapaxes(1, 2).reshape(56, 56)
    found = geojax.Dinov2(patches=4, features="last", precision="float32")(image[None])
    expected = by_hand(load_file(small_network / "model.safetensors"), image, kept)
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_bfloat16_moves_the_pretrained_features_little(real_network):
    views = geojax.make_method().view_features.first_stage(geojax.load(blob()))["images"]
    full, half = (geojax.Dinov2(patches=48, precision=p)(views) for p in ("float32", "bfloat16"))
    assert 0 < np.std(half - full) < 0.05 * np.std(full - full.mean(axis=0))


def test_several_devices_give_what_one_does(tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)
    program = (
        "import numpy as np, geojax;"
        "np.save('out.npy', geojax.Dinov2(patches=9, precision='float32')(np.load('images.npy')))"
    )
    devices = os.environ | {"JAX_NUM_CPU_DEVICES": "3"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=devices, check=True)
    alone = geojax.Dinov2(patches=9, precision="float32")(IMAGES)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), alone, atol=1e-5)


@pytest.mark.parametrize("shape", [blob(), furniture("chair", 0), box((1, 1, 30))])
def test_a_view_is_as_large_as_its_patches_allow(shape):
    images = geojax.shaded_images(geojax.load(shape), ZOOMED)
    covered = ((images < 250).reshape(9, 14, 14, 14, 14).sum(axis=(2, 4)) > 14).sum(axis=(1, 2))
    is_whole = (images[:, :14] < 250).any(axis=(1, 2)) | (images[:, :, :14] < 250).any(axis=(1, 2))
    assert covered.max() <= 48 and np.all((covered > 30) | is_whole)


@pytest.mark.parametrize("views", [geojax.ShadedViews(), ZOOMED])
def test_views_do_not_depend_on_pose_winding_or_triangles(views):
    vertices, faces = blob(2)
    finer, more = subdivided((Rotation.random(rng=0).apply(vertices * [-3, 3, 3]) + 5, faces))
    more[::2] = more[::2, ::-1]
    first = geojax.shaded_images(geojax.Mesh(vertices, faces), views).astype(int)
    second = geojax.shaded_images(geojax.Mesh(finer, more), views)
    assert np.abs(first - second).mean() < 0.1 and first.std() > 30


def test_the_up_axis_may_be_any():
    vertices, faces = furniture("chair", 0)
    on_z = geojax.shaded_images(geojax.Mesh(vertices, faces), geojax.ShadedViews("z"))
    on_y = geojax.shaded_images(geojax.Mesh(vertices[:, [1, 2, 0]], faces), geojax.ShadedViews("y"))
    assert on_z.shape == (12, 112, 112) and np.abs(on_z.astype(int) - on_y).mean() < 0.1


def test_an_upright_shape_need_not_face_as_the_training_shapes_do():
    labels = ["chair", "table"] * 6
    shapes = [furniture(kind, seed) for seed, kind in enumerate(labels)]
    model = geojax.train(shapes, "mvcnn", labels=labels, settings=QUICK["mvcnn"] | {"up": "z"})
    (blocks,) = model.state.transforms
    only_ring = model.state._replace(transforms=(blocks._replace(weights={"views": 0, "ring": 1}),))
    turned = Rotation.from_euler("z", 90, degrees=True).apply(shapes[0][0]), shapes[0][1]
    inputs = model.inputs_of(geojax.open_collection([shapes[0], turned, shapes[2]]), None)
    own, same, other = model.pipeline.novelty_features(only_ring, inputs.descriptors)
    assert np.linalg.norm(own - same) < 0.1 * np.linalg.norm(own - other)


def test_unpooled_views_are_compared_as_sets():
    shapes = [blob(1, seed) for seed in range(3)]
    settings = QUICK["mvcnn"] | {"unpooled": True}
    model = geojax.train(shapes, "mvcnn", task="retrieve", settings=settings)
    views = model.describe(shapes).descriptors.reshape(3, 9, -1)
    (ranking,) = model.search(shapes[0], shapes)
    np.testing.assert_allclose(
        ranking.distances, np.sort(view_distances(views[0], views)), atol=1e-3
    )


def test_a_model_refuses_other_pretrained_weights(tmp_path, monkeypatch):
    shapes = [blob(1, seed) for seed in range(3)]
    model = geojax.train(shapes, "mvcnn", task="retrieve", settings=QUICK["mvcnn"])
    before = model.describe(shapes).descriptors
    monkeypatch.setenv("GEOJAX_WEIGHTS", str(write_network(tmp_path / "same")))
    np.testing.assert_array_equal(model.describe(shapes).descriptors, before)
    monkeypatch.setenv("GEOJAX_WEIGHTS", str(write_network(tmp_path / "other", seed=1)))
    with pytest.raises(StorageError, match="with the weights"):
        model.describe(shapes)


def test_missing_or_damaged_weights_say_what_to_do(creatures, tmp_path):
    offline = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
        "GEOJAX_WEIGHTS": "",
    }
    command = [sys.executable, "-m", "geojax", "evaluate", creatures]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and "set GEOJAX_WEIGHTS" in done.stderr
    with pytest.raises(StorageError, match=r"needs the config\.json"):
        geojax.describe(blob(), settings={"weights": str(tmp_path)})
    (write_network(tmp_path) / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(StorageError, match="fetch it again"):
        geojax.describe(blob(), "mvcnn", settings={"weights": str(tmp_path)})


def test_the_pretrained_network_sorts_furniture(real_network, real_data):
    kinds = ("chair", "monitor", "toilet")
    paths = [
        p for kind in kinds for p in sorted(real_data.glob(f"modelnet10-*/{kind}/*/*.off"))[:10]
    ]
    labels = [path.parts[-3] for path in paths]
    result = geojax.evaluate(paths, labels=labels, task="retrieve", settings={"up": "z"})
    assert result.micro.nn > 0.9 and result.micro.ft > 0.8


@pytest.mark.parametrize("kind", [jnp.float16, jnp.bfloat16])
def test_weights_of_half_precision_give_nearly_the_same_features(small_network, tmp_path, kind):
    folder = shutil.copytree(small_network, tmp_path / "half")
    tensors = safetensors.flax.load_file(folder / "model.safetensors")
    halved = {name: tensor.astype(kind) for name, tensor in tensors.items()}
    safetensors.flax.save_file(halved, folder / "model.safetensors")
    whole, half = (
        geojax.describe(blob(), "mvcnn", settings={"weights": str(weights)}).descriptors
        for weights in (small_network, folder)
    )
    np.testing.assert_allclose(half, whole, atol=0.01)


def silhouettes(images):
    return (images < 255).reshape(len(images), 4, -1).mean(axis=2)


def test_the_encoder_is_a_part_that_is_passed_in(tmp_path):
    shapes, labels = (
        [furniture(kind, n) for n, kind in enumerate(["chair", "table"] * 4)],
        list("ct" * 4),
    )
    method = geojax.make_method("mvcnn", {"encoder": silhouettes, "up": "z"})
    geojax.train(shapes, method, labels=labels, out=tmp_path)
    new = [furniture("table", 20), furniture("chair", 21)]
    assert geojax.predict(tmp_path, new, method=method).labels == ("t", "c")
    with pytest.raises(geojax.GeojaxError, match="code is not stored"):
        geojax.load_model(tmp_path)
    other = geojax.make_method("mvcnn", {"encoder": lambda images: 2 * silhouettes(images)})
    with pytest.raises(StorageError, match="with the encoder"):
        geojax.predict(tmp_path, new, method=other)
