"""Time geodesic moments against potpourri3d on one core, and their growth with the mesh.

    python scripts/benchmark.py [MESH...]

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

import numpy as np
import potpourri3d
import trimesh
from scipy.spatial import ConvexHull

import geojax
from geojax.geometry.graph import geodesic_graph
from geojax.geometry.quadrature import quadrature

SETTINGS = geojax.GeodesicMoments()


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


def compare(path: Path) -> None:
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
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    with tempfile.TemporaryDirectory() as scratch:
        small = [write_blob(Path(scratch, f"blob.{kind}"), 10_000) for kind in ("off", "ply")]
        print("Seconds, with reading and repair (and without).\n")
        print("| Mesh | Vertices | geojax | Every vertex | Ratio | Same sources | Ratio |")
        print("|---|---|---|---|---|---|---|")
        for path in arguments.meshes or small:
            compare(path)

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
