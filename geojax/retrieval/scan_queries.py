"""Read a query that shows one side of a shape: a depth image, a point cloud or an open mesh."""

import numpy as np

from geojax.data.extraction.sources import read_source, source_of
from geojax.mesh.loading import Shape, file_of
from geojax.retrieval.scans.depth_images import segment_object
from geojax.retrieval.scans.intrinsics import (
    USUAL_FIELD_OF_VIEW,
    Cameras,
    Intrinsics,
    camera_of,
    cameras_beside,
)
from geojax.retrieval.scans.partial_views import PartialView, candidate_views


def views_of_depth_image(
    query: Shape, depths: np.ndarray, cameras: Cameras | None
) -> tuple[list[PartialView], tuple[str, ...]]:
    """Return the scan that a `query`'s `depths` show, and a note if its camera had to be
    assumed.
    """
    file = file_of(query)
    if cameras := cameras or (cameras_beside(file) if file else None):
        return [segment_object(depths, camera_of(file, cameras))], ()
    note = f"took a depth image to span {USUAL_FIELD_OF_VIEW}°: --intrinsics gives its true camera"
    return [segment_object(depths, Intrinsics.usual(*depths.shape))], (note,)


def views_of_shape(query: Shape, *, is_known: bool) -> list[PartialView]:
    """Return the directions from which a mesh or a cloud may have been scanned.

    A whole shape gives none, unless the user has said that it is a scan, which sets `is_known`.
    """
    return candidate_views(read_source(source_of(query))[1], is_known=is_known)
