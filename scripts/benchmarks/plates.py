"""Measure whether parts find the print plates that they are on, as 3MF, as STEP and as one STL.

    python scripts/benchmarks/plates.py FOLDER [--count N]

Parts of the folder are turned at random about z, and laid out 3 mm apart, four to a plate. Files
with the same shape as an earlier one are left out, since they would have two plates.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh
from step_writer import Step

import geojax
from geojax.data.listing import list_shapes

_ON_A_PLATE = 4  # parts
_GAP = 3.0  # between parts, in millimetres

Placed = tuple[trimesh.Trimesh, np.ndarray]


def laid_out(meshes: Sequence[trimesh.Trimesh], rng: np.random.Generator) -> list[Placed]:
    """Return each of the `meshes` with a transform that turns it about z and puts it in a row."""
    placed, x = [], 0.0
    for mesh in meshes:
        transform = trimesh.transformations.rotation_matrix(rng.uniform(0, 2 * np.pi), [0, 0, 1])
        points = trimesh.transform_points(mesh.vertices, transform)
        transform[:3, 3] = [x, 0, 0] - points.min(axis=0)
        x += np.ptp(points[:, 0]) + _GAP
        placed.append((mesh, transform))
    return placed


def write_plate(path: Path, placed: Sequence[Placed]) -> None:
    """Write the `placed` meshes as one file, in the format of the `path`'s extension."""
    if path.suffix == ".step":
        step = Step()
        whole, products = step.product("print plate"), {}
        for mesh, transform in placed:
            if id(mesh) not in products:
                name = f"object {len(products)}"
                products[id(mesh)] = step.faceted(
                    name, np.array(mesh.vertices), np.array(mesh.faces)
                )
            step.place(whole, products[id(mesh)], transform)
        path.write_text(step.text())
        return
    moved = [mesh.copy().apply_transform(transform) for mesh, transform in placed]
    (trimesh.Scene(moved) if path.suffix == ".3mf" else trimesh.util.concatenate(moved)).export(
        path
    )


def main() -> None:
    """Write the plates in each format, search for their parts, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, help="take no more parts than this")
    parser.add_argument("--formats", nargs="+", default=["3mf", "step", "stl"])
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    found = geojax.duplicates(arguments.folder)
    left_out = {copy.path for group in found.groups for copy in group[1:]}
    left_out |= {pair.paths[0] for pair in found.related if pair.relation in ("part", "mirrored")}
    left_out |= {failure.path for failure in found.failures}
    files = [path for path in list_shapes(arguments.folder).shapes if str(path) not in left_out]
    files = [files[index] for index in rng.permutation(len(files))[: arguments.count]]
    sets = [files[start : start + _ON_A_PLATE] for start in range(0, len(files), _ON_A_PLATE)]
    plates = [laid_out(list(map(trimesh.load_mesh, own)), rng) for own in sets]

    print("| Plates as | Parts | The plate comes first | `duplicates` says so |\n|---|---|---|---|")
    for suffix in arguments.formats:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "plates").resolve()).mkdir()
            wanted = {}
            for number, (own, placed) in enumerate(zip(sets, plates, strict=True)):
                write_plate(path := folder / f"{number}.{suffix}", placed)
                wanted |= {str(file): str(path) for file in own}
            rankings = geojax.index(folder, out=Path(scratch, "index")).search(files, k=1)
            first = sum(ranking.paths[0] == wanted[ranking.query] for ranking in rankings)
            pairs = {
                pair.paths for pair in geojax.duplicates([*files, folder]).related if pair.part
            }
            said = len(pairs & wanted.items())
        cells = (f"{count} ({100 * count / len(files):.1f}%)" for count in (first, said))
        print(f"| {suffix.upper()} | {len(files)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
