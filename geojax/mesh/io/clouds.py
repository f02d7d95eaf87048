"""Reading point clouds: PCD through pypcd4, and LAS and LAZ through laspy."""

import io
import re

import numpy as np

from geojax.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh


def parse_pcd(content: bytes) -> RawMesh:
    """Parse the bytes of a Point Cloud Library file: text, binary or compressed."""
    from pypcd4 import PointCloud

    if not (declared := re.search(rb"^POINTS\s+(\d+)", content[:4096], re.MULTILINE)):
        raise ShapeError("is not a PCD file: it does not declare its points")
    check_counts(vertices=(count := int(declared[1])))
    try:
        cloud = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(content)))
    except ValueError as error:
        raise ShapeError(f"ends early or is damaged: {count:,} points are declared") from error
    return _points(cloud.numpy(("x", "y", "z")), count)


def parse_las(content: bytes) -> RawMesh:
    """Parse the bytes of a LAS or LAZ file, with its scales and offsets."""
    import laspy

    with laspy.open(io.BytesIO(content)) as file:
        check_counts(vertices=(count := file.header.point_count))
        try:
            return _points(file.read().xyz, count)
        except (ValueError, RuntimeError) as error:
            raise ShapeError(f"ends early or is damaged: {count:,} points are declared") from error


def _points(points: np.ndarray, declared: int) -> RawMesh:
    if len(points) < declared:
        raise ShapeError(
            f"ends early: {declared:,} points are declared, but {len(points):,} follow"
        )
    return make_raw_mesh(points)
