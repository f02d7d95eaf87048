"""Measure searches among FAUST's bodies by person and by pose, and what geodesic moments see.

    python scripts/benchmarks/people.py FOLDER [--count 80]

FOLDER holds the 100 remeshed bodies, of which number n is person n // 10 in pose n % 10. The
defaults were chosen on the first 80.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from rankings import nn_and_ft

import geojax
from geojax.learning import Whitening
from geojax.training import Run

DIRECTIONS = 10  # the number of whitened directions of the moments that are examined


def searches(files: list[str], people: np.ndarray, poses: np.ndarray) -> None:
    """Print the scores of a default index by each aspect, and the notes that it gives."""
    with tempfile.TemporaryDirectory() as scratch:
        index = geojax.index(files, out=scratch)
        print(f"Weights {index.model.weights}; notes {index.notes}")
        for by in (None, "figure", "looks"):
            found = index.search(files, len(files), by=by)
            for title, groups in ("person", people), ("pose", poses):
                scores = nn_and_ft(found, files, dict(zip(files, groups, strict=True)))
                print(f"by={by}, scored by {title}: {scores}")
            if len(files) > 80:
                scores = nn_and_ft(found[80:], files[80:], dict(zip(files, people, strict=True)))
                print(f"by={by}, scored by person on the queries after the first 80: {scores}")


def moments(files: list[str], people: np.ndarray, poses: np.ndarray) -> None:
    """Print how much of the whitened moments, and of the area, the person and the pose explain."""

    def explained(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        means = np.array([values[groups == group].mean(axis=0) for group in groups])
        return (100 * means.var(axis=0) / values.var(axis=0)).round()

    for distance in ("graph", "biharmonic"):
        rows = geojax.describe(files, "gm", settings={"distance": distance}).descriptors
        white = Whitening().fit_transform(rows, None, Run())[1][:, :DIRECTIONS]
        for title, groups in ("person", people), ("pose", poses):
            print(
                f"{distance}: the {title} explains {explained(white, groups)} % of each direction"
            )
    areas = np.array([geojax.load(file).area for file in files])
    for title, groups in ("person", people), ("pose", poses):
        print(f"The {title} explains {explained(areas, groups)} % of the area")


def main() -> None:
    """Print both groups of figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100, help="the number of bodies")
    arguments = parser.parse_args()
    logging.getLogger("geojax").setLevel(logging.ERROR)
    files = list(map(str, sorted(arguments.folder.resolve().glob("*.off"))[: arguments.count]))
    for measure in (searches, moments):
        measure(files, *np.divmod(np.arange(len(files)), 10))


if __name__ == "__main__":
    main()
