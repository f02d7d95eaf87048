"""Whole commands, on all cores."""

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

from stages.timing import against, timed, write_blob

_GEOJAX = [sys.executable, "-m", "geojax"]
_CLASSES = 55
_PARTS = ["train"] * 7 + ["val"] + ["test"] * 2  # as in SHREC 2016


def start(_: Path) -> Iterator[list[str]]:
    commands = [*_GEOJAX, "--help"], [sys.executable, "-c", "import flax"]
    own, peer = (timed(partial(subprocess.check_output, command)) for command in commands)
    yield against("`geojax --help`", own._replace(peak=""), "`import flax`", peer)


def workers(_: Path) -> Iterator[list[str]]:
    def describe(jobs: int) -> None:
        command = ["describe", folder, "--method", "gm", "--jobs", str(jobs), "--out", "out.npz"]
        _run(command, Path(folder), Path(folder, f".cache-{jobs}"))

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
    """`deepgm` from an empty cache, then SHREC 2016's measures with each shape as a query."""
    yield ["Shapes", "Describing, s", "Peak GB", "Fitting and ranking, s", "Peak GB", "mAP"]
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            folder, cache = Path(scratch), Path(scratch, "cache")
            _write_classes(folder / "shapes", count)
            method = ["shapes", "--method", "deepgm", "--json"]
            described = _run(["describe", *method, "--out", "out.npz"], folder, cache)[1]
            result, ranked = _run(["evaluate", *method, "--list-length", "1000"], folder, cache)
            score = json.loads(result)["shrec16"]["micro"]["map"]
            yield [f"{count:,}", *described, *ranked, f"{100 * score:.1f}"]


def _write_classes(folder: Path, count: int) -> None:
    """Lumps of 80 faces, which repair refines to about 2,000 vertices."""
    rng, sphere = np.random.default_rng(0), trimesh.creation.icosphere(1)
    kinds, faces = (
        rng.lognormal(0, 0.25, (_CLASSES, 42, 1)),
        "".join(f"3 {a} {b} {c}\n" for a, b, c in sphere.faces),
    )
    for number in range(count):
        kind, part = number % _CLASSES, _PARTS[number // _CLASSES % len(_PARTS)]
        vertices = sphere.vertices * kinds[kind] * rng.lognormal(0, 0.03, (42, 1))
        points = "".join(f"{x:.5f} {y:.5f} {z:.5f}\n" for x, y, z in vertices.tolist())
        (folder / str(kind) / part).mkdir(parents=True, exist_ok=True)
        (folder / str(kind) / part / f"{number}.off").write_text(f"OFF\n42 80 0\n{points}{faces}")


def _run(arguments: list[str], folder: Path, cache: Path) -> tuple[bytes, list[str]]:
    """What it printed, its seconds, and the most memory seen in it and its workers together."""
    begun, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as printed:
        place = os.environ | {"GEOJAX_CACHE": str(cache)}
        process = psutil.Popen([*_GEOJAX, *arguments], cwd=folder, env=place, stdout=printed)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            time.sleep(0.2)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        printed.seek(0)
        return printed.read(), [f"{time.perf_counter() - begun:,.0f}", f"{peak / 1e9:.2f}"]
