"""Time geodesic moments and depth images against their peers, on one core.

    python scripts/benchmark.py [MESH...] [--stages moments views] [--sizes N...]

With no mesh it times two generated ones of about 10,000 vertices.
"""

import os

# Numerical libraries read these when they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import multiprocessing
import resource
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import potpourri3d
import trimesh
from scipy.spatial import ConvexHull
from trimesh.ray.ray_pyembree import RayMeshIntersector

import geojax
from geojax.descriptors.views import sift_features
from geojax.geometry.cameras import dodecahedra
from geojax.geometry.graph import geodesic_graph
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.quadrature import quadrature
from geojax.mesh.reading import parse, read_file
from geojax.mesh.repair import repair

SETTINGS = geojax.GeodesicMoments()
STAGES = ("views", "moments")


def blob(vertices: int, seed: int = 0) -> trimesh.Trimesh:
    """A lumpy closed surface with an irregular triangulation."""
    rng = np.random.default_rng(seed)
    heights = 1 - (2 * np.arange(vertices) + 1) / vertices
    angles, radii = np.arange(vertices) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    points += rng.normal(0, 0.5 / np.sqrt(vertices), points.shape)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    bumps = 1 + 0.15 * np.sin(points @ rng.normal(0, 3, (3, 4))).sum(axis=1)
    return trimesh.Trimesh(points * bumps[:, None], ConvexHull(points).simplices, process=False)


def seconds(work: Callable[[], object], repeats: int) -> float:
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def describe(path: Path) -> None:
    geojax.moment_descriptor(geojax.load(path), SETTINGS)


def heat_distances(mesh: geojax.Mesh, sources: np.ndarray) -> None:
    """The peer is not charged for reading the file, or for the moments."""
    solver = potpourri3d.MeshHeatMethodDistanceSolver(mesh.vertices.copy(), mesh.faces.copy())
    for source in sources:
        solver.compute_distance(source)


def compare_moments(path: Path) -> None:
    describe(path)  # loads the compiled kernels
    mesh = geojax.load(path)
    sources = quadrature(mesh, geodesic_graph(mesh), SETTINGS.sources).sources
    whole = seconds(partial(describe, path), 15)
    alone = seconds(partial(geojax.moment_descriptor, mesh), 15)
    same = seconds(partial(heat_distances, mesh, sources), 3)
    every = seconds(partial(heat_distances, mesh, np.arange(len(mesh.vertices))), 1)
    print(
        f"| {path.name} | {len(mesh.vertices):,} | {whole:.3f} ({alone:.3f}) "
        f"| {every:.1f} | {every / whole:.0f} ({every / alone:.0f}) "
        f"| {same:.2f} | {same / whole:.1f} ({same / alone:.1f}) |",
        flush=True,
    )


def cast_rays(mesh: geojax.Mesh, size: int) -> None:
    """The peer only finds each pixel's triangle, and is not charged for its depth."""
    caster = RayMeshIntersector(
        trimesh.Trimesh(in_unit_ball(mesh, align=True), mesh.faces, process=False)
    )
    centres = (np.arange(size) + 0.5) * 2 / size - 1
    starts = np.stack([*np.meshgrid(centres, -centres), np.full((size, size), 2)], -1).reshape(
        -1, 3
    )
    for camera in dodecahedra():
        caster.intersects_first(starts @ camera, np.broadcast_to(-camera[2], starts.shape))


def compare_views(path: Path) -> None:
    views, sift = geojax.DepthViews(), cv2.SIFT.create()

    def load() -> geojax.Mesh:
        return repair(parse(read_file(path)), views.mending).mesh

    mesh = load()
    images = geojax.depth_images(mesh)
    drawn = seconds(partial(geojax.depth_images, mesh), 5)
    cast = seconds(partial(cast_rays, mesh, views.size), 1)
    plain = seconds(lambda: [sift.detectAndCompute(image, None) for image in images], 3)
    own = seconds(lambda: [sift_features(image, views.shrink) for image in images], 3)
    whole = seconds(lambda: views(load()), 3)
    unshrunk = seconds(lambda: geojax.DepthViews(shrink=1)(load()), 3)
    print(
        f"| {path.name} | {len(mesh.faces):,} | {drawn:.2f} | {cast:.2f} | {cast / drawn:.1f} "
        f"| {plain:.2f} | {whole:.2f} | {whole / plain:.2f} | {own / whole:.0%} "
        f"| {unshrunk / plain:.2f} |",
        flush=True,
    )


def time_and_peak(warm_up: Path, path: Path) -> tuple[float, float]:
    describe(warm_up)
    elapsed = seconds(partial(describe, path), 1)
    unit = 1 if sys.platform == "darwin" else 1024
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def write_blob(path: Path, vertices: int, seed: int = 0) -> Path:
    blob(vertices, seed).export(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="*", type=Path)
    parser.add_argument("--sizes", nargs="*", type=int, default=[10**4, 10**5, 10**6])
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    with tempfile.TemporaryDirectory() as scratch:
        small = [write_blob(Path(scratch, f"blob.{kind}"), 10_000) for kind in ("off", "ply")]
        if "views" in arguments.stages:
            print("Seconds for 200 views, and for a whole shape from its file to its features.\n")
            print(
                "| Mesh | Faces | Rasteriser | Embree | Ratio | Plain SIFT | Whole shape | Ratio "
                "| SIFT's share | Ratio with shrink=1 |\n" + "|---" * 10 + "|"
            )
            for path in arguments.meshes or small[1:]:
                compare_views(path)
        if "moments" not in arguments.stages:
            return

        print("Seconds, with reading and repair (and without).\n")
        print("| Mesh | Vertices | geojax | Every vertex | Ratio | Same sources | Ratio |")
        print("|---|---|---|---|---|---|---|")
        for path in arguments.meshes or small:
            compare_moments(path)

        print("\n| Vertices | Format | Seconds | µs a vertex | Peak GB |\n|---|---|---|---|---|")
        for size in arguments.sizes:
            for warm_up in small:
                # Each step has a new process, so that the peak is that of describing alone.
                with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                    path = pool.apply(write_blob, (warm_up.with_stem("grown"), size))
                    elapsed, peak = pool.apply(time_and_peak, (warm_up, path))
                kind, each = path.suffix[1:].upper(), 1e6 * elapsed / size
                print(
                    f"| {size:,} | {kind} | {elapsed:.2f} | {each:.0f} | {peak:.2f} |", flush=True
                )


if __name__ == "__main__":
    main()
