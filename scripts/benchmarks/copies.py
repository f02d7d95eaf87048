"""Look for disguised copies of shapes, with `search` and with `duplicates`.

    python scripts/benchmarks/copies.py DATA [--labels FILE] [--step N]

Every Nth shape is copied. With labels and every shape copied, it also scores retrieval among the
copies, which shows what a random rotation costs at most.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import fast_simplification
import igl
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import geojax
from geojax.copies.results import Duplicates
from geojax.mesh.io.reading import parse, read_file
from geojax.methods.models.results import Matches

# A mesh with fewer faces than this is subdivided before it is simplified.
_FINE = 4000
# The most that simplification may move the surface, as a share of the diagonal.
_DAMAGE = 0.01


def remeshed(mesh: trimesh.Trimesh, rng: np.random.Generator) -> trimesh.Trimesh:
    """Return the same surface with other triangles: 30 to 70% fewer, after subdividing a coarse
    mesh.

    The simplifier tears whole parts off some CAD soups. Where it moves any of the surface by
    over 1% of the diagonal, the result is no copy, and the mesh is subdivided instead.
    """
    fine = mesh.subdivide() if len(mesh.faces) < _FINE else mesh
    share = rng.uniform(0.3, 0.7)
    simple = trimesh.Trimesh(*fast_simplification.simplify(fine.vertices, fine.faces, share))
    moved = max(
        igl.point_mesh_squared_distance(a.triangles_center, b.vertices, b.faces)[0].max() ** 0.5
        for a, b in ((fine, simple), (simple, fine))
    )
    return simple if moved < _DAMAGE * mesh.scale else mesh.subdivide()


def write_copies(paths: Sequence[Path], folder: Path, seed: int = 0) -> list[Path]:
    """Write an STL copy of each shape: remeshed, rotated, moved, rescaled, and one in three
    mirrored.
    """
    copies = [folder / f"copy-{index}.stl" for index in range(len(paths))]
    for index, (path, copy) in enumerate(zip(paths, copies, strict=True)):
        rng, raw = np.random.default_rng([seed, index]), parse(read_file(path))
        mesh = remeshed(trimesh.Trimesh(raw.vertices, raw.faces), rng)
        mirror = [-1 if index % 3 == 0 else 1, 1, 1]
        placed = Rotation.random(rng=rng).apply(mesh.vertices * mirror)
        mesh.vertices = (placed + mesh.scale * rng.normal(size=3)) * 10 ** rng.uniform(-1, 1)
        mesh.export(copy)
    return copies


def score(originals: dict[Path, Path], matches: Matches, found: Duplicates) -> str:
    """Return a line on how many copies found their original, and how many `duplicates` reported.

    `originals` maps each copy to its original. Some data sets hold a shape twice, and then either
    file counts.
    """
    same = {Path(copy.path): Path(group[0].path) for group in found.groups for copy in group}

    def group_of(path: str | Path) -> Path:
        return same.get(Path(path), Path(path))

    related = {frozenset(map(group_of, pair.paths)): pair.relation for pair in found.related}
    verdicts = Counter(
        "grouped"
        if group_of(copy) == group_of(original)
        else related.get(frozenset((group_of(copy), group_of(original))), "not reported")
        for copy, original in originals.items()
    )
    first = sum(
        Path(ranking.paths[0]).read_bytes() == originals[Path(ranking.query)].read_bytes()
        for ranking in matches
    )
    reported = len(originals) - verdicts["not reported"]
    return f"of {len(originals)}: original first {first}, reported {reported} {dict(verdicts)}"


def main() -> None:
    """Write the copies, look for them, and print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--step", type=int, default=1)
    arguments = parser.parse_args()
    collection = geojax.open_collection(arguments.data.resolve(), arguments.labels)
    paths = [member.shape for member in collection.members]
    with tempfile.TemporaryDirectory() as scratch:
        chosen = paths[:: arguments.step]
        copies = write_copies(chosen, Path(scratch))
        matches = geojax.index(collection, out=Path(scratch, "index")).search(copies, k=1)
        found = geojax.duplicates([*paths, *copies])
        print(score(dict(zip(copies, chosen, strict=True)), matches, found), flush=True)
        if arguments.step == 1 and len(collection.classes) > 1:
            labels = [member.label for member in collection.members]
            for name, shapes in (("originals", paths), ("copies", copies)):
                scores = geojax.evaluate(shapes, labels=labels, task="retrieve").micro
                print(f"among the {name}: NN {100 * scores.nn:.2f}, FT {100 * scores.ft:.2f}")


if __name__ == "__main__":
    main()
