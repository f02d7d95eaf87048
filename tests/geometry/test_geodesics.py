import igl
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from shapes import blob, box, horseshoe, together

import geojax
from geojax._base.errors import ShapeError
from geojax.geometry.geodesics.distances import graph_distances, heat_distances
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import quadrature


@pytest.mark.parametrize("shape", [blob(4), blob(1, seed=1), horseshoe(0.1), box((1, 2, 3))])
def test_paths_are_real_and_nearly_the_shortest(shape):
    mesh = geojax.load(shape)
    everywhere = np.arange(len(mesh.vertices))
    exact = igl.exact_geodesic(
        mesh.vertices.copy(), mesh.faces.copy(), VS=everywhere[7:8], VT=everywhere
    )
    ratios = np.delete(geojax.geodesic_distances(mesh, everywhere[7:8])[0], 7) / np.delete(exact, 7)
    assert ratios.min() > 1 - 1e-4
    assert ratios.mean() < 1.015


@pytest.mark.parametrize("count", [1, 5, 64, 65, 128, 131])
def test_relaxation_is_dijkstra_to_the_last_bit(count):
    graph = geodesic_graph(geojax.load(horseshoe(0.1)))
    size = len(graph.starts) - 1
    arcs = graph.lengths.astype(float), graph.neighbours.astype(int), graph.starts.astype(int)
    sources = np.random.default_rng(count).choice(size, count, replace=False)
    # SciPy would add up parallel arcs in transposing, so search the arcs as they are.
    towards = dijkstra(csr_array(arcs, shape=(size, size)))[:, sources]
    found = np.hstack([block.distances for block in graph_distances(graph, sources)])
    np.testing.assert_array_equal(found, towards)


def test_the_quadrature_integrates_smooth_functions():
    mesh = geojax.load(blob(4))
    rule = quadrature(mesh, geodesic_graph(mesh), 128)
    values = np.exp(mesh.vertices[:, 0])
    assert rule.weights.sum() == pytest.approx(1)
    np.testing.assert_array_equal(rule.cells[rule.sources], np.arange(128))
    exact = values @ mesh.vertex_areas / mesh.area
    assert values[rule.sources] @ rule.weights == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("source", [-1, 10**6])
def test_a_source_out_of_range_is_an_error_and_not_a_crash(source):
    mesh = geojax.load(blob())
    with pytest.raises(ShapeError, match="vertex indices"):
        geojax.geodesic_distances(mesh, np.array([source]))
    with pytest.raises(ShapeError, match="vertex indices"):
        next(heat_distances(mesh, np.array([source])))


def test_unjoined_pieces_are_never_given_a_distance():
    apart = geojax.Mesh(*together(box(), box(at=(3, 0, 0))))
    with pytest.raises(ShapeError, match="several pieces"):
        geojax.geodesic_distances(apart, np.array([0]))
    with pytest.raises(ShapeError, match="2 pieces"):
        next(heat_distances(apart, np.array([0])))


@pytest.mark.parametrize(
    ("vertices", "faces", "cause"),
    [
        (np.eye(3), [[0, 1, 7]], "out of range"),
        (np.eye(3), [], "no area"),
        (np.eye(3), [[0, 1, 1]], "no area"),
        (np.eye(4, 3), [[0, 1, 2]], "no area"),
        (np.eye(3) + np.nan, [[0, 1, 2]], "finite"),
    ],
)
def test_a_mesh_made_by_hand_is_checked(vertices, faces, cause):
    with pytest.raises(ShapeError, match=cause):
        geojax.Mesh(vertices, np.array(faces, int).reshape(-1, 3))


@pytest.mark.parametrize("seed", range(5))
def test_edges_of_no_length_cut_no_path_short_and_block_none(seed):
    vertices, faces = blob(3, seed)
    whole = geojax.geodesic_distances(geojax.Mesh(vertices, faces), np.arange(20))
    # Each new vertex lies on a corner of a face, and cuts that face into itself and two lines.
    chosen = np.random.default_rng(seed).choice(len(faces), 8, replace=False)
    (a, b, c), new = faces[chosen].T, len(vertices) + np.arange(8)
    parts = [np.column_stack(part) for part in ((a, b, new), (b, c, new), (c, a, new))]
    split = geojax.Mesh(
        np.vstack([vertices, vertices[a]]), np.vstack([np.delete(faces, chosen, axis=0), *parts])
    )
    found = geojax.geodesic_distances(split, np.arange(20))[:, : len(vertices)]
    np.testing.assert_allclose(found, whole, rtol=0.02, atol=0.02 * whole.mean())
