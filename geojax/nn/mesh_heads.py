"""The last layer and the loss that turn a network on meshes into a classifier or a segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from geojax._base.errors import UsageError
from geojax.nn.batch import Batch, Metrics
from geojax.nn.layers import dense, forward
from geojax.nn.meshes import MeshBatch, stack_padded

# A batch has room for this many labelled points for each vertex.
POINTS_PER_VERTEX = 3


class SurfaceLabels(NamedTuple):
    """Labelled points on the meshes of a batch, such as the centres of their faces.

    Attributes:
        corners: `[meshes, points, 3]`, the vertices of the triangle that holds each point.
        weights: `[meshes, points, 3]`, its barycentric coordinates there.
        labels: `[meshes, points]`, its class from 0, or −1 for padding and for an unlabelled point.

    Example:
        >>> import geojax, numpy as np, trimesh
        >>> batch = geojax.batch_meshes([trimesh.creation.box()], faces="own")
        >>> labels = np.where(batch.face_mask, 1, -1)
        >>> thirds = np.full(batch.faces.shape, 1 / 3)
        >>> at_centres = geojax.nn.SurfaceLabels(batch.faces, thirds, labels)
    """

    corners: Any
    weights: Any
    labels: Any

    @classmethod
    def of(cls, meshes: Sequence["SurfaceLabels"], size: int) -> "SurfaceLabels":
        """Pad and stack the points of single `meshes`, for a batch that has `size` vertices."""
        corners, weights, labels = zip(*meshes, strict=True)
        length = POINTS_PER_VERTEX * size
        labels = stack_padded([own + 1 for own in labels], length) - 1
        return cls(stack_padded(corners, length), stack_padded(weights, length), labels)


class MeshClassifier(nn.Module):
    """A network on meshes followed by a linear layer, which gives logits for shapes or vertices.

    Attributes:
        encoder: Maps a `MeshBatch` to `[meshes, vertices, channels]`. To classify whole shapes, it
            may also pool those itself to `[meshes, channels]`.
        classes: The number of classes.
        segments: Whether the logits are for each vertex. If not, they are for each mesh.
    """

    encoder: nn.Module
    classes: int
    segments: bool = False

    @nn.compact
    def __call__(self, meshes: MeshBatch, train: bool = False, keys: Array | None = None) -> Array:
        features = self._encode(meshes, train, keys)
        if self.segments and features.ndim == 2:
            raise UsageError("to segment, a module must return [meshes, vertices, channels]")
        is_pooled = self.segments or features.ndim == 2
        return dense(self.classes, "softmax")(features if is_pooled else meshes.mean(features))

    def embed(self, meshes: MeshBatch) -> Float[Array, "meshes channels"]:
        """Return the encoder's output for each of the `meshes`, averaged over its area."""
        features = self._encode(meshes, False, None)
        return features if features.ndim == 2 else meshes.mean(features)

    def _encode(self, meshes: MeshBatch, train: bool, keys: Array | None) -> Array:
        """Run the encoder, and raise a `UsageError` if its output has neither allowed shape."""
        features = forward(self.encoder, meshes, train, keys)
        if getattr(features, "shape", ())[:-1] not in (meshes.mask.shape, (len(meshes),)):
            raise UsageError(
                "a module on meshes must return [meshes, channels] or [meshes, vertices, channels]"
                f", and returned {getattr(features, 'shape', type(features).__name__)}"
            )
        return features


@dataclass(frozen=True)
class SegmentationLoss:
    """The loss for segmentation: the cross-entropy at each mesh's labelled points, averaged.

    The module maps a `MeshBatch` to logits at its vertices. The targets are `SurfaceLabels`, to
    which the logits are interpolated, or an array with a class for each vertex. Padding and labels
    of −1 do not count, and every mesh counts equally. Its metric is the `accuracy`.

    Attributes:
        smoothing: The share of each target's probability that is spread over all the classes.

    Example:
        >>> import geojax, trimesh
        >>> from geojax import nn, training
        >>> meshes = geojax.batch_meshes([trimesh.creation.capsule()], faces=200)
        >>> is_end = (abs(meshes.vertices[..., 2]) > 0.15).astype(int)
        >>> network = nn.DiffusionNet(outputs=2, width=8, blocks=1)
        >>> loss = nn.SegmentationLoss()
        >>> trained = training.train(network, loss, (meshes, is_end), 0.01, steps=100)
        >>> bool(trained.metrics["accuracy"][-1] > 0.9)
        True
    """

    smoothing: float = 0.0

    def __call__(self, module: nn.Module, batch: Batch) -> tuple[Float[Array, ""], Metrics]:
        logits, targets = forward(module, batch.inputs, batch.train, batch.keys), batch.targets
        logits = jnp.where(batch.inputs.mask[..., None], logits, 0)
        if isinstance(targets, SurfaceLabels):
            at_corners = jax.vmap(lambda own, corners: own[corners])(logits, targets.corners)
            logits, labels = (at_corners * targets.weights[..., None]).sum(axis=2), targets.labels
        else:
            labels = jnp.where(batch.inputs.mask, targets, -1)
        wanted = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), self.smoothing)
        shares = (labels >= 0) / jnp.maximum((labels >= 0).sum(axis=1, keepdims=True), 1)
        losses = (shares * optax.losses.softmax_cross_entropy(logits, wanted)).sum(axis=1)
        accuracies = (shares * (logits.argmax(axis=-1) == labels)).sum(axis=1)
        return batch.mean(losses), {"accuracy": batch.mean(accuracies)}
