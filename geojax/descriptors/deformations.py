"""Randomly deformed copies of training meshes, with their operators computed anew.

A network whose inputs ignore the pose learns nothing from turned copies. Copies of another build do
teach it, most of all when there are few training shapes.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import loky
import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from geojax._base.blas import one_blas_thread
from geojax._base.progress import progress
from geojax._base.settings import Count, NonNegative, Settings
from geojax.descriptors.contract import Arrays
from geojax.descriptors.mesh_operators import MeshOperators
from geojax.mesh.records import Mesh, Points

# The swelling is a random sum of this many of the lowest eigenfunctions, and the bending one of
# this many waves through space. Both were set by judgement.
_SWELLING_FUNCTIONS = 16
_WAVES = 6


@dataclass(frozen=True)
class Deformations(Settings):
    """The settings of the deformed copies that `learning.MeshNetwork` adds to its training meshes.

    A copy keeps its mesh's faces, and so its labels. The defaults were chosen on held-out training
    shapes of the human bodies and of COSEG.

    Attributes:
        copies: The most copies of each mesh. 0 makes none.
        total_vertices: The most vertices in all copies together, which bounds time and memory. A
            large collection therefore gets fewer copies of each mesh, or none.
        stretch: The standard deviation of the logarithm of the scale along each of three axes.
        bend: The standard deviation of each wave's amplitude, as a share of the shape's radius.
        swell: The standard deviation of a smooth offset along the normals, at unit area.

    Example:
        >>> import geojax
        >>> geojax.Deformations().copies_of_each(12 * 1000)
        32
    """

    copies: Annotated[int, Field(ge=0)] = 32
    total_vertices: Count = 1_000_000
    stretch: NonNegative = 0.15
    bend: NonNegative = 0.05
    swell: NonNegative = 0.006

    def copies_of_each(self, vertices: int) -> int:
        """Return how many copies each mesh gets, if all meshes have so many `vertices` together."""
        return min(self.copies, self.total_vertices // vertices)

    def __call__(
        self, meshes: Sequence[Arrays], operators: MeshOperators, seeds: Sequence[int]
    ) -> list[Arrays]:
        """Return a copy of each of the `meshes` that the `operators` gave, from each one's seed."""

        def copy(mesh: Arrays, seed: int) -> Arrays:
            vertices = self._deform(mesh, np.random.default_rng(seed)) * np.sqrt(mesh["area"])
            return operators.arrays_of(Mesh(vertices, mesh["faces"], mesh["links"]))

        copies = []
        # The matrices are small, so each thread is fastest with a BLAS of one thread.
        with (
            one_blas_thread(),
            ThreadPoolExecutor(loky.cpu_count()) as pool,
            progress("Deformed copies", len(meshes)) as advance,
        ):
            for arrays in pool.map(copy, meshes, seeds):
                copies.append(arrays)
                advance(1)
        return copies

    def _deform(self, mesh: Arrays, rng: np.random.Generator) -> Points:
        """Return the vertices of a `mesh` of unit area, swollen, bent and stretched at random."""
        vertices, basis = mesh["vertices"].astype(float), mesh["eigenfunctions"]
        basis = basis[:, :_SWELLING_FUNCTIONS]
        radius = np.sqrt(mesh["mass"] @ np.vecdot(vertices, vertices))
        swelling = basis @ rng.normal(0, self.swell / np.sqrt(basis.shape[1]), basis.shape[1])
        vertices = vertices + swelling[:, None] * mesh["normals"]
        phases = vertices @ rng.normal(0, 1 / radius, (3, _WAVES)) + rng.uniform(
            0, 2 * np.pi, _WAVES
        )
        vertices += np.sin(phases) @ rng.normal(0, self.bend * radius, (_WAVES, 3))
        return Rotation.random(rng=rng).apply(vertices) * np.exp(rng.normal(0, self.stretch, 3))
