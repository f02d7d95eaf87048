import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from strategies import quick, seeds

import geojax
from geojax.learning.neighbours import ranker
from geojax.learning.neighbours.diffusion import NeighbourGraph, Reranking
from geojax.learning.neighbours.ranker import Embedding, Ranker, RankingSettings
from geojax.learning.neighbours.ranking import distances_between, nearest_first


def clusters(count, size, seed=0):
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(99).normal(size=(count, 12)).repeat(size, axis=0)
    return (centres + 0.4 * rng.normal(size=centres.shape)).astype(np.float32)


def test_euclidean_distances_are_exact_near_zero_and_tie_for_equal_vectors():
    gallery = 1000 + np.tile(clusters(5, 4), (2, 1))
    found = distances_between(gallery[:9], gallery, "euclidean")
    np.testing.assert_allclose(found, cdist(gallery[:9], gallery), rtol=1e-6)
    np.testing.assert_array_equal(found[:, :20], found[:, 20:])


@pytest.mark.parametrize("levels", [1, 7, 10**9])
def test_the_quick_ranking_is_the_stable_sort(levels):
    rng = np.random.default_rng(levels)
    distances = np.where(rng.random(5000) < 0.1, np.inf, rng.integers(levels, size=5000))
    np.testing.assert_array_equal(nearest_first(distances), np.argsort(distances, kind="stable"))


def test_diffusion_solves_its_linear_system():
    vectors = clusters(3, 20)
    graph, distances = NeighbourGraph.of(vectors, 8), cdist(vectors, vectors)
    ranks = distances.argsort().argsort()
    worse = np.maximum(ranks, ranks.T).clip(min=1)
    weights = (worse <= 8) / worse**2
    nearest = distances[0].argsort()[:9]
    seeds = np.zeros(60)
    seeds[nearest] = 1 / worse[0, nearest].clip(max=9) ** 2
    exact = np.linalg.solve(np.diag(weights.sum(axis=1)) - 0.99 * weights, seeds)
    reached, heat = graph.diffuse(nearest, distances[0, nearest], Reranking())
    np.testing.assert_allclose(np.bincount(reached, heat, 60), exact / exact.max(), atol=2e-3)


@pytest.mark.parametrize(("size", "gain"), [(3, -0.02), (30, 0.1), (500, -0.001)])
def test_diffusion_follows_classes_that_curve(size, gain):
    rng, labels = np.random.default_rng(0), np.arange(4).repeat(size)
    along = np.tile(np.linspace(0, min(size / 8, 8), size), 4) + rng.normal(0, 0.002, 4 * size)
    vectors = np.column_stack([along, labels + 0.2 * np.sin(along)])
    plain, diffused = (
        geojax.score(
            np.array(list(Ranker.of(Embedding(vectors), settings).rows(Embedding(vectors)))), labels
        ).micro.ft
        for settings in (RankingSettings(), RankingSettings(neighbours=16))
    )
    assert diffused > plain + gain


@pytest.mark.parametrize("size", [1, 2, 5, 40])
def test_a_copy_comes_first_even_among_copies(size):
    vectors = np.concatenate([clusters(1, size), clusters(1, 1, seed=1).repeat(size - 1, axis=0)])
    for query, row in zip(
        vectors,
        Ranker.of(Embedding(vectors), RankingSettings(neighbours=16)).rows(Embedding(vectors)),
        strict=True,
    ):
        np.testing.assert_array_equal(row == 0, (vectors == query).all(axis=1))
        assert np.isfinite(row).all()


@pytest.mark.parametrize(
    "settings", [RankingSettings("cityblock"), RankingSettings(neighbours=16, copies_first=True)]
)
def test_faiss_finds_what_an_exact_search_does(settings, monkeypatch):
    monkeypatch.setattr(ranker, "LARGE", 1000)
    vectors, queries = (
        Embedding(rows, rows[:, :2].copy() if settings.copies_first else None)
        for rows in (clusters(350, 20), clusters(30, 1, seed=1))
    )
    exact, quick = Ranker.of(vectors, settings), Ranker.of(vectors, settings, exact=False)
    rare = np.arange(7000) % 500 == 0
    assert quick.faiss_index and not exact.faiss_index
    for allowed in (np.ones_like(rare), rare):
        hits = []
        for number, row in enumerate(exact.rows(queries)):
            query = queries.select([number])
            wanted = np.argsort(np.where(allowed, row, np.inf), kind="stable")[:10]
            np.testing.assert_array_equal(exact.nearest(query, 10, allowed)[0], wanted)
            hits += np.isin(quick.nearest(query, 10, allowed)[0], wanted).tolist()
        assert len(hits) == 300 and np.mean(hits) >= 0.98


def test_on_macos_faiss_allows_a_second_openmp_and_keeps_to_one_thread():
    program = (
        "import os, sys, faiss, numpy\n"
        "from geojax.learning.neighbours.candidates import build_faiss_index\n"
        "sys.platform = 'darwin'; build_faiss_index(numpy.random.rand(999, 4))\n"
        "print(os.environ['KMP_DUPLICATE_LIB_OK'], faiss.omp_get_max_threads())"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).split() == [
        b"True",
        b"1",
    ]


@quick(10)
@given(seeds(), st.integers(0, 5), st.integers(0, 5))
def test_an_updated_graph_is_the_one_built_anew(seed, gone, added):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(305, 6)).astype(np.float32)
    rows = rng.permutation([*range(gone, 300), *range(300, 300 + added)])
    graph = NeighbourGraph.of(vectors[:300], 8).update(
        vectors[rows], np.where(rows < 300, rows, -1)
    )
    np.testing.assert_equal(tuple(graph), tuple(NeighbourGraph.of(vectors[rows], 8)))


def test_an_update_of_a_large_gallery_finds_new_shapes_and_no_old_ones(monkeypatch):
    monkeypatch.setattr("geojax.learning.neighbours.ranker.LARGE", 100)
    vectors = np.random.default_rng(0).normal(size=(3003, 16)).astype(np.float32)
    old = Ranker.of(Embedding(vectors[:3000]), RankingSettings(neighbours=8), exact=False)
    monkeypatch.setattr(Ranker, "of", None)
    rows = np.array([3000, *range(2, 1500), 3001, 3002, *range(1500, 3000)])
    new = old.updated(Embedding(vectors[rows]), np.where(rows < 3000, rows, -1))
    assert (old.faiss_index.ntotal, new.faiss_index.ntotal) == (3000, 3001)
    for row in (0, 1, 1499, 1500, 3000):
        indices, distances = new.nearest(new.gallery.select([row]), 3)
        assert (indices[0], distances[0]) == (row, 0)
