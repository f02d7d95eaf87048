import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm

import geojax


def reference_fusion(views, k, rounds):
    """Compute the fusion from its equations, one entry at a time."""
    n = len(views[0])

    def normalised(w):
        p = np.array([[w[i, j] / (2 * (w[i].sum() - w[i, i])) for j in range(n)] for i in range(n)])
        np.fill_diagonal(p, 0.5)
        return (p + p.T) / 2

    def affinity(d):
        m = [np.mean(sorted(np.delete(d[i], i))[:k]) for i in range(n)]
        return np.array(
            [
                [norm.pdf(d[i, j], 0, 0.5 * (m[i] + m[j] + d[i, j]) / 3) for j in range(n)]
                for i in range(n)
            ]
        )

    ps = [normalised(affinity(d)) for d in views]
    ss = [np.array([row * (row >= sorted(row)[-k]) for row in p]) for p in ps]
    ss = [s / s.sum(axis=1, keepdims=True) for s in ss]
    for _ in range(rounds):
        ps = [normalised(s @ np.mean(ps[:v] + ps[v + 1 :], axis=0) @ s.T) for v, s in enumerate(ss)]
    return normalised(np.mean(ps, axis=0))


def fuse(views, k, rounds):
    return geojax.fuse_networks(jax.vmap(geojax.affinity, (0, None))(views, k), k, rounds)


@pytest.mark.parametrize(("views", "k", "rounds"), [(2, 4, 1), (3, 8, 20), (4, 11, 0)])
def test_fusion_agrees_with_its_equations_under_jit_and_vmap(views, k, rounds):
    points = np.random.default_rng(views).normal(size=(3, views, 12, 2))
    distances = np.array([[cdist(view, view) for view in shape] for shape in points], np.float32)
    found = jax.jit(jax.vmap(lambda shape: fuse(shape, k, rounds)))(distances)
    expected = [reference_fusion(shape.astype(float), k, rounds) for shape in distances]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_nodes_that_all_coincide_are_all_alike():
    fused = fuse(np.zeros((2, 5, 5), np.float32), 20, 20)
    np.testing.assert_allclose(fused, np.where(np.eye(5), 0.5, 0.125), rtol=1e-5)
