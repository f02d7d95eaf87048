import numpy as np
import pytest
import trimesh
from networks import write_network
from safetensors.numpy import load_file
from sentencepiece import SentencePieceProcessor
from shapes import blob, furniture
from siglip import LENGTH, NumpySiglip, write_siglip

import geojax
from geojax._base.errors import StorageError, UsageError
from geojax.descriptors.shaded import seen_from
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import around

IMAGES = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
EXACT = geojax.Siglip(precision="float32")


def test_both_encoders_match_the_numpy_reference(small_siglip):
    reference = NumpySiglip(load_file(small_siglip / "model.safetensors"))
    np.testing.assert_allclose(EXACT(IMAGES), list(map(reference.image, IMAGES)), atol=1e-4)
    tokenizer = SentencePieceProcessor(str(small_siglip / "spiece.model"))
    tokens = [*tokenizer.encode("a desk lamp"), *[tokenizer.eos_id()] * LENGTH][:LENGTH]
    rows = EXACT.words(["A  desk lamp!", "fish", "a desk lamp"])
    np.testing.assert_allclose(rows[[0, 2]], [reference.text(tokens)] * 2, atol=1e-4)
    assert np.abs(rows[0] - rows[1]).max() > 1e-2


def test_grey_is_three_equal_colours():
    grey = IMAGES[..., 0]
    np.testing.assert_allclose(EXACT(grey), EXACT(np.stack([grey] * 3, axis=3)), atol=1e-6)


def test_a_text_with_too_many_tokens_is_refused():
    with pytest.raises(UsageError, match="too long"):
        EXACT.words(["x " * LENGTH])


def test_wrong_or_damaged_weights_say_what_to_do(tmp_path):
    with pytest.raises(StorageError, match=r"needs the config\.json"):
        geojax.Siglip(str(write_network(tmp_path / "other"))).words(["chair"])
    (write_siglip(tmp_path / "own") / "spiece.model").write_bytes(b"cut short")
    with pytest.raises(StorageError, match="fetch it again"):
        geojax.Siglip(str(tmp_path / "own")).words(["chair"])


def test_only_an_index_for_text_needs_the_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("GEOJAX_SIGLIP_WEIGHTS", str(tmp_path / "absent"))
    shapes = [blob(1, seed) for seed in range(3)]
    assert len(geojax.index(shapes, out=tmp_path / "index", scans=True).search(shapes[0])) == 1
    with pytest.raises(StorageError, match="absent"):
        geojax.index(shapes, out=tmp_path / "index", text=True)


@pytest.mark.parametrize("method", ["mvcnn", "fused"])
def test_a_stored_model_keeps_the_siglip_setting(method, tmp_path):
    labels = ["chair", "table"] * 4
    shapes = [furniture(kind, seed) for seed, kind in enumerate(labels)]
    settings = {"network": "siglip", "up": "z"}
    geojax.train(shapes, method, labels=labels, settings=settings, out=tmp_path)
    model = geojax.load_model(tmp_path)
    assert model.method.network == "siglip"
    assert model.predict([furniture("table", 20), furniture("chair", 21)]).labels == (
        "table",
        "chair",
    )


def test_the_pretrained_network_knows_things_by_name(real_siglip):
    ring = trimesh.creation.torus(1, 0.3)
    shapes = [furniture("chair", 0), furniture("table", 0), ring, trimesh.creation.icosphere(3)]
    network, views = geojax.Siglip(), []
    for mesh in map(geojax.load, shapes):
        vertices = in_unit_ball(mesh, align=False)
        views += list(seen_from(vertices, mesh.faces, around([-60], 22), network.size))
    names = [f"a 3d model of a {name}" for name in ("chair", "table", "torus", "sphere")]
    similarities = network(np.array(views)) @ network.words(names).T
    assert similarities.argmax(axis=1).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("method", ["fused", "mvcnn"])
def test_a_supervised_model_uses_and_stores_the_peaks_block(method, creatures, tmp_path):
    model = geojax.train(creatures, method, settings={"network": "siglip"}, out=tmp_path / "model")
    assert "peaks" in model.method.view_blocks(supervised=True)[0]
    assert "peaks" not in model.method.view_blocks(supervised=False)[0]
    fresh, stored = (
        m.predict(creatures / "bird") for m in (model, geojax.load_model(tmp_path / "model"))
    )
    assert fresh.labels == ("bird",) * 6
    np.testing.assert_allclose(stored.probabilities, fresh.probabilities, atol=1e-6)
