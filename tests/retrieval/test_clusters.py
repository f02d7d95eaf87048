import json

import numpy as np
import pytest
from shapes import blob, table
from sklearn.metrics import adjusted_rand_score

import geojax
from geojax._base.errors import UsageError, check_count


def test_the_species_are_found_with_their_number(run, creatures, tmp_path):
    found = json.loads(
        run("cluster", creatures, "--method", "shapedna", "--json", "--out", "a.csv").out
    )
    assert len(found["clusters"]) == 6 and found["ari"] == found["nmi"] == pytest.approx(1)
    assert len(table(tmp_path / "a.csv")) == 37


def test_a_representative_is_nearest_to_its_centre(creatures):
    found = geojax.cluster(creatures, "gm", k=3)
    numbers, species = np.array(found.assignments), [path.split("/")[-2] for path in found.paths]
    assert found.ari == pytest.approx(adjusted_rand_score(species, numbers))
    for number, cluster in enumerate(found.clusters):
        own = found.vectors[numbers == number]
        nearest = np.linalg.norm(own - own.mean(axis=0), axis=1).argmin()
        assert cluster.representative == np.array(found.paths)[numbers == number][nearest]


def test_learned_labels_are_not_scored(creatures):
    assert geojax.cluster(creatures, model=geojax.train(creatures, "gm"), k=6).ari is None


@pytest.mark.parametrize(("seeds", "count"), [((0, 0), 1), ((0, 1), 2), ((0, 0, 1, 1), 2)])
def test_tiny_collections(seeds, count):
    shapes = [blob(1, seed) for seed in seeds]
    found = geojax.cluster(shapes, "gm")
    assert (len(found.clusters), found.ari) == (count, None)
    with pytest.raises(UsageError, match="cannot make"):
        geojax.cluster(shapes, "gm", k=3)


@pytest.mark.parametrize("count", [0, 0.5, -1.0])
def test_a_count_under_one_is_refused_whatever_its_type(count):
    with pytest.raises(UsageError, match="k must be 1 or more"):
        check_count("k", count)
