"""Time awkward shapes beside an ordinary one."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import igl
import numpy as np
import trimesh

from stages.shapes import describe_anew
from stages.timing import blob, timed


def kinds(path: Path) -> Iterator[list[str]]:
    """Yield the time that `fused` takes on each awkward shape, and on the mesh at `path`."""
    yield ["Shape", "Faces", "Seconds", "Times the first"]
    usual = timed(partial(describe_anew, path, "fused")).seconds
    yield ["The usual mesh", f"{len(trimesh.load_mesh(path).faces):,}", f"{usual:.2f}", ""]
    with tempfile.TemporaryDirectory() as scratch:
        for name, mesh in awkward_shapes().items():
            mesh.export(file := Path(scratch, "shape.stl"))
            seconds = timed(partial(describe_anew, file, "fused"), 2).seconds
            yield [name, f"{len(mesh.faces):,}", f"{seconds:.2f}", f"{seconds / usual:.1f}"]


def awkward_shapes() -> dict[str, trimesh.Trimesh]:
    """Return meshes that are hard to repair or to describe, by name."""
    washer = trimesh.creation.annulus(1, 3, 1, sections=60)
    positions = 8 * np.indices((20, 10, 1)).reshape(3, -1).T
    heap = np.random.default_rng(0).normal(size=(4000, 3)) * 3
    return {
        "A cylinder of slivers": trimesh.creation.cylinder(1, 10, sections=2000),
        "A plate of 200 parts": _placed(washer, positions),
        "A gyroid": _gyroid(),
        "A heap of 4,000 crossing cubes": _placed(trimesh.creation.box(), heap),
        "A scan": blob(50_000),
    }


def _placed(part: trimesh.Trimesh, positions: np.ndarray) -> trimesh.Trimesh:
    """Return one mesh with a copy of the `part` at each of the `positions`."""
    return trimesh.util.concatenate(
        [part.copy().apply_translation(position) for position in positions]
    )


def _gyroid(side: int = 49) -> trimesh.Trimesh:
    """Return a gyroid, a surface with very many handles, meshed on a grid of this `side`."""
    points = np.indices((side,) * 3).reshape(3, -1).T[:, ::-1] * (7.4 * np.pi / side) + 0.1
    values = (np.sin(points) * np.cos(np.roll(points, 1, axis=1))).sum(axis=1)
    return trimesh.Trimesh(*igl.marching_cubes(values, points, side, side, side, 0.0)[:2])
