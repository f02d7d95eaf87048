"""Measure how much of the work stays with the command when a Dask cluster describes the shapes."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from distributed import Client, LocalCluster

from stages.commands import run_command
from stages.timing import write_blob


def cluster(counts: list[int]) -> Iterator[list[str]]:
    """Yield the processor time of `index` and of its two workers, for these `counts` of shapes."""
    yield [
        "Shapes",
        "Seconds",
        "The command's CPU, s",
        "The workers' CPU, s",
        "The command's share",
    ]
    for count in counts:
        with (
            tempfile.TemporaryDirectory() as scratch,
            LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as local,
            Client(local) as client,
        ):
            (shapes := Path(scratch, "shapes")).mkdir()
            for seed in range(count):
                write_blob(shapes / f"{seed}.ply", 10_000, seed)
            command = ["index", "shapes", "--out", "index", "--scheduler", local.scheduler_address]
            before = _processor_times(client)
            run = run_command(command, shapes.parent, shapes.with_name("cache"))
            own, workers = (b - a for a, b in zip(before, _processor_times(client), strict=True))
        seconds = (f"{value:.0f}" for value in (run.seconds, own, workers))
        yield [f"{count:,}", *seconds, f"{own / (own + workers):.1%}"]


def _processor_times(client: Client) -> tuple[float, float]:
    """Return the processor seconds so far of the commands that have ended, and of the workers."""
    here, workers = os.times(), client.run(os.times).values()
    return here.children_user + here.children_system, sum(t.user + t.system for t in workers)
