"""Time one piece of work, and generate the meshes to time it on."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

AGAINST_PEERS = ["Stage", "Seconds", "Peak GB", "Peer", "Seconds", "Times as fast", "Agreement"]

_STATUS = Path("/proc/self/status")


class Timed(NamedTuple):
    """A measurement: the median `seconds`, the `peak` memory in GB, and the last `result`."""

    seconds: float
    peak: str
    result: Any


def timed(work: Callable[[], Any], repeats: int = 5) -> Timed:
    """Time some `work`, after one untimed run that compiles it if there are several `repeats`."""
    if repeats > 1:
        work()
    if _STATUS.exists():
        _STATUS.with_name("clear_refs").write_text("5")  # Linux then forgets the earlier peak
    times = []
    for _ in range(repeats):
        start, result = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    peak = _STATUS.exists() and re.search(r"VmHWM:\s*(\d+)", _STATUS.read_text())
    return Timed(float(np.median(times)), f"{int(peak[1]) * 1024e-9:.2f}" if peak else "", result)


def against(
    stage: str, own: Timed, name: str, peer: Timed | None, agreement: str = ""
) -> list[str]:
    """Return the table row that compares our `own` time for a `stage` with that of a `peer`."""
    theirs = [f"{peer.seconds:.3g}", _ratio(peer.seconds / own.seconds)] if peer else ["", ""]
    return [stage, f"{own.seconds:.3g}", own.peak, name, *theirs, agreement]


def _ratio(ratio: float) -> str:
    """Format a `ratio` with three significant digits, or as a whole number if it is large."""
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:#.3g}"


def blob(vertices: int, seed: int = 0) -> trimesh.Trimesh:
    """Return a lumpy closed surface with this many `vertices`, and an irregular triangulation."""
    rng = np.random.default_rng(seed)
    heights = 1 - (2 * np.arange(vertices) + 1) / vertices
    angles, radii = np.arange(vertices) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    points += rng.normal(0, 0.5 / np.sqrt(vertices), points.shape)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    bumps = 1 + 0.15 * np.sin(points @ rng.normal(0, 3, (3, 4))).sum(axis=1)
    return trimesh.Trimesh(points * bumps[:, None], ConvexHull(points).simplices, process=False)


def write_blob(path: Path, vertices: int, seed: int = 0) -> Path:
    """Write a `blob` to a `path`, and return the path."""
    blob(vertices, seed).export(path)
    return path
