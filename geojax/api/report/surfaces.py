"""The bytes of a surface that the 3D viewer reads. The app's workers import no more than this."""

import struct

from geojax.mesh.records import Faces, Points


def surface_bytes(vertices: Points, faces: Faces) -> bytes:
    """Pack a surface that lies in the unit ball, with z up, as the 3D viewer reads it.

    The bytes hold the number of vertices as uint32, their positions as float32, and the triangles
    as uint32, all little-endian.
    """
    arrays = vertices.astype("<f4").tobytes(), faces.astype("<u4").tobytes()
    return b"".join([struct.pack("<I", len(vertices)), *arrays])
