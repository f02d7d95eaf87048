"""Time each stage beside a peer in the same run, and print the page on speed.

    python scripts/benchmarks/speed.py > docs/reference/speed.md
    python scripts/benchmarks/speed.py [STAGE...] [--mesh FILE] [--counts N...]

It needs the `dev` extra, and compares with PyTorch if `torch` and `transformers` are installed.
"""

import argparse
import multiprocessing
import os
import tempfile
from pathlib import Path
from pkgutil import resolve_name

from stages.page import SECTIONS, Section, fill, introduction
from stages.timing import write_blob

from geojax._base.processes.workers import ONE_THREAD

# What a stage is given: the mesh to time, or the sizes to try.
Argument = Path | list[int]


def print_row(row: list[str], *, header: bool = False) -> None:
    """Print a `row` of a Markdown table, followed by the rule if it is the `header`."""
    print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * header, flush=True)


def run_stage(section: Section, stage: str, argument: Argument) -> None:
    """Run one `stage` in this process and print its rows. It gets one core unless it needs all."""
    if not section.all_cores and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for index, row in enumerate(resolve_name(f"stages.{section.module}:{stage}")(argument)):
        print_row(row, header=index == 0 and not section.header)


def run_section(section: Section, stages: list[str], argument: Argument) -> None:
    """Print a `section`, running each stage in a new process so that its peak memory is its own."""
    print(f"\n## {section.title}\n\n{fill(section.text)}\n", flush=True)
    if section.header:
        print_row(section.header, header=True)
    for stage in stages:
        process = multiprocessing.get_context("spawn").Process(
            target=run_stage, args=(section, stage, argument)
        )
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"the stage {stage} failed")


def main() -> None:
    """Run the stages that the command line names, or else all of them."""
    known = [stage for section in SECTIONS for stage in section.stages]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Stages: {' '.join(known)}")
    parser.add_argument("stages", nargs="*", metavar="STAGE")
    parser.add_argument("--mesh", type=Path)
    parser.add_argument(
        "--counts", nargs="+", type=int, help="the sizes, for stages that try several"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(known):
        parser.error(f"unknown stages: {' '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ONE_THREAD, GEOJAX_CACHE=scratch)
        mesh = arguments.mesh or write_blob(Path(scratch, "blob.ply"), 10_000)
        print(introduction(arguments.mesh, known))
        for section in SECTIONS:
            if chosen := [s for s in section.stages if s in (arguments.stages or known)]:
                counts = section.counts and (arguments.counts or section.counts)
                run_section(section, chosen, counts or mesh)


if __name__ == "__main__":
    main()
