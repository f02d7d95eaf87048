"""Measure what a collection's up axis gains in a search, and what it costs a rotated query.

    python scripts/benchmarks/up_axis.py FOLDER [--part test] [--step 3] [--upright collection]

FOLDER has a subfolder for each class. One shape in `--step` is a query, first as it is stored,
then rotated at random, and then turned so that another of its file's axes is up.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from rankings import nn_and_ft
from scipy.spatial.transform import Rotation

import geojax
from geojax.mesh.loading import read_shape

ROTATIONS = {
    "Rotated at random": lambda number: Rotation.random(rng=number),
    "Turned by a right angle": lambda _: Rotation.from_euler("x", -90, degrees=True),
}


def main() -> None:
    """Print the up axis that was taken, and the scores of each kind of query."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", help="use only this part of the collection's own split")
    parser.add_argument("--step", type=int, default=3)
    parser.add_argument("--upright", default="collection", help="the value of that setting")
    parser.add_argument("--stored-only", action="store_true", help="rotate no query")
    arguments = parser.parse_args()
    logging.getLogger("geojax").setLevel(logging.CRITICAL)
    shapes = geojax.open_collection(arguments.folder.resolve())
    shapes = shapes.part(arguments.part) if arguments.part else shapes
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"upright": arguments.upright}
        index = geojax.index(shapes, out=scratch, parts=False, settings=settings)
    every = dict(zip(shapes.names, (member.label for member in shapes.members), strict=True))
    labels = {path: every[path] for path in map(index.gallery.path, range(len(index)))}
    queries = list(labels)[:: arguments.step]
    print(f"{len(queries)} queries among {len(index)} shapes; up axis {index.model.method.up}")
    print(f"As stored: {nn_and_ft(index.search(queries, len(index)), queries, labels)}")
    for title, rotation in () if arguments.stored_only else ROTATIONS.items():
        stored = enumerate(map(read_shape, queries))
        found = index.search(
            [(rotation(n).apply(s.vertices), s.faces) for n, s in stored], len(index)
        )
        # A collection may hold a shape twice, so its own file need only tie for the first place.
        gaps = [
            r.distances[r.paths.index(q)] - r.distances[0]
            for r, q in zip(found, queries, strict=True)
        ]
        first = 100 * np.mean(np.less(gaps, 1e-3))
        print(f"{title}: {nn_and_ft(found, queries, labels)}; its own file is first in {first:.1f}")


if __name__ == "__main__":
    main()
