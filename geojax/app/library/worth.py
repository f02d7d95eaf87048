"""What would be lost with a file, if another of the same surface were kept in its place."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.files import digest_of
from geojax.copies.prepared import Prepared
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.io.companions import companions_digest
from geojax.mesh.io.extras import Extra, extras_of
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.solids import volumes
from geojax.mesh.topology import Edges

_FINE_ROUNDING = 1e-5  # of a shape's size: six digits are as good as more


class Worth(NamedTuple):
    """All that sets a file apart from others of its surface.

    Attributes:
        extras: What it holds besides the surface, or has beside it.
        defects: The number of its mesh's open, crowded and wrongly wound edges.
        faces: The number of its triangles, which for exact CAD surfaces is infinite.
        rounding: How coarsely its coordinates are stored, as a share of its size.
    """

    extras: frozenset[Extra] = frozenset()
    defects: int = 0
    faces: float = 0
    rounding: float = 0.0

    @classmethod
    def of(cls, path: Path, sidecars: Sequence[Path]) -> Self:
        """Look into the file at `path`. Its `sidecars` are the files of its name beside it."""
        try:
            raw = parse(file := read_file(path))
            extras = set(extras_of(file, raw))
            if companions := companions_digest(path):
                extras.add(Extra("files of materials, textures or data", companions))
            for sidecar in sidecars:
                what = f"an accompanying {sidecar.suffix} file"
                extras.add(Extra(what, digest_of([read_bytes(sidecar)])))
            vertices, faces = Prepared(raw).mesh
        except ShapeError as error:
            return cls(frozenset([Extra(f"something that could not be read ({error})", str(path))]))
        if not len(faces):
            return cls(frozenset(extras))
        edges = Edges.of(faces)
        (volume,), (leak,) = volumes(vertices, faces, np.zeros(len(faces), int))
        if raw.is_cad:  # the cracks in its mesh are not the file's
            return cls(frozenset(extras), int(leak > 1e-3), math.inf)
        starts = edges.ends[edges.twin_pairs(), 0]
        defects = np.sum(edges.sharing != 2) + np.sum(starts[:, 0] == starts[:, 1])
        defects += raw.non_finite_faces + (volume < 0 and leak < 1e-3)
        rounding = raw.rounding / np.ptp(vertices, axis=0).max()
        return cls(frozenset(extras), int(defects), len(faces), max(rounding, _FINE_ROUNDING))

    def beyond(self, other: "Worth") -> list[str]:
        """Say what this file has that the `other` lacks. Nothing, if that can take its place."""
        held = sorted({extra.what for extra in self.extras - other.extras}, key=_is_minor)
        theirs = {extra.what for extra in other.extras}
        is_finer = other.faces < self.faces < math.inf
        return [
            *(f"{what} of its own" if what in theirs else what for what in held),
            *["a mesh with fewer defects"] * (self.defects < other.defects),
            *["the finer mesh"] * is_finer,
            *["more precise coordinates"] * (0 < self.rounding < other.rounding / 2),
        ]


def _is_minor(what: str) -> tuple[bool, bool, str]:
    return "CAD" not in what, what in ("its unit", "polygons", "STEP's solids"), what
