"""Measure how a library's STEP and IGES files are read, and whether they find their STL twins.

    python scripts/benchmarks/twins.py FOLDER

A twin is the STL file of the same name in the same folder.
"""

import argparse
import logging
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import geojax
from geojax.data.listing import list_shapes
from geojax.mesh.io.formats import FORMATS, format_of
from geojax.mesh.io.reading import parse, read_file


def report_reading(files: list[Path]) -> list[Path]:
    """Print what reading the `files` takes, and return those that were read."""
    seconds, causes = {}, Counter[str]()
    for path in files:
        start = time.perf_counter()
        try:
            parse(read_file(path))
            seconds[path] = time.perf_counter() - start
        except geojax.GeojaxError as error:
            causes[str(error)] += 1
    median, slowest = np.median(list(seconds.values())), max(seconds.values())
    print(f"Read {len(seconds):,} of {len(files):,}: median {median:.3f} s, most {slowest:.1f} s")
    for cause, count in causes.most_common():
        print(f"  refused {count}: {cause}")
    return list(seconds)


def report_twins(folder: Path, twins: dict[str, str], verbose: bool) -> None:
    """Print how many of the `twins` are grouped, and found first, among all of the `folder`."""
    found = geojax.duplicates(folder)
    unread = {failure.path for failure in found.failures}
    twins = {cad: stl for cad, stl in twins.items() if stl not in unread}
    group_of = {copy.path: number for number, group in enumerate(found.groups) for copy in group}

    def same(first: str, second: str) -> bool:
        return group_of.get(first, first) == group_of.get(second, second)

    with tempfile.TemporaryDirectory() as scratch:
        rankings = geojax.index(folder, out=scratch).search(list(twins), k=1)
    first = {ranking.query: ranking.paths[0] for ranking in rankings}
    for title, hits in {
        "Grouped with the twin": {cad for cad, stl in twins.items() if same(cad, stl)},
        "The twin comes first": {cad for cad, stl in twins.items() if first[cad] == stl},
        "It or a duplicate of it does": {c for c, stl in twins.items() if same(first[c], stl)},
    }.items():
        print(f"{title}: {len(hits):,} of {len(twins):,}, {100 * len(hits) / len(twins):.1f}%")
        for cad in sorted(twins.keys() - hits) if verbose else ():
            print(f"  {Path(cad).name} finds {Path(first[cad]).name}")
    names = [sorted({Path(copy.path).stem for copy in group}) for group in found.groups]
    print(f"Groups with several names: {sum(len(own) > 1 for own in names):,}")
    for own in names if verbose else ():
        print(*(["  " + ", ".join(own) + "\n"] * (len(own) > 1)), end="")


def main() -> None:
    """Print the figures for reading, and for finding the twins."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verbose", action="store_true", help="list the misses")
    arguments = parser.parse_args()
    logging.getLogger("geojax").setLevel(logging.CRITICAL)
    folder = arguments.folder.resolve()
    shapes = list_shapes(folder).shapes
    if not (files := [p for p in shapes if FORMATS[format_of(p)].name in ("STEP", "IGES")]):
        parser.error(f"{folder} holds no STEP or IGES files")
    cad = report_reading(files)
    meshes = {path.with_suffix(""): str(path) for path in shapes if format_of(path) == "stl"}
    if twins := {str(p): meshes[p.with_suffix("")] for p in cad if p.with_suffix("") in meshes}:
        report_twins(folder, twins, arguments.verbose)


if __name__ == "__main__":
    main()
