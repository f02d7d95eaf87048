"""The hand-written solvers beside libraries, at the sizes at which they are used."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import igl
import numpy as np
import trimesh
from scipy.sparse.linalg import LinearOperator, eigsh, splu
from scipy.spatial.transform import Rotation

import geojax
from geojax.geometry.registration.alignment import Similarity, robust_fit
from geojax.geometry.registration.closest import BoxTree
from geojax.geometry.registration.surface import SAMPLES, Surface
from geojax.geometry.spectral.lanczos import lowest_pairs
from geojax.geometry.spectral.laplacian import operators
from geojax.mesh.loading import Loading, read_shape
from geojax.mesh.records import surface_samples
from geojax.mesh.repair.options import RepairOptions
from stages.timing import against, timed

Rows = Iterator[list[str]]


def lanczos(path: Path) -> Rows:
    """ARPACK gets the same factorisation. At a looser tolerance it misses repeated eigenvalues."""

    def arpack(count: int) -> np.ndarray:
        shifted = (stiffness + masses).tocsc()
        factors = splu(shifted, "MMD_AT_PLUS_A", 0, relax=1, options={"SymmetricMode": True})
        inverse = LinearOperator(stiffness.shape, factors.solve, dtype=float)
        return np.sort(eigsh(stiffness, count, masses, sigma=-1, OPinv=inverse, tol=1e-5)[0])

    for coarse, count in ((True, 40), (False, 65)):
        mesh = Loading().repairer(read_shape(path))(RepairOptions(coarse=coarse)).mesh
        stiffness, masses = operators(mesh, "mean")
        own = timed(partial(lowest_pairs, stiffness, masses, count, 1.0, coarse))
        peer = timed(partial(arpack, count))
        apart = np.abs(own.result[0][1:31] / peer.result[1:31] - 1).max()
        stage = f"{count} eigenpairs of {len(mesh.vertices):,} vertices"
        yield against(stage, own, "SciPy's ARPACK", peer, f"The first 30 within {apart:.0e}")


def closest(path: Path) -> Rows:
    mesh = geojax.load(path)
    vertices, faces = mesh.vertices.copy(), mesh.faces.copy()
    points = 1.002 * surface_samples(vertices, faces, SAMPLES + len(faces))[0]
    own = timed(lambda: BoxTree.of(vertices, faces).distances(points))
    peers = {"libigl": lambda: igl.point_mesh_squared_distance(points, vertices, faces)[0] ** 0.5}
    if find_spec("open3d"):
        peers["Open3D, in float32"] = partial(_open3d_distances, vertices, faces, points)
    for name, work in peers.items():
        apart = np.abs(own.result - (peer := timed(work)).result).max()
        stage = f"A tree, and {len(points):,} closest points"
        yield against(stage, own, name, peer, f"Within {apart:.0e}")


def alignment(path: Path) -> Rows:
    """From 5° off. Each side's tree is built beforehand where the library allows that."""
    mesh = geojax.load(path)
    surface, turn = Surface.of(mesh.vertices, mesh.faces), Rotation.from_rotvec([0.05] * 3)
    start, vertices, faces = turn.as_matrix().T, surface.vertices, mesh.faces.copy()
    points = surface.probe_points(512).points @ start
    own = timed(lambda: robust_fit(surface, surface, Similarity(start, np.zeros(3)), rescale=False))
    target = trimesh.Trimesh(vertices, faces, process=False)
    peers = {"trimesh": lambda: trimesh.registration.icp(points, target, scale=False)[0]}
    if find_spec("open3d"):
        peers["Open3D, to the vertices"] = partial(_open3d_fit, target, points)
    for name, work in peers.items():
        peer = timed(work, 3)
        errors = (
            np.abs(m - np.eye(3)).max() for m in (own.result.linear, start @ peer.result[:3, :3].T)
        )
        yield against(
            "Iterated closest points", own, name, peer, "Off by {:.0e} and {:.0e}".format(*errors)
        )


def _open3d_distances(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
    import open3d

    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(vertices.astype(np.float32), faces.astype(np.uint32))
    return scene.compute_distance(points.astype(np.float32), nthreads=1).numpy()


def _open3d_fit(target: trimesh.Trimesh, points: np.ndarray) -> np.ndarray:
    import open3d

    vectors, registration = open3d.utility.Vector3dVector, open3d.pipelines.registration
    moved, fixed = (
        open3d.geometry.PointCloud(vectors(np.array(p))) for p in (points, target.vertices)
    )
    fixed.normals = vectors(np.array(target.vertex_normals))
    to_planes = registration.TransformationEstimationPointToPlane()
    return registration.registration_icp(moved, fixed, 0.5, np.eye(4), to_planes).transformation
