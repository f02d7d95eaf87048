"""The convolutional GAN that the thesis proposes (Luciano 2018, section 5.3.2)."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Metrics, normal_noise
from geojax.nn.layers import PRECISION, AnyArray, dense

# The slope of the discriminator's leaky ReLU below zero, as in DCGAN.
_NEGATIVE_SLOPE = 0.2
# The width of the discriminator's kernels. At twice the stride, they cover every pixel equally.
_KERNEL_SIZE = 4


class Discriminator(nn.Module):
    """Strided convolutions that return the logit of each image being real, and all activations."""

    filters: tuple[int, ...]

    @nn.compact
    def __call__(
        self, images: Float[AnyArray, "rows side side"]
    ) -> tuple[Float[Array, " rows"], Float[Array, "rows features"]]:
        maps, layers = jnp.asarray(images)[..., None], []
        for filters in self.filters:
            maps = nn.leaky_relu(_convolve(maps, filters, _KERNEL_SIZE, stride=2), _NEGATIVE_SLOPE)
            layers.append(maps.reshape(len(maps), -1))
        return dense(1)(layers[-1])[:, 0], jnp.hstack(layers)


class Generator(nn.Module):
    """A network that turns noise into images of `side` pixels, doubling their size each layer."""

    filters: tuple[int, ...]
    side: int

    @nn.compact
    def __call__(self, noise: Float[Array, "rows latents"]) -> Float[Array, "rows side side"]:
        start = -(-self.side // 2 ** len(self.filters))
        maps = dense(start**2 * self.filters[0])(noise).reshape(len(noise), start, start, -1)
        for filters in (*self.filters[1:], 1):
            # Each pixel's four outputs become 2 × 2 pixels, as in a transposed convolution.
            rows, side = maps.shape[:2]
            blocks = _convolve(nn.relu(maps), 4 * filters, 3).reshape(rows, side, side, 2, -1)
            maps = blocks.swapaxes(2, 3).reshape(rows, 2 * side, 2 * side, filters)
        return maps[:, : self.side, : self.side, 0]


class ConvolutionalGAN(nn.Module):
    """A DCGAN (Radford, Metz and Chintala 2016) for square images of one channel.

    Calling it gives the activations of all the discriminator's layers. It has no batch
    normalisation, so a row's features do not depend on the other rows.

    Attributes:
        side: The number of pixels across an image.
        filters: The channels of the discriminator's layers. The generator has them in reverse.
        latents: The length of the generator's noise.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, images = nn.ConvolutionalGAN(8, (2, 3)), jnp.ones((5, 8, 8))
        >>> module.apply(module.init(jax.random.key(0), images), images).shape
        (5, 44)
    """

    side: int
    filters: tuple[int, ...] = (8, 16)
    latents: int = 16

    def setup(self) -> None:
        """Create the discriminator and the generator."""
        self.discriminator = Discriminator(self.filters)
        self.generator = Generator(self.filters[::-1], self.side)

    def __call__(self, images: Float[AnyArray, "rows side side"]) -> Float[Array, "rows features"]:
        if self.is_initializing():  # so that `init` makes the generator's parameters too
            self.generator(jnp.zeros((1, self.latents), jnp.float32))
        return self.discriminator(images)[1]


@dataclass(frozen=True)
class AdversarialLoss:
    """The sum of a GAN's two losses, in which each network gets the gradient of its own alone.

    The discriminator's is −log D(x) − log(1 − D(G(z))), and the generator's −log D(G(z))
    (Goodfellow et al. 2014). They are its metrics, `discriminator` and `generator`.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, key = nn.ConvolutionalGAN(8), jax.random.key(0)
        >>> batch = nn.Batch.of(jnp.ones((5, 8, 8)), key=key)
        >>> variables = module.init(key, batch.inputs)
        >>> sorted(module.apply(variables, batch, method=nn.AdversarialLoss())[1])
        ['discriminator', 'generator']
    """

    def __call__(self, module: ConvolutionalGAN, batch: Batch) -> tuple[Float[Array, ""], Metrics]:
        generated = module.generator(normal_noise(batch, (module.latents,)))
        real = module.discriminator(batch.inputs)[0]
        fake = module.discriminator(jax.lax.stop_gradient(generated))[0]
        # The same logits again, but with gradients that reach only the generator.
        discriminator, variables = module.discriminator.unbind()
        fooled = discriminator.apply(jax.lax.stop_gradient(variables), generated)[0]
        losses = {
            "discriminator": batch.mean(nn.softplus(-real) + nn.softplus(fake)),
            "generator": batch.mean(nn.softplus(-fooled)),
        }
        return losses["discriminator"] + losses["generator"], losses


def _convolve(maps: Array, filters: int, size: int, stride: int = 1) -> Array:
    """Apply a new convolution layer with square kernels to `maps`, at full precision."""
    return nn.Conv(filters, (size, size), stride, precision=PRECISION)(maps)
