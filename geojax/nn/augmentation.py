"""Random changes to a mesh during training. Each can be passed as `augment`."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from geojax.nn.layers import PRECISION
from geojax.nn.meshes import MeshBatch

# Smooth noise is a random sum of this many of the lowest eigenfunctions. Set by judgement.
_NOISE_EIGENFUNCTIONS = 16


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


@dataclass(frozen=True)
class FeatureNoise:
    """Scale each input feature of one mesh at random, and add a smooth random field to it.

    Features differ in such ways between builds of body and between kinds of scan.

    Attributes:
        strength: The standard deviation of the field, of a constant shift, and of the logarithm of
            the scale. It suits features that are standardised.

    Example:
        >>> import geojax, jax, trimesh
        >>> batch = geojax.batch_meshes([trimesh.creation.box()])
        >>> keys = jax.random.split(jax.random.key(0), len(batch))
        >>> noisy, _ = jax.vmap(geojax.nn.FeatureNoise(0.1))(keys, batch)
        >>> bool((noisy.features != batch.features)[batch.mask].all())
        True
    """

    strength: float = 0.2

    def __call__(self, key: Array, mesh: MeshBatch, targets: Any = None) -> tuple[MeshBatch, Any]:
        basis = mesh.eigenfunctions[:, :_NOISE_EIGENFUNCTIONS]
        count, channels = basis.shape[1], mesh.features.shape[1]
        draws = self.strength * jax.random.normal(key, (count + 2, channels), jnp.float32)
        field = jnp.matmul(basis, draws[2:], precision=PRECISION) / count**0.5
        features = (mesh.features + field) * jnp.exp(draws[0]) + draws[1]
        return mesh.replace(features=jnp.where(mesh.mask[:, None], features, 0)), targets  # type: ignore[attr-defined]
