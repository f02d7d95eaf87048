"""Telling the queries that are one side of a shape, and reading them."""

from pathlib import Path

import numpy as np

from geojax.extraction.sources import read_source, source_of
from geojax.mesh.loading import Shape, file_of
from geojax.scans.depth_images import USUAL_FIELD_OF_VIEW, Intrinsics, side_of
from geojax.scans.sides import Side, possible_sides


def depth_sides(
    query: Shape, depths: np.ndarray, camera: Intrinsics | None
) -> tuple[list[Side], tuple[str, ...]]:
    """The side that a `query`'s `depths` show, and a note if its `camera` had to be guessed."""
    if camera is None and (file := file_of(query)):
        beside = (file.with_suffix(".json"), file.with_name("intrinsics.json"))
        camera = next(map(Intrinsics.of, filter(Path.is_file, beside)), None)
    note = f"took a depth image to span {USUAL_FIELD_OF_VIEW}°: --intrinsics gives its true camera"
    return [side_of(depths, camera or Intrinsics.usual(depths))], () if camera else (note,)


def shape_sides(query: Shape, *, is_known: bool) -> list[Side]:
    """How a `query` may have been scanned. A whole shape has no side, unless it `is_known` to."""
    return possible_sides(read_source(source_of(query))[1], is_known=is_known)
