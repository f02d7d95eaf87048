"""Time whole commands, on all cores."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import trimesh

import geojax
from geojax._base.processes.workers import ONE_THREAD
from stages.timing import Timed, against, timed, write_blob

_GEOJAX = [sys.executable, "-m", "geojax"]
# The number of generated classes, as in SHREC 2016.
_CLASSES = 55
_PARTS = ["train"] * 7 + ["val"] + ["test"] * 2  # as in SHREC 2016


def start(_: Path) -> Iterator[list[str]]:
    """Yield the start-up times of `--help` and of a search, against importing Flax."""

    def command(*arguments: str) -> Timed:
        run = partial(subprocess.check_output, arguments, cwd=folder, env=_usual_environment())
        return timed(run, 9)._replace(peak="")

    with tempfile.TemporaryDirectory() as folder:
        shapes = geojax.write_creatures(Path(folder, "shapes"), poses=34)
        geojax.index(shapes, out=Path(folder, "index"))
        peer = command(sys.executable, "-c", "import flax")
        yield against("`geojax --help`", command(*_GEOJAX, "--help"), "`import flax`", peer)
        search = command(*_GEOJAX, "search", "index", "shapes/bird/bird-00.off")
        yield against("`geojax search` for one of 204 indexed files", search, "The same", peer)


def workers(_: Path) -> Iterator[list[str]]:
    """Yield the time of `describe` with two workers, against one."""

    def describe(jobs: int) -> None:
        command = [
            "describe",
            folder,
            "--method",
            "gm",
            "--jobs",
            str(jobs),
            "--out",
            f"{jobs}.npz",
        ]
        run_command(command, Path(folder), Path(folder, f".cache-{jobs}"))

    with tempfile.TemporaryDirectory() as folder:
        for seed in range(1000):
            write_blob(Path(folder, f"{seed}.ply"), 10_000, seed)
        one, two = (timed(partial(describe, jobs), 1) for jobs in (1, 2))
    yield against(
        "`describe --method gm` of 1,000 such meshes, two workers",
        two._replace(peak=""),
        "One",
        one,
    )


def collections(counts: list[int]) -> Iterator[list[str]]:
    """Yield the cost of `deepgm` from an empty cache, and of scoring every shape as a query."""
    yield ["Shapes", "Describing, s", "Peak GB", "Fitting and ranking, s", "Peak GB", "mAP"]
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            folder, cache = Path(scratch), Path(scratch, "cache")
            write_classes(folder / "shapes", count)
            method = ["shapes", "--method", "deepgm", "--json"]
            described = run_command(["describe", *method, "--out", "out.npz"], folder, cache)
            ranked = run_command(["evaluate", *method, "--list-length", "1000"], folder, cache)
            score = json.loads(ranked.result)["shrec16"]["micro"]["map"]
            cells = (cell for r in (described, ranked) for cell in (f"{r.seconds:,.0f}", r.peak))
            yield [f"{count:,}", *cells, f"{100 * score:.1f}"]


def write_classes(folder: Path, count: int, classes: int = _CLASSES) -> None:
    """Write `count` lumps of 80 faces in class folders. Repair refines each to about 2,000
    vertices.
    """
    rng, sphere = np.random.default_rng(0), trimesh.creation.icosphere(1)
    kinds = rng.lognormal(0, 0.25, (classes, 42, 1))
    faces = "".join(f"3 {a} {b} {c}\n" for a, b, c in sphere.faces)
    for number in range(count):
        kind, part = number % classes, _PARTS[number // classes % len(_PARTS)]
        vertices = sphere.vertices * kinds[kind] * rng.lognormal(0, 0.03, (42, 1))
        points = "".join(f"{x:.5f} {y:.5f} {z:.5f}\n" for x, y, z in vertices.tolist())
        (folder / str(kind) / part).mkdir(parents=True, exist_ok=True)
        (folder / str(kind) / part / f"{number}.off").write_text(f"OFF\n42 80 0\n{points}{faces}")


def run_command(arguments: list[str], folder: Path, cache: Path) -> Timed:
    """Run a geojax command, and return its time, its output, and its processes' peak memory."""
    environment = _usual_environment() | {"GEOJAX_CACHE": str(cache)}
    begun, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen([*_GEOJAX, *arguments], cwd=folder, env=environment, stdout=printed)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(True)))
                )
            time.sleep(0.2)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        printed.seek(0)
        return Timed(time.perf_counter() - begun, f"{peak / 1e9:.2f}", printed.read())


def _usual_environment() -> dict[str, str]:
    """Return the environment as a user has it: with all threads, and with compiled modules kept."""
    unset = (*ONE_THREAD, "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if name not in unset}
