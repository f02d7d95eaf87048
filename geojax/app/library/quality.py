"""Comparing files that hold the same surface, by what would be lost in removing each."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.files import digest_of
from geojax.copies.prepared import PreparedShape
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.io.companions import companions_digest
from geojax.mesh.io.extras import Extra, extras_of
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.solids import closed_volume, volumes
from geojax.mesh.topology import Edges

# Rounding below this share of a shape's size counts as this much, so that six significant digits
# are as good as more. Set by judgement.
_MIN_ROUNDING = 1e-5


class FileQuality(NamedTuple):
    """The properties that set a file apart from others with the same surface.

    Attributes:
        extras: What it holds besides the surface, such as colours, and the files that go with it.
        defects: The number of its boundary, non-manifold and inconsistently wound edges and of its
            faces that are not finite, plus one if it is inside out. For CAD, 1 if it is not closed.
        faces: The number of its triangles, which is infinite for exact CAD surfaces.
        rounding: How coarsely its coordinates are stored, as a share of its size.
    """

    extras: frozenset[Extra] = frozenset()
    defects: int = 0
    faces: float = 0
    rounding: float = 0.0

    @classmethod
    def of(cls, path: Path, sidecars: Sequence[Path]) -> Self:
        """Read and assess the file at `path`. `sidecars` are the files of its name beside it."""
        try:
            raw = parse(file := read_file(path))
            extras = set(extras_of(file, raw))
            if companions := companions_digest(path):
                extras.add(Extra("files of materials, textures or data", companions))
            for sidecar in sidecars:
                what = f"an accompanying {sidecar.suffix} file"
                extras.add(Extra(what, digest_of([read_bytes(sidecar)])))
            vertices, faces = PreparedShape(raw).mesh
        except ShapeError as error:
            return cls(frozenset([Extra(f"something that could not be read ({error})", str(path))]))
        if not len(faces):
            return cls(frozenset(extras))
        is_closed = closed_volume(vertices, faces) is not None
        if raw.is_cad:  # cracks in its mesh come from tessellation, so only a hole counts
            return cls(frozenset(extras), int(not is_closed), math.inf)
        edges = Edges.of(faces)
        starts = edges.ends[edges.twin_pairs(), 0]
        defects = np.sum(edges.sharing != 2) + np.sum(starts[:, 0] == starts[:, 1])
        is_inside_out = is_closed and volumes(vertices, faces, np.zeros(len(faces), int))[0][0] < 0
        defects += raw.non_finite_faces + is_inside_out
        rounding = raw.rounding / np.ptp(vertices, axis=0).max()
        return cls(frozenset(extras), int(defects), len(faces), max(rounding, _MIN_ROUNDING))

    def advantages_over(self, other: "FileQuality") -> list[str]:
        """Return a phrase for each thing that this file has and the `other` lacks.

        The list is empty if the other can replace it. Coordinates count as more precise if their
        rounding is less than half of the other's.
        """
        ours = sorted({extra.what for extra in self.extras - other.extras}, key=_importance)
        theirs = {extra.what for extra in other.extras}
        is_finer = other.faces < self.faces < math.inf
        return [
            *(f"{what} of its own" if what in theirs else what for what in ours),
            *["a mesh with fewer defects"] * (self.defects < other.defects),
            *["the finer mesh"] * is_finer,
            *["more precise coordinates"] * (0 < self.rounding < other.rounding / 2),
        ]


def _importance(what: str) -> tuple[bool, bool, str]:
    """Return the sort key of one of a file's extras, such as its colours, the most valuable first.

    `what` is a phrase such as "its unit". CAD surfaces come first, and minor details last.
    """
    return "CAD" not in what, what in ("its unit", "polygons", "STEP's solids"), what
