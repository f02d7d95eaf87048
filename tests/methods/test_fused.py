import numpy as np
import pytest
import trimesh
from shapes import QUICK, blob, box

import geojax
from geojax.demo.creatures import SPECIES, creature
from geojax.methods import mvcnn


@pytest.mark.parametrize("method", ["fused", "deepgm", "shapedna"])
def test_a_stranger_is_flagged(method, creatures):
    model = geojax.train(creatures, method, settings=QUICK[method])
    known = [creature(species, np.random.default_rng(99)) for species in SPECIES]
    flags = model.predict([trimesh.creation.torus(1, 0.05), box((9, 9, 1)), *known]).unfamiliar
    assert all(flags[:2]) and sum(flags[2:]) <= 1


def test_bending_shapes_go_by_their_spectra_and_the_result_says_so(creatures):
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
    for place, ranking in enumerate(model.search(shapes, shapes)):
        assert (ranking.paths[0], ranking.distances[0]) == (f"shape {place}", 0)
        assert len(ranking.paths) == 5 and ranking.distances[1] > 0
