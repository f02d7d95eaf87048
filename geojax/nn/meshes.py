"""A batch of meshes of different sizes, as a pytree of padded arrays with masks."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array

from geojax._base.arrays import padded_size
from geojax._base.errors import UsageError
from geojax.nn.layers import PRECISION

# A padded mesh has room for this many faces for each vertex, since a closed surface has about two.
# So the number of vertices alone decides the shapes of a batch, unless its faces do not fit.
_FACES_PER_VERTEX = 2


@struct.dataclass
class MeshBatch:
    """Meshes with their spectral operators, padded to one size. `geojax.batch_meshes` makes it.

    It is a pytree whose arrays all have a row for each mesh, so it passes through `jit`, `vmap` and
    `grad`. Padding is zero in every array. A padded face is `(0, 0, 0)`, which has no area.

    Attributes:
        vertices: `[meshes, vertices, 3]`. Each mesh is centred, and scaled to unit area.
        faces: `[meshes, faces, 3]`, wound so that the normals point outwards.
        normals: `[meshes, vertices, 3]`, of unit length.
        mass: `[meshes, vertices]`, the area of each vertex. It sums to one for each mesh.
        eigenvalues: `[meshes, eigenpairs]` of the Laplace-Beltrami operator, from the zero upwards.
        eigenfunctions: `[meshes, vertices, eigenpairs]`, which are orthonormal under `mass`.
        gradients: `[meshes, 2, vertices, eigenpairs]`, the gradient of each eigenfunction along two
            tangent directions at each vertex. These form a right-handed frame with the normal.
        features: `[meshes, vertices, features]`, which no rotation, shift or scaling changes.
        centres: `[meshes, 3]`, the centroid of each mesh in millimetres.
        sizes: `[meshes]`, the square root of each mesh's area in millimetres. A vertex lay at
            `centre + size * vertex`.

    Example:
        >>> import geojax, trimesh
        >>> batch = geojax.batch_meshes([trimesh.creation.icosphere(2), trimesh.creation.box()])
        >>> batch.mean(batch.vertices).shape
        (2, 3)
    """

    vertices: Any
    faces: Any
    normals: Any
    mass: Any
    eigenvalues: Any
    eigenfunctions: Any
    gradients: Any
    features: Any
    centres: Any
    sizes: Any

    @classmethod
    def of(cls, meshes: Sequence[Mapping[str, np.ndarray]], size: int | None = None) -> Self:
        """Pad and stack the arrays that `geojax.MeshOperators` gives for each mesh.

        Args:
            meshes: The arrays of each mesh.
            size: The number of vertices to pad to. By default it is the least of the sizes 64, 96,
                128, 192, 256 and so on that holds every mesh.

        Returns:
            The batch, as NumPy arrays.
        """
        needed = max(map(_room_needed, meshes))
        if (size := size or padded_size(needed)) < needed:
            raise UsageError(f"these meshes need room for {needed:,} vertices, not {size:,}")

        def stack(name: str, length: int = size, axis: int = 0) -> np.ndarray:
            return stack_padded([mesh[name] for mesh in meshes], length, axis)

        return cls(
            **{n: stack(n) for n in ("vertices", "normals", "mass", "eigenfunctions", "features")},
            faces=stack("faces", _FACES_PER_VERTEX * size),
            gradients=stack("gradients", axis=1),
            eigenvalues=np.stack([mesh["eigenvalues"] for mesh in meshes]),
            centres=np.stack([mesh["centre"] for mesh in meshes]).astype(np.float32),
            sizes=np.sqrt([mesh["area"] for mesh in meshes]).astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.mass)

    @property
    def mask(self) -> Any:
        """`[meshes, vertices]`: whether each vertex is on the surface, and is not padding."""
        return self.mass > 0

    @property
    def face_mask(self) -> Any:
        """`[meshes, faces]`: whether each face is a triangle, and is not padding."""
        return self.faces[..., 0] != self.faces[..., 1]

    def mean(self, values: Any) -> Array:
        """Average `[meshes, vertices, channels]` over each surface, by area and without padding."""
        real = jnp.where(self.mask[..., None], values, 0)
        return jnp.einsum("mv,mvc->mc", self.mass, real, precision=PRECISION)

    def max(self, values: Any) -> Array:
        """Return the maximum of `[meshes, vertices, channels]` over each mesh, without padding."""
        return jnp.where(self.mask[..., None], values, -jnp.inf).max(axis=-2)


def padded_vertex_count(mesh: Mapping[str, np.ndarray]) -> int:
    """Return the number of vertices to which a `mesh` is padded when it is alone in a batch."""
    return padded_size(_room_needed(mesh))


def _room_needed(mesh: Mapping[str, np.ndarray]) -> int:
    """Return the least padded number of vertices that holds a `mesh`'s vertices and its faces."""
    return max(len(mesh["mass"]), -(-len(mesh["faces"]) // _FACES_PER_VERTEX))


def stack_padded(arrays: Sequence[np.ndarray], length: int, axis: int = 0) -> np.ndarray:
    """Stack `arrays` after padding one `axis` of each with zeros, to that `length`."""
    shape = (*arrays[0].shape[:axis], length, *arrays[0].shape[axis + 1 :])
    stacked = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stacked


def random_rotation(key: Array, mesh: MeshBatch, targets: Any = None) -> tuple[MeshBatch, Any]:
    """Turn one mesh by a uniformly random rotation. Pass this as `augment` when training.

    Only the vertices and the normals change, since the other arrays do not depend on the pose.

    Args:
        key: A random key.
        mesh: One row of a batch.
        targets: Its labels, which are passed through.

    Returns:
        The turned mesh, and the targets.

    Example:
        >>> import geojax, jax, numpy as np, trimesh
        >>> batch = geojax.batch_meshes([trimesh.creation.box()])
        >>> turned, _ = geojax.nn.random_rotation(jax.random.key(0), batch)
        >>> np.allclose((turned.vertices**2).sum(-1), (batch.vertices**2).sum(-1), atol=1e-6)
        True
    """
    # A unit quaternion of normal draws is uniform. This is its matrix, by Rodrigues' formula.
    quaternion = jax.random.normal(key, (4,), jnp.float32)
    quaternion /= jnp.linalg.norm(quaternion)
    cross = jnp.cross(quaternion[1:], jnp.eye(3, dtype=jnp.float32))
    square = jnp.matmul(cross, cross, precision=PRECISION)
    rotation = jnp.eye(3, dtype=jnp.float32) + 2 * quaternion[0] * cross + 2 * square
    turned = {
        name: jnp.matmul(getattr(mesh, name), rotation, precision=PRECISION)
        for name in ("vertices", "normals")
    }
    return mesh.replace(**turned), targets  # type: ignore[attr-defined]
