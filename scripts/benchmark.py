"""Time each stage beside a peer in the same run, and print the tables of the docs.

    python scripts/benchmark.py [STAGE...] [--mesh FILE] [--counts N...]

Stages run on one core, each in a process of its own, on a generated mesh of 10,000 vertices.
`workers` and `collections` use all cores. JAX uses whatever devices it finds.
"""

import argparse
import multiprocessing
import os
import tempfile
from pathlib import Path
from pkgutil import resolve_name

from stages.timing import AGAINST_PEERS, write_blob

from geojax.data.workers import ONE_THREAD

BESIDE_PEERS = {
    **dict.fromkeys(("reading", "moments", "device", "spectrum", "depth", "fused"), "shapes"),
    "training": "training",
    "start": "commands",
    "workers": "commands",
}
GROWTH = {
    "sizes": ("shapes", [10_000, 100_000, 1_000_000]),
    "search": ("searching", [10_000, 100_000, 1_000_000]),
    "collections": ("commands", [5130, 51_300]),
}


def show(row: list[str], *, header: bool = False) -> None:
    print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * header, flush=True)


def run_stage(stage: str, mesh: Path, counts: list[int] | None) -> None:
    if stage not in ("workers", "collections") and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    module, usual = GROWTH.get(stage) or (BESIDE_PEERS[stage], None)
    rows = resolve_name(f"stages.{module}:{stage}")((counts or usual) if usual else mesh)
    for place, row in enumerate(rows):
        show(row, header=stage in GROWTH and place == 0)


def main() -> None:
    everything = [*BESIDE_PEERS, *GROWTH]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Stages: {' '.join(everything)}")
    parser.add_argument("stages", nargs="*", metavar="STAGE")
    parser.add_argument("--mesh", type=Path)
    parser.add_argument("--counts", nargs="+", type=int, help="for sizes, search or collections")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(everything):
        parser.error(f"unknown stages: {' '.join(unknown)}")
    stages = sorted(arguments.stages or everything, key=everything.index)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ONE_THREAD, GEOJAX_CACHE=scratch)
        mesh = arguments.mesh or write_blob(Path(scratch, "blob.ply"), 10_000)
        if stages[0] in BESIDE_PEERS:
            show(AGAINST_PEERS, header=True)
        for stage in stages:
            print(end="\n" * (stage in GROWTH), flush=True)
            process = multiprocessing.get_context("spawn").Process(
                target=run_stage, args=(stage, mesh, arguments.counts)
            )
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(f"the stage {stage} failed")


if __name__ == "__main__":
    main()
