"""DiffusionNet (Sharp, Attaiki, Crane and Ovsjanikov 2022), on batches of meshes."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from geojax.nn.layers import PRECISION, AnyArray
from geojax.nn.meshes import MeshBatch

# The range of the diffusion times before training, on a surface of unit area. At the first, heat
# spreads about as far as 64 eigenfunctions resolve, and at the last it reaches most of the shape.
_INITIAL_TIMES = (1e-3, 1e-1)

Channels = Float[Array, "meshes vertices _channels"]


_matmul = partial(jnp.matmul, precision=PRECISION)


class _Dense(nn.Module):
    """A dense layer on `[meshes, channels, points]`, whose weights start with `scale` / inputs.

    With the channels before the points, no product of the backward pass has a transposed left
    side. XLA's products on the CPU are much faster then.
    """

    units: int
    use_bias: bool = True
    scale: float = 1.0

    @nn.compact
    def __call__(self, values: Array) -> Array:
        initial = nn.initializers.variance_scaling(self.scale, "fan_in", "uniform")
        kernel = self.param("kernel", initial, (values.shape[-2], self.units), jnp.float32)
        outputs = _matmul(jnp.broadcast_to(kernel.T, (len(values), *kernel.T.shape)), values)
        if self.use_bias:
            outputs += self.param("bias", nn.initializers.zeros, self.units, jnp.float32)[:, None]
        return outputs


class DiffusionBlock(nn.Module):
    """One block of DiffusionNet: diffusion, gradient features, and an MLP at each vertex.

    Each channel x diffuses for a learned time t, to h = Φ exp(−Λt) Φᵀ diag(a) x. The tangent
    gradients g of all channels of h, as complex numbers, give the features tanh Re(ḡ ⊙ Ag) with a
    learned matrix A. An MLP of x, h and those features is added to x.

    Since h lies in the span of Φ, its gradients come from those of Φ. So A and the MLP's weights
    for h are applied to the few spectral coefficients, and the block has no sparse product.

    Attributes:
        hidden: The number of hidden layers of the MLP. Each is as wide as the input.
        chiral: Whether A has an imaginary part, which alone can tell left from right.

    Example:
        >>> import geojax, jax, trimesh
        >>> batch = geojax.batch_meshes([trimesh.creation.icosphere(2)], faces="own")
        >>> block, values = geojax.nn.DiffusionBlock(), jax.numpy.ones((1, 192, 8))
        >>> variables = block.init(jax.random.key(0), batch, values)  # 162 vertices, padded
        >>> block.apply(variables, batch, values).shape
        (1, 192, 8)
    """

    hidden: int = 2
    chiral: bool = True

    @nn.compact
    def __call__(self, meshes: MeshBatch, values: Channels, keep: Array | None = None) -> Channels:
        """Return the block's output for `values` on the `meshes`.

        `keep` has a factor for each mesh and channel, which multiplies the first hidden layer.
        """
        width, values = values.shape[-1], values.mT
        initial = np.log(np.geomspace(*_INITIAL_TIMES, width), dtype=np.float32)
        times = jnp.exp(self.param("log_times", lambda _: jnp.asarray(initial)))[:, None]
        spectral = _matmul(values, meshes.mass[..., None] * meshes.eigenfunctions)
        spectral *= jnp.exp(-meshes.eigenvalues[:, None] * times)

        # Gradients are measured per diffusion length √t, so that all channels start at one scale.
        # This only rescales the rows and the columns of A.
        scaled = spectral * jnp.sqrt(times)
        along = meshes.gradients[:, 0].mT, meshes.gradients[:, 1].mT
        x, y = (_matmul(scaled, basis) for basis in along)
        real = _Dense(width, False, 4.0, name="real")(scaled)
        if self.chiral:
            imaginary = _Dense(width, False, 4.0, name="imaginary")(scaled)
            both = jnp.concatenate(along, axis=1)
            mixed_x = _matmul(jnp.concatenate([real, -imaginary], axis=2), both)
            mixed_y = _matmul(jnp.concatenate([imaginary, real], axis=2), both)
        else:
            mixed_x, mixed_y = (_matmul(real, basis) for basis in along)

        diffused = _Dense(width, False, 2 / 3, name="diffused")(spectral)
        hidden = _matmul(diffused, meshes.eigenfunctions.mT)
        hidden += _Dense(width, True, 2 / 3, name="own")(values)
        hidden += _Dense(width, False, 2 / 3, name="gradients")(jnp.tanh(x * mixed_x + y * mixed_y))
        hidden = nn.relu(hidden) if keep is None else nn.relu(hidden) * keep[..., None]
        for depth in range(1, self.hidden):
            hidden = nn.relu(_Dense(width, True, 2.0, name=f"hidden_{depth}")(hidden))
        return (values + _Dense(width, True, 0.25, name="output")(hidden)).mT


class DiffusionNet(nn.Module):
    """A network on surfaces, whose output depends little on how they are meshed.

    It maps a `MeshBatch` to features at each vertex. Vertices exchange information only by heat
    diffusion, which gives padding no weight, so neither padding nor the other meshes of a batch
    change a result. The method is that of Sharp, Attaiki, Crane and Ovsjanikov (2022).

    Attributes:
        outputs: The number of outputs at each vertex. None gives the last block's channels.
        width: The number of channels.
        blocks: The number of `DiffusionBlock`s.
        hidden: The number of hidden layers of each block's MLP.
        dropout: The share of each block's hidden channels that is dropped for a mesh in training.
        chiral: Whether it can tell a shape from its mirror image, and so left from right.

    Example:
        >>> import geojax, jax, trimesh
        >>> batch = geojax.batch_meshes([trimesh.creation.icosphere(2)], faces="own")
        >>> network = geojax.nn.DiffusionNet(outputs=3, width=16, blocks=2)
        >>> variables = network.init(jax.random.key(0), batch)
        >>> network.apply(variables, batch).shape  # 162 vertices, padded
        (1, 192, 3)
    """

    outputs: int | None = None
    width: int = 96
    blocks: int = 4
    hidden: int = 2
    dropout: float = 0.0
    chiral: bool = True

    @nn.compact
    def __call__(
        self,
        meshes: MeshBatch,
        inputs: Float[AnyArray, "meshes vertices _inputs"] | None = None,
        train: bool = False,
        keys: Array | None = None,
    ) -> Channels:
        """Return the outputs at each vertex of the `meshes`. They are zero at padding.

        Args:
            meshes: The batch.
            inputs: The values to start from, such as `meshes.vertices`. By default they are
                `meshes.features`.
            train: Whether dropout is on.
            keys: A random key for each mesh. By default they come from Flax's `dropout` stream.
        """
        mask = meshes.mask[..., None]
        inputs = jnp.where(mask, meshes.features if inputs is None else inputs, 0)
        values, keep = _Dense(self.width, name="input")(inputs.mT).mT, [None] * self.blocks
        if train and self.dropout:
            keys = jax.random.split(self.make_rng("dropout"), len(meshes)) if keys is None else keys
            draw = jax.vmap(lambda k: jax.random.uniform(k, (self.blocks, self.width)), out_axes=1)
            keep = list((draw(keys) >= self.dropout) / jnp.float32(1 - self.dropout))
        for depth in range(self.blocks):
            block = DiffusionBlock(self.hidden, self.chiral, name=f"block_{depth}")
            values = block(meshes, values, keep[depth])
        if self.outputs is not None:
            values = _Dense(self.outputs, name="output")(values.mT).mT
        return jnp.where(mask, values, 0)
