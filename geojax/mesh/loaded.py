"""A repaired mesh that can map its vertices back to those of its file."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Int

from geojax._base.errors import UsageError
from geojax.mesh.records import Mesh, RawMesh
from geojax.mesh.repair.vertex_map import vertex_map


@dataclass(frozen=True, eq=False)
class LoadedMesh(Mesh):
    """The `Mesh` that `load` returns, with the correspondence to the vertices of its file.

    Repair sorts, welds and adds vertices, so vertex i of the mesh is seldom vertex i of the file.

    Attributes:
        stored: The `vertices` and `faces` in the file's own order, in millimetres.

    Example:
        >>> import geojax, numpy as np, trimesh
        >>> box = trimesh.creation.box()
        >>> mesh = geojax.load(box)
        >>> np.allclose(mesh.vertices[mesh.vertex_map], box.vertices)
        True
        >>> mesh.in_file_order(mesh.vertex_areas).shape
        (8,)
    """

    stored: RawMesh = field(kw_only=True, repr=False)

    @classmethod
    def of(cls, mesh: Mesh, stored: RawMesh) -> Self:
        """Join a repaired `mesh` to the `stored` shape that it was made from."""
        return cls(mesh.vertices, mesh.faces, mesh.links, stored=stored)

    @cached_property
    def vertex_map(self) -> Int[np.ndarray, " _stored"]:
        """The index in `vertices` of each vertex of the file, or −1 if it is off the surface."""
        indices = vertex_map(self.stored, self)
        indices.flags.writeable = False
        return indices

    def in_file_order(self, values: np.ndarray) -> np.ndarray:
        """Reorder per-vertex values from the mesh's vertices to those of its file.

        Args:
            values: A number or a row for each of `vertices`.

        Returns:
            The same for each vertex of the file. It is NaN for one that is off the surface.
        """
        if len(values) != len(self.vertices):
            raise UsageError(f"{len(values):,} values are not one for each of the mesh's vertices")
        reordered, is_off = np.asarray(values)[self.vertex_map], self.vertex_map < 0
        if is_off.any():
            reordered = reordered.astype(float)
            reordered[is_off] = np.nan
        return reordered
