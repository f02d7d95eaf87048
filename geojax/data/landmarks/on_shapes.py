"""Bringing a file's landmarks into the coordinates of the shape on which they were placed.

Slicer has saved meshes in RAS and, since 2020, in LPS, and other programs name no space at all. So
what the two files declare is tried first, and the surface itself has the last word.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geojax._base.errors import DataError
from geojax.data.landmarks.records import OTHER_SPACE, Landmarks, Space
from geojax.geometry.pose import centre_and_radius
from geojax.geometry.registration.closest import BoxTree
from geojax.mesh.io.reading import read_file
from geojax.mesh.records import Mesh, Points

# Landmarks are on a surface if three quarters of them are within this share of its radius of
# gyration. The rest may float, as the centre of an opening does. Set by judgement.
_MAX_DISTANCE = 0.03
# A reading that the files do not declare is taken if it is this many times nearer to the surface.
_CLEARLY_NEARER = 3
# The number of bytes at the start of a mesh file in which Slicer names its space.
_HEADER_BYTES = 1024
# The formats whose coordinates are RAS by definition.
_RAS_FORMATS = ("nii", "mgz", "gii", "freesurfer")


class PlacedLandmarks(NamedTuple):
    """Landmarks on their shape.

    Attributes:
        points: Their positions in the shape's own coordinates.
        space: The space of those coordinates, if the landmark file names its own.
        notes: What was read otherwise than the files declare.
    """

    points: Points
    space: Space | None
    notes: tuple[str, ...]


def declared_space(shape: Path | None) -> Space | None:
    """Return the space that the file of a `shape` declares for its coordinates, if any."""
    if shape is None:
        return None
    file = read_file(shape)
    named = re.search(rb"SPACE=(LPS|RAS)", file.content[:_HEADER_BYTES])
    if file.format in _RAS_FORMATS or (named and named[1] == b"RAS"):
        return "RAS"
    return "LPS" if named else None


def on_shape(landmarks: Landmarks, name: str, mesh: Mesh, space: Space | None) -> PlacedLandmarks:
    """Return the reading of some `landmarks` that puts them on a `mesh`.

    Args:
        landmarks: The landmarks, as their file gives them.
        name: That file, for messages.
        mesh: The surface, in the coordinates of its own file.
        space: The space that this file declares. Like Slicer, None is first taken for LPS.

    Raises:
        DataError: No reading puts them near the surface.
    """
    if landmarks.is_missing.all():
        raise DataError(f"{name}: none of its landmarks has been placed")
    space = space or "LPS"
    declared = landmarks.in_space(space).points
    readings = {(False, scale): declared * scale for scale in (landmarks.scale, 1.0)}
    readings |= {(True, scale): points * OTHER_SPACE for (_, scale), points in readings.items()}
    tree, radius = BoxTree.of(mesh.vertices, mesh.faces), centre_and_radius(mesh)[1]
    gaps = {
        key: float(np.quantile(tree.distances(points[~landmarks.is_missing]), 0.75))
        for key, points in readings.items()
    }
    nearest = min(gaps.values())
    if nearest > _MAX_DISTANCE * radius:
        raise DataError(
            f"{name}: its landmarks are not on the shape: a quarter of them are over "
            f"{nearest:.3g} from the surface, whose radius is {radius:.3g}, in LPS and in RAS; "
            "check that both files are of one specimen, in one pose and one unit"
        )
    enough = min(_CLEARLY_NEARER * nearest + 1e-6 * radius, _MAX_DISTANCE * radius)
    is_turned, scale = next(key for key, gap in gaps.items() if gap <= enough)
    notes = [f"{name}: fits its shape only with LPS and RAS exchanged, so was read so"] * is_turned
    if scale != landmarks.scale:
        notes.append(f"{name}: fits its shape only without its own scale, so was read so")
    if is_turned:
        space = "RAS" if space == "LPS" else "LPS"
    return PlacedLandmarks(readings[is_turned, scale], landmarks.space and space, tuple(notes))
