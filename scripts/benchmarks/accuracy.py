"""Measure how accurate and how stable geodesic moments are, on a folder of clean meshes.

    python scripts/benchmarks/accuracy.py FOLDER

It needs the `dev` extra, for libigl's exact geodesics and for a simplifier.
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import fast_simplification
import igl
import numpy as np
import trimesh
from scipy.integrate import quad
from scipy.spatial.transform import Rotation

import geojax
from geojax.data.listing import list_shapes
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.records import RawMesh

Arrays = tuple[np.ndarray, np.ndarray]

# The slow checks use one shape in this many.
SLOW_CHECKS_EVERY = 10


def show(what: str, errors: Iterable[float]) -> None:
    """Print a table row with the median, the 90th percentile and the worst of the `errors`."""
    percent = 100 * np.array(list(errors))
    figures = " | ".join(f"{value:.3f}" for value in np.quantile(percent, [0.5, 0.9, 1]))
    print(f"| {what} | {len(percent)} | {figures} |", flush=True)


def length_errors(shapes: Sequence[object], truth: np.ndarray, **settings: object) -> list[float]:
    """Return the length error of each shape's moment descriptor against its row of `truth`."""
    found = geojax.describe(list(shapes), "gm", settings=settings).descriptors
    return [geojax.length_error(*pair) for pair in zip(found, truth, strict=True)]


def distance_error(path: Path, rng: np.random.Generator) -> float:
    """Return the mean relative error of the geodesics from one random vertex, against exact
    ones.
    """
    mesh = geojax.load(path)
    targets = np.arange(len(mesh.vertices))
    source = rng.choice(targets, 1)
    exact = igl.exact_geodesic(mesh.vertices.copy(), mesh.faces.copy(), VS=source, VT=targets)
    found = geojax.geodesic_distances(mesh, source)[0]
    return float(np.abs(found[exact > 0] / exact[exact > 0] - 1).mean())


def sphere_descriptor() -> np.ndarray:
    """Return the moment descriptor of a sphere of unit area, by numerical integration."""
    radius = (4 * np.pi) ** -0.5
    moments = [
        k * quad(lambda angle, k=k: (radius * angle) ** (k - 1) * np.sin(angle) / 2, 0, np.pi)[0]
        for k in range(1, geojax.GeodesicMoments().moments + 1)
    ]
    return np.outer(moments, moments).ravel()


def reordered(raw: RawMesh, rng: np.random.Generator) -> Arrays:
    """Return a mesh with its vertices and its faces shuffled."""
    order = rng.permutation(len(raw.vertices))
    return raw.vertices[order], rng.permutation(np.argsort(order)[raw.faces])


def moved(raw: RawMesh, rng: np.random.Generator) -> Arrays:
    """Return a mesh shuffled, mirrored, rescaled and rotated at random."""
    vertices, faces = reordered(raw, rng)
    scale = 10 ** rng.uniform(-3, 3)
    return Rotation.random(rng=rng).apply(vertices * [-scale, scale, scale]), faces


def main() -> None:
    """Print the table of errors, and the table of copies that find their original."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = list(list_shapes(parser.parse_args().folder).shapes)
    rng = np.random.default_rng(0)
    raws = [parse(read_file(path)) for path in paths]
    originals = geojax.describe(paths, "gm")
    truth, few = originals.descriptors, slice(None, None, SLOW_CHECKS_EVERY)

    print("| Error in percent | Shapes | Median | Nine in ten | Worst |\n|---|---|---|---|---|")
    show("Mean distance, against exact geodesics", (distance_error(p, rng) for p in paths[few]))
    show("Against every vertex as a source", length_errors(paths[few], truth[few], sources="all"))
    spheres = [trimesh.creation.icosphere(subdivisions) for subdivisions in (3, 4, 5)]
    show(
        "Icospheres, against the closed form",
        length_errors(spheres, np.tile(sphere_descriptor(), (3, 1))),
    )
    box = trimesh.creation.box()
    fine = geojax.describe(box.subdivide(iterations=4), "gm").descriptors
    show("A cube of 12 triangles, against 3,072", length_errors([box], fine))
    copies = {
        "Reordered": [reordered(raw, rng) for raw in raws],
        "Reordered, rotated, scaled and mirrored": [moved(raw, rng) for raw in raws],
        "A quarter of the faces": [
            fast_simplification.simplify(r.vertices, r.faces, 0.75) for r in raws
        ],
    }
    for name, shapes in copies.items():
        show(name, length_errors(shapes, truth))
    surfaces = [trimesh.Trimesh(raw.vertices, raw.faces) for raw in raws[few]]
    clouds = [trimesh.sample.sample_surface(surface, 30_000, seed=0)[0] for surface in surfaces]
    show("A cloud of 30,000 points", length_errors(clouds, truth[few]))

    print(
        f"\n| Copies of {len(paths)} that find their original first | gm | deepgm |\n|---|---|---|"
    )
    models = [geojax.train(paths, method, task="retrieve") for method in ("gm", "deepgm")]
    content = dict(zip(originals.paths, originals.digests, strict=True))  # a set may hold twins
    for name, shapes in copies.items():
        firsts = (
            [content[r.paths[0]] for r in model.search(shapes, paths, k=1)] for model in models
        )
        counts = (str(np.sum(np.array(first) == originals.digests)) for first in firsts)
        print(f"| {name} | {' | '.join(counts)} |", flush=True)


if __name__ == "__main__":
    main()
