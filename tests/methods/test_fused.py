import numpy as np
import pytest
import trimesh
from shapes import QUICK, blob, box

import geojax
from geojax._base.errors import ShapeError
from geojax.data.generated.creatures import SPECIES, creature
from geojax.descriptors import spectral_summary
from geojax.learning import blocks
from geojax.methods.models import adapting
from geojax.methods.recipes import fused, mvcnn


@pytest.mark.parametrize("method", ["fused", "deepgm", "shapedna"])
def test_a_shape_of_an_unknown_kind_is_flagged(method, creatures):
    model = geojax.train(creatures, method, settings=QUICK[method])
    known = [creature(species, np.random.default_rng(99)) for species in SPECIES]
    flags = model.predict([trimesh.creation.torus(1, 0.05), box((9, 9, 1)), *known]).unfamiliar
    assert all(flags[:2]) and sum(flags[2:]) <= 1


def test_spectra_get_most_weight_on_bending_shapes_and_the_result_reports_it(creatures):
    result = geojax.evaluate(creatures, task="retrieve", settings=QUICK["fused"]).as_json()
    assert result["method"] == "fused" and result["reranked"] and result["ft"] > 0.95
    assert result["weights"][0]["spectra"] >= 0.5
    fixed = QUICK["fused"] | {"spectral_share": 0.25, "neighbours": 0}
    result = geojax.evaluate(creatures, task="retrieve", settings=fixed).as_json()
    assert result["weights"] == [{"views": 0.75, "spectra": 0.25}] and not result["reranked"]


def test_a_large_collection_keeps_its_principal_directions(creatures, monkeypatch):
    monkeypatch.setattr(mvcnn, "_LARGE_COLLECTION", 30)
    monkeypatch.setattr(mvcnn, "_DIMENSIONS", 12)
    result = geojax.evaluate(creatures, task="retrieve", settings=QUICK["fused"])
    assert result.distances.vectors.shape == (36, 12) and result.micro.ft > 0.95


def test_five_shapes_each_find_themselves_first():
    shapes = [blob(1, seed) for seed in range(5)]
    model = geojax.train(shapes, task="retrieve", settings=QUICK["fused"])
    for number, ranking in enumerate(model.search(shapes, shapes)):
        assert (ranking.paths[0], ranking.distances[0]) == (f"shape {number}", 0)
        assert len(ranking.paths) == 5 and ranking.distances[1] > 0


def test_a_shape_without_a_spectrum_is_found_by_its_views(creatures, empty_cache, monkeypatch):
    def failing(*arguments, **options):
        raise ShapeError("is too thin")

    model = geojax.train(creatures, task="retrieve", settings={"size": 56, "spectral_share": 0.5})
    bird = trimesh.load_mesh(creatures / "bird" / "bird-00.off")
    monkeypatch.setattr(spectral_summary, "laplace_spectrum", failing)
    query = bird.vertices * [1.03, 1, 1], bird.faces
    assert np.isfinite(geojax.describe(query, settings={"size": 56}).descriptors).all()
    (ranking,) = model.search(query, creatures, k=1)
    assert ranking.paths[0].endswith("bird-00.off")


@pytest.mark.parametrize(("share", "computed"), [(0.0, 20), (0.15, 36)])
def test_a_sample_decides_whether_spectra_are_computed(
    share, computed, creatures, empty_cache, monkeypatch, tmp_path
):
    monkeypatch.setattr(adapting, "_LARGE_COLLECTION", 30)
    for sample in ("_SPECTRA_SAMPLE", "_UP_SAMPLE"):
        monkeypatch.setattr(adapting, sample, 20)
    monkeypatch.setattr(fused, "_SPECTRAL_SHARES", (share, share + 1e-3))
    monkeypatch.setattr(blocks, "choose_weights", lambda rows, candidates, *_: candidates[0])
    for _ in range(2):
        index = geojax.index(creatures, settings={"size": 56}, out=tmp_path / "index")
        assert index.model.weights["spectra"] == share
    assert (
        sum(b"spectral-summary" in f.read_bytes() for f in empty_cache.rglob("*.zip")) == computed
    )


def test_rows_that_stay_on_disk_give_the_same_result(creatures, monkeypatch):
    def scores():
        ranked = geojax.evaluate(creatures, settings={"size": 56}, task="retrieve")
        return ranked.rankings, geojax.evaluate(creatures, settings={"size": 56}).predictions

    held = scores()
    monkeypatch.setattr("geojax.data.extraction.readout._MAX_BYTES_IN_MEMORY", 0)
    assert scores() == held
