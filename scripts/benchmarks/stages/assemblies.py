"""Time how indexing one file grows with the number of its parts."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh
from plates import write_plate

from stages.commands import run_command


def assemblies(counts: list[int]) -> Iterator[list[str]]:
    """Yield the time and the memory of indexing an assembly with each of these `counts` of
    parts.
    """
    yield ["Format", "Parts", "Found", "Seconds", "Each, ms", "Peak GB"]
    for suffix in ("step", "stl"):
        for count in counts:
            with tempfile.TemporaryDirectory() as scratch:
                (folder := Path(scratch, "shapes")).mkdir()
                write_plate(folder / f"assembly.{suffix}", _placed(count))
                command = ["index", "shapes", "--out", "index", "--json"]
                run = run_command(command, folder.parent, folder.parent / "cache")
            found, each = json.loads(run.result)["parts"], 1000 * run.seconds / count
            yield [
                suffix.upper(),
                f"{count:,}",
                f"{found:,}",
                f"{run.seconds:.0f}",
                f"{each:.0f}",
                run.peak,
            ]


def _placed(count: int) -> list[tuple[trimesh.Trimesh, np.ndarray]]:
    """Return `count` parts on a grid. Half of them are the same washer, and the others all
    differ.
    """
    rng, side = np.random.default_rng(0), int(np.ceil(count**0.5))
    washer, ball = trimesh.creation.annulus(2, 5, 1, sections=16), trimesh.creation.icosphere(1)
    lumps = (
        trimesh.Trimesh(ball.vertices * rng.uniform(3, 6, (42, 1)), ball.faces)
        for _ in range(count)
    )
    move = trimesh.transformations.translation_matrix
    return [
        (washer if n % 2 else next(lumps), move([15 * (n // side), 15 * (n % side), 0]))
        for n in range(count)
    ]
