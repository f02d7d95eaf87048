"""Time whole commands on a usual job and on a larger one, to see how their cost grows."""

import json
import tempfile
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np
import trimesh

import geojax
from stages.commands import run_command, write_classes
from stages.timing import Timed, blob

_SHAPES = 60  # the usual size of a collection
_SPECIMENS = 12  # that of a small study
_VERTICES = 10_000  # the usual size of a mesh

# The arguments of each command, by what the size of its job is counted in.
_COMMANDS = {
    f"{_SHAPES} shapes": [
        "inspect shapes",
        "index shapes --out index",
        "search index shapes",
        "cluster shapes",
        "duplicates shapes",
        "describe shapes --out rows.npz",
        "score rows.npz",
        "evaluate shapes",
        "train shapes --out model",
        "predict model shapes",
        "compare shapes --method fused --method mvcnn",
    ],
    f"{_SPECIMENS} scans": [
        "landmarks study/scans --templates study/template --out placed",
        "analyse study/scans --labels study/specimens.csv",
        "label study/scans --classes bone,tooth",
    ],
    f"{_VERTICES:,} vertices": [
        "diff a.ply b.ply",
        "match a.ply b.ply --out map.txt",
        "explain model a.ply --report why.html",
    ],
}


def growth(factors: list[int]) -> Iterator[list[str]]:
    """Yield each command's time and memory at the first and the last of these multiples."""
    small, large = (list(_run_all(factor)) for factor in (factors[0], factors[-1]))
    times = f"× {factors[-1] // factors[0]}"
    yield ["Command", "Usual job", "Seconds", "Peak GB", f"{times}, s", "Peak GB", "Times as long"]
    for (command, job, first), (_, _, second) in zip(small, large, strict=True):
        cells = (cell for run in (first, second) for cell in (f"{run.seconds:.1f}", run.peak))
        yield [f"`{command}`", job, *cells, f"{second.seconds / first.seconds:.1f}"]


def washers(counts: list[int]) -> Iterator[list[str]]:
    """Yield the time of `duplicates` on families of washers, and of `describe` on the first."""
    yield ["Washers", "`describe`, s", "`duplicates`, s", "Peak GB", "Groups", "Related pairs"]
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            folder, described = Path(scratch), ""
            _write_washers(folder / "shapes", count)
            if count == counts[0]:
                run = run_command(["describe", "shapes", "--out", "a.npz"], folder, folder / "a")
                described = f"{run.seconds:.0f}"
            run = run_command(["duplicates", "shapes", "--json"], folder, folder / "b")
        found = (f"{len(json.loads(run.result)[key]):,}" for key in ("groups", "related"))
        yield [f"{count:,}", described, f"{run.seconds:.0f}", run.peak, *found]


def _run_all(factor: int) -> Iterator[tuple[str, str, Timed]]:
    """Run every command on a job of `factor` times the usual size, and yield its measurement."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, mesh = Path(scratch), blob(factor * _VERTICES)
        write_classes(folder / "shapes", factor * _SHAPES, classes=6)
        geojax.write_bones(folder / "study", factor * _SPECIMENS)
        mesh.export(folder / "a.ply")
        mesh.vertices *= (
            1 + 0.05 * np.exp(-np.sum((mesh.vertices - mesh.vertices[0]) ** 2, 1) / 0.05)[:, None]
        )
        mesh.export(folder / "b.ply")
        for job, commands in _COMMANDS.items():
            for words in map(str.split, commands):
                yield words[0], job, run_command(words, folder, folder / "cache")


def _write_washers(folder: Path, count: int) -> None:
    """Write `count` washers as STL files, whose three dimensions form a grid."""
    folder.mkdir()
    steps = 0.05 * np.arange(np.ceil(np.cbrt(count)))
    for number, sizes in enumerate(islice(product(2 + steps, 5 + steps, 1 + steps), count)):
        trimesh.creation.annulus(*sizes, sections=64).export(folder / f"{number:05}.stl")
