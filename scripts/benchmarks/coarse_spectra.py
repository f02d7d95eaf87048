"""Measure how far the coarse spectra of `fused` are from those of the whole meshes.

    python scripts/benchmarks/coarse_spectra.py FOLDER [--start 1] [--step 8]

A shape's error is the mean over 30 eigenvalues of the absolute logarithm of their ratio.
"""

import argparse
from pathlib import Path

import numpy as np

from geojax.data.listing import list_shapes
from geojax.descriptors.spectral_summary import (
    FastSimplifiedSummary,
    FineSpectralSummary,
    SpectralSummary,
)
from geojax.mesh.loading import Loading, read_shape

SIMPLIFIERS = {"built-in": SpectralSummary(), "fast-simplification": FastSimplifiedSummary()}


def errors(path: Path) -> list[float]:
    """Return the error of one file's coarse eigenvalues for each of the `SIMPLIFIERS`."""
    repair = Loading().repairer(read_shape(path))
    fine, *coarse = (
        np.log(summary(repair(summary.repair_options).mesh)["shapedna"])
        for summary in (FineSpectralSummary(), *SIMPLIFIERS.values())
    )
    return [np.abs(own - fine).mean() for own in coarse]


def main() -> None:
    """Print a table row for each simplifier: the median error, the mean, and the gross ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--start", type=int, default=0, help="the index of the first file")
    parser.add_argument("--step", type=int, default=1, help="one in so many files is taken")
    arguments = parser.parse_args()
    paths = list_shapes(arguments.folder).shapes[arguments.start :: arguments.step]
    for name, own in zip(SIMPLIFIERS, np.transpose(list(map(errors, paths))), strict=True):
        gross = f"{np.sum(own > np.log(1.5))} of {len(own)}"
        print(f"| `{name}` | {np.median(own):.3f} | {own.mean():.3f} | {gross} |")


if __name__ == "__main__":
    main()
