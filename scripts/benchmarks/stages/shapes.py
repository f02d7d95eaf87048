"""Time the steps from a file to its descriptors, each against a peer."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import lapy
import numpy as np
import potpourri3d
import trimesh
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from trimesh.ray.ray_pyembree import RayMeshIntersector

import geojax
from geojax.data.extraction.tasks import DescriptorStep, ExtractionTask, run_task, store_results
from geojax.descriptors.depth import sift_features
from geojax.geometry.geodesics.distances import graph_distances
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import quadrature
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import Cameras, around_axes, dodecahedra
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.records import RawMesh
from geojax.mesh.repair.pipeline import repairer
from geojax.methods.models.inputs import descriptors_of
from stages.timing import against, timed, write_blob

Rows = Iterator[list[str]]


def reading(path: Path) -> Rows:
    """Yield the times of reading each format, and of repair, against trimesh."""
    raw = parse(read_file(path))
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("ply", "stl", "obj", "off"):
            trimesh.Trimesh(raw.vertices, raw.faces).export(file := Path(scratch, f"mesh.{kind}"))
            own = timed(lambda file=file: parse(read_file(file)))
            peer = timed(partial(trimesh.load_mesh, file, process=False))
            same = np.allclose(own.result.vertices[own.result.faces], peer.result.triangles)
            yield against(f"Reading {kind.upper()}", own, "trimesh", peer, "Equal" * same)
    yield against(
        "Repair", timed(partial(geojax.load, raw)), "trimesh", timed(partial(_cleaned, raw))
    )


def moments(path: Path) -> Rows:
    """Yield the times of geodesics and their moments, against SciPy and potpourri3d."""

    def heat(sources: np.ndarray) -> np.ndarray:
        solver = potpourri3d.MeshHeatMethodDistanceSolver(mesh.vertices.copy(), mesh.faces.copy())
        return np.array([solver.compute_distance(source).mean() for source in sources])

    mesh = geojax.load(path)
    graph = geodesic_graph(mesh)
    sources = quadrature(mesh, graph, geojax.GeodesicMoments.sources).sources
    alone = timed(partial(geojax.moment_descriptor, mesh), 15)
    whole = timed(lambda: geojax.moment_descriptor(geojax.load(path)), 15)
    same = timed(partial(heat, sources), 3)
    every = timed(partial(heat, np.arange(len(mesh.vertices))), 1)
    apart = np.abs(geojax.geodesic_distances(mesh, sources).mean(axis=1) / same.result - 1).max()
    own = timed(lambda: np.hstack([block.distances for block in graph_distances(graph, sources)]))
    arcs = graph.lengths.astype(float), graph.neighbours.astype("i4"), graph.starts.astype("i4")
    peer = timed(partial(dijkstra, csr_array(arcs).T.tocsr(), indices=sources), 3)
    equal = "Equal" * np.array_equal(own.result.T, peer.result)
    yield against("Distances from 128 sources", own, "SciPy's Dijkstra", peer, equal)
    name = "potpourri3d, from the same 128 sources"
    yield against("Geodesic moments", alone, name, same, f"Mean distances within {apart:.1%}")
    yield against("Geodesic moments", alone, "potpourri3d, from every vertex", every)
    yield against("The same, with reading and repair", whole, "The same", every)


def spectrum(path: Path) -> Rows:
    """Yield the time of the Laplace spectrum, against LaPy."""
    mesh = geojax.load(path)
    own, peer = timed(partial(geojax.laplace_spectrum, mesh, 50)), timed(partial(_lapy, mesh), 3)
    apart = np.abs(own.result.values / peer.result - 1).max()
    yield against("50 eigenvalues", own, "LaPy", peer, f"Within {apart:.2%}")


def depth(path: Path) -> Rows:
    """Yield the times of depth images and their SIFT features, against Embree and OpenCV."""
    mesh, views, sift = geojax.load(path), geojax.DepthViews(), cv2.SIFT.create()
    drawn = timed(partial(geojax.depth_images, mesh), 3)
    cast = timed(partial(_hits, mesh, dodecahedra(), views.size), 1)
    apart = np.mean((drawn.result > 0).ravel() != cast.result.ravel())
    yield against("200 depth images", drawn, "Embree", cast, f"{apart:.0e} of the pixels differ")
    plain = timed(lambda: [sift.detectAndCompute(image, None) for image in drawn.result], 1)
    own = timed(lambda: [sift_features(image, views.shrink) for image in drawn.result], 2)
    yield against("SIFT on them, at half size", own, "OpenCV, at full size", plain)
    whole = timed(lambda: views(repairer(parse(read_file(path)))(views.repair_options).mesh), 2)
    yield against("A file to its SIFT features", whole, "The same", plain)


def fused(path: Path) -> Rows:
    """Yield the times of the shaded views and of the image network."""
    mesh, method = geojax.load(path), geojax.make_method("fused")
    drawn = timed(partial(method.view_features.first_stage, mesh))
    cast = timed(partial(_hits, mesh, around_axes(), method.descriptor.size), 3)
    yield against("9 shaded views", drawn, "Embree", cast)
    images = drawn.result["images"]
    own, full = (
        timed(partial(replace(method.view_features.encoder, precision=p), images))
        for p in ("auto", "float32")
    )
    apart = np.std(own.result - full.result) / np.std(full.result)
    yield against("The image network on them", own, "In float32", full, f"Within {apart:.1%}")


def sizes(counts: list[int]) -> Rows:
    """Yield the time and the memory for one mesh of each of these vertex `counts`."""
    yield ["Vertices", "Moments, s", "Peak GB", "`fused`, s", "Peak GB"]
    with tempfile.TemporaryDirectory() as scratch:
        for count in counts:
            path = write_blob(Path(scratch, "mesh.ply"), count)
            repeats = 2 if count == counts[0] else 1
            runs = [timed(partial(describe_anew, path, name), repeats) for name in ("gm", "fused")]
            yield [f"{count:,}", *(cell for r in runs for cell in (f"{r.seconds:.2f}", r.peak))]


def _cleaned(raw: RawMesh) -> int:
    """Do trimesh's nearest equivalent of repair, and return the number of components."""
    mesh = trimesh.Trimesh(raw.vertices, raw.faces)
    mesh.update_faces(mesh.nondegenerate_faces() & mesh.unique_faces())
    return len(trimesh.graph.connected_components(mesh.face_adjacency))


