"""Measure `geojax diff` on simulated scans of real parts.

    python scripts/benchmarks/scans.py FOLDER [--parts 20] [--seed 0]

Each part is drawn from another subfolder. It is scanned from one side, from three and all round,
as it is and with a bump, with 30,000 points and noise of 0.05 mm, and turned at random.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from scanner import scan_of

import geojax
from geojax.copies.difference import ScanFit

# The number of directions that each kind of scan is taken from.
SIDES = {"One side": 1, "Three sides": 3, "All round": None}
BUMP = 0.8  # its height, in millimetres
POSE_TOLERANCE = 0.1  # a pose is right if no point is further off than this, in millimetres
SIZES = (10, 300)  # the diagonals of parts that a desk scanner takes, in millimetres


class Trial(NamedTuple):
    """What `diff` said of one scan.

    Attributes:
        error: How far the worst point is from where it belongs, in millimetres.
        fit: What it said of the fit.
        regions: How many regions it found.
        has_bump_alone: Whether the only one is the bump.
        seconds: How long it took.
    """

    error: float
    fit: ScanFit
    regions: int
    has_bump_alone: bool
    seconds: float


def parts(folder: Path, seed: int) -> Iterator[tuple[Path, trimesh.Trimesh]]:
    """Yield closed parts of the `folder` in random order, and one from each subfolder at most."""
    files, rng = sorted(folder.rglob("*.stl")), np.random.default_rng(seed)
    by_folder = {files[row].parent: files[row] for row in rng.permutation(len(files))}
    for row in rng.permutation(len(by_folder)):
        mesh = trimesh.load_mesh(path := list(by_folder.values())[row])
        if mesh.is_volume and SIZES[0] < mesh.scale < SIZES[1]:
            yield path, mesh


def trial(path: Path, mesh: trimesh.Trimesh, sides: int | None, bump: float, seed: int) -> Trial:
    """Scan a part, and compare the scan with its file."""
    scan, start = scan_of(mesh, sides, seed, bump=bump), time.perf_counter()
    found = geojax.diff(path, scan.points)
    seconds, to_part = time.perf_counter() - start, found.transform @ scan.pose
    placed = trimesh.transform_points(scan.true_points, to_part)
    has_bump_alone = False
    if scan.bump is not None and len(found.regions) == 1:
        (region,), bump_at = found.regions, trimesh.transform_points([scan.bump], to_part)[0]
        path_exists = np.abs(bump_at - region.centre) < np.array(region.extent) / 2 + bump
        has_bump_alone = region.change == "added" and bool(path_exists.all())
    error = float(np.linalg.norm(placed - scan.true_points, axis=1).max())
    return Trial(error, found.scan, len(found.regions), has_bump_alone, seconds)


def row_of(name: str, plain: list[Trial], bumped: list[Trial]) -> str:
    """Return the table's row for the trials without a bump and with one."""
    both = plain + bumped
    off = [own.fit for own in both if own.error > POSE_TOLERANCE]
    counts = [
        len(both) - len(off),
        sum(fit.symmetric for fit in off),
        sum(fit.ambiguous and not fit.symmetric for fit in off),
        sum(not fit.ambiguous for fit in off),
        f"{sum(own.regions > 0 for own in plain)} of {len(plain)}",
        f"{sum(own.has_bump_alone for own in bumped)} of {len(bumped)}",
        f"{np.median([own.seconds for own in both]):.1f}",
    ]
    return f"| {name} | {' | '.join(map(str, counts))} |"


def main() -> None:
    """Print each trial, and then the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    trials = {(name, bump): [] for name in SIDES for bump in (0, BUMP)}
    seeds = np.random.default_rng(options.seed)
    for path, mesh in islice(parts(options.folder, options.seed), options.parts):
        for (name, bump), done in trials.items():
            done.append(own := trial(path, mesh, SIDES[name], bump, seed := seeds.integers(10**6)))
            print(f"{path.name}, {name.lower()}, bump {bump}, seed {seed}: {own}", flush=True)
    print(
        "| Scan | Pose right | Said to be symmetric | Said to be ambiguous | Wrong and sure "
        "| Unchanged, with a region | Only the bump | Seconds |\n|---|" + "--:|" * 7
    )
    for name in SIDES:
        print(row_of(name, trials[name, 0], trials[name, BUMP]))


if __name__ == "__main__":
    main()
