"""Carrying labels between the faces of a file and the mesh that a network sees of it.

That mesh is repaired and resampled, so it shares no numbering with the file. Each face of the file
is located on it by its centre, and the network's logits are interpolated there.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from geojax._base.errors import StorageError
from geojax.data.extraction.results import CachedArrays
from geojax.data.extraction.sources import Source, read_source
from geojax.descriptors.contract import Arrays
from geojax.geometry.barycentric import locate
from geojax.mesh.file_faces import FaceLabels, FileFaces
from geojax.mesh.records import Points, RawMesh, face_areas, surface_samples

# The number of faces whose logits are interpolated at once, which bounds the memory.
_FACES_PER_BLOCK = 2**17


class SeenShape(NamedTuple):
    """A shape's own faces, beside the mesh that a network sees.

    Attributes:
        faces: The faces of its file, in millimetres.
        mesh: The arrays that `MeshOperators` gives for it.
    """

    faces: FileFaces
    mesh: Arrays

    def labelled_points(self, labels: FaceLabels) -> Any:
        """Return the `SurfaceLabels` that a network learns the faces' `labels` from.

        Two thirds of the points are centres of faces, where answers are read. The others are spread
        by area, so that a large face teaches all of its extent.
        """
        from geojax.nn.mesh_heads import POINTS_PER_VERTEX, SurfaceLabels

        count, rng = POINTS_PER_VERTEX * len(self.mesh["mass"]), np.random.default_rng(0)
        known = np.flatnonzero((labels >= 0) & np.isfinite(self.faces.centres[:, 0]))
        chosen = np.sort(rng.permutation(known)[: 2 * count // 3])
        points, classes = self.faces.centres[chosen], labels[chosen]
        triangles, parts = self.faces.triangles(labels)
        triangles, parts = triangles[parts >= 0], parts[parts >= 0]
        if face_areas(self.faces.vertices, triangles).any():
            samples, holders = surface_samples(self.faces.vertices, triangles, count // 3)
            points, classes = np.vstack([points, samples]), np.append(classes, parts[holders])
        corners, weights = self._locate(points)
        return SurfaceLabels(corners.astype("i4"), weights.astype("f4"), classes.astype("i4"))

    def likeliest_parts(self, logits: Float[np.ndarray, "_vertices _parts"]) -> FaceLabels:
        """Return the best part for each face of the file, from the `logits` at the vertices.

        A face whose position is not finite gets −1.
        """
        parts = np.full(len(self.faces), -1, np.int32)
        finite = np.flatnonzero(np.isfinite(self.faces.centres[:, 0]))
        for rows in np.array_split(finite, -(-len(finite) // _FACES_PER_BLOCK)):
            corners, weights = self._locate(self.faces.centres[rows])
            parts[rows] = np.einsum("fc,fcp->fp", weights, logits[corners]).argmax(axis=1)
        return parts

    def _locate(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Return the corners and the barycentric coordinates of the file's `points` on the mesh."""
        mesh = self.mesh
        vertices = np.where(mesh["mass"][:, None] > 0, mesh["vertices"].astype(float), np.nan)
        scaled = (points - mesh["centre"]) / np.sqrt(mesh["area"])
        return locate(vertices, mesh["faces"].astype(np.int64), scaled)


def seen_shapes(meshes: CachedArrays) -> Iterator[SeenShape]:
    """Read the faces of each of the shapes whose cached `meshes` these are, one shape at a time."""
    for (digest, source), mesh in zip(meshes.shapes, meshes, strict=True):
        stored = read_unchanged(digest, source)
        stored = meshes.loading.in_millimetres(stored) if isinstance(stored, RawMesh) else stored
        yield SeenShape(FileFaces.of(stored), mesh)


def read_unchanged(digest: str, source: Source) -> Any:
    """Return the stored shape at a `source`, which must still have this `digest`."""
    now, stored = read_source(source)
    if now != digest:
        raise StorageError(f"{source}: changed while it was in use: run this again")
    return stored