def _hits(mesh: geojax.Mesh, cameras: Cameras, size: int) -> np.ndarray:
    """Return which pixels of each view show the mesh, by casting rays with Embree."""
    placed = trimesh.Trimesh(in_unit_ball(mesh, align=True), mesh.faces, process=False)
    caster, centres = RayMeshIntersector(placed), (np.arange(size) + 0.5) * 2 / size
    across, up = np.meshgrid(centres - 1, 1 - centres)
    starts = np.stack([across, up, 2 + 0 * up], -1).reshape(-1, 3)
    rays = ((starts @ c, np.broadcast_to(-c[2], starts.shape)) for c in cameras)
    return np.array([caster.intersects_first(*ray) >= 0 for ray in rays])


def _lapy(mesh: geojax.Mesh) -> np.ndarray:
    """Return LaPy's first 50 nonzero eigenvalues, for unit area."""
    solver = lapy.Solver(lapy.TriaMesh(mesh.vertices.copy(), mesh.faces.copy()))
    return solver.eigs(51)[0][1:] * mesh.area


def describe_anew(path: Path, method: str) -> None:
    """Describe one file into the cache, whatever that holds. The network gets a padded batch."""
    chosen = geojax.make_method(method)
    descriptors = descriptors_of(chosen, fingerprints=False)
    steps = tuple(DescriptorStep.of(descriptor, chosen.loading) for descriptor in descriptors)
    store_results([run_task(ExtractionTask(path, chosen.loading, steps))], descriptors)
