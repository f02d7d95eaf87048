"""The faces of a shape as its file lists them, which is what a label for each face refers to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from geojax.mesh.io.polygons import triangulate
from geojax.mesh.records import FaceGroup, Faces, Mesh, Pairs, Points, RawMesh

# A whole number for each face of a file. A negative one means that the face has no label.
FaceLabels = Int[np.ndarray, " _faces"]


@dataclass(frozen=True, eq=False)
class FileFaces:
    """The polygons of a file in its own order, before any is triangulated, welded or dropped.

    Each point of a point cloud counts as a face with one corner.

    Attributes:
        vertices: The file's vertices.
        groups: Its faces, by their numbers of corners.
    """

    vertices: Points
    groups: tuple[FaceGroup, ...]

    @classmethod
    def of(cls, stored: RawMesh | Mesh) -> Self:
        """Return the faces of a `stored` shape."""
        faces = stored.faces if len(stored.faces) else np.arange(len(stored.vertices))[:, None]
        listed = stored.listed_faces if isinstance(stored, RawMesh) else ()
        return cls(stored.vertices, listed or (FaceGroup(np.arange(len(faces)), faces),))

    def __len__(self) -> int:
        return sum(len(group.rows) for group in self.groups)

    @property
    def is_cloud(self) -> bool:
        """Whether the shape is a point cloud."""
        return all(group.corners.shape[1] == 1 for group in self.groups)

    @cached_property
    def centres(self) -> Points:
        """The mean of each face's corners. It is NaN if one of them is not finite."""
        centres = np.empty((len(self), 3))
        for rows, corners in self.groups:
            centres[rows] = sum(self.vertices[column] for column in corners.T) / corners.shape[1]
        return np.where(np.isfinite(centres).all(axis=1, keepdims=True), centres, np.nan)

    @cached_property
    def areas(self) -> Float[np.ndarray, " _faces"]:
        """The area of each face, by Newell's formula. Each point of a cloud has the area 1."""
        areas = np.ones(len(self))
        for rows, corners in () if self.is_cloud else self.groups:
            with np.errstate(invalid="ignore"):
                spokes = self.vertices[corners[:, 1:]] - self.vertices[corners[:, :1]]
                normals = np.cross(spokes[:, :-1], spokes[:, 1:]).sum(axis=1)
            areas[rows] = np.linalg.norm(normals, axis=1) / 2
        return np.where(np.isfinite(self.centres[:, 0]), areas, 0)

    def sides(self) -> tuple[Pairs, Int[np.ndarray, " _sides"]]:
        """Return the two vertices of each side of each face, and that face, in the file's order."""
        ends = [np.stack([c, np.roll(c, -1, axis=1)], -1).reshape(-1, 2) for _, c in self.groups]
        owners = np.concatenate([rows.repeat(c.shape[1]) for rows, c in self.groups])
        order = np.argsort(owners, kind="stable")
        return np.concatenate(ends)[order], owners[order]

    def by_majority(self, votes: Int[np.ndarray, " _sides"]) -> FaceLabels:
        """Return each face's commonest label among `votes`, which has one for each of the `sides`.

        A tie goes to the label that the face names first.
        """
        owners = self.sides()[1]
        labels, numbers = np.unique(votes, return_inverse=True)
        keys, first, counts = np.unique(
            owners * len(labels) + numbers, return_index=True, return_counts=True
        )
        ranked = first[np.lexsort([first, -counts, keys // len(labels)])]
        return votes[ranked[np.unique(owners[ranked], return_index=True)[1]]]

    def triangles(self, labels: FaceLabels) -> tuple[Faces, FaceLabels]:
        """Triangulate the finite faces, and return the triangles with their faces' `labels`."""
        distinct, is_finite = np.unique(labels), np.isfinite(self.centres[:, 0])
        by_label = [
            triangulate(self.vertices, (c[is_finite[r] & (labels[r] == k)] for r, c in self.groups))
            for k in distinct
        ]
        return np.concatenate(by_label), distinct.repeat(list(map(len, by_label)))
