"""`mvcnn`: views through a pretrained image network, pooled (Luciano 2018, section 1.6.4)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from geojax import learning
from geojax._base.settings import WITHOUT_LABELS
from geojax.data.extraction.readout import log_sizes, read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Arrays, Readout
from geojax.descriptors.view_features import ViewFeatures
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.block_weights import Weights
from geojax.learning.blocks import WeightedBlocks
from geojax.learning.contract import Rows, Transform
from geojax.learning.projection import PCA
from geojax.learning.ring import OrderedViews
from geojax.learning.scaling import NormaliseGroups, NormaliseViews, unit_rows
from geojax.learning.views import WhitenedViews
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.pretrained.dinov2 import Dinov2
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.upright import UprightViews
from geojax.training.run import Run

# Without labels, over 4,096 shapes are fitted on a sample, and keep fewer dimensions.
_LARGE_COLLECTION, _DIMENSIONS = 4097, 256
_PATCHES, _UPRIGHT_PATCHES = 48, 80  # only upright views gain enough from more detail
_RING_WEIGHTS, _PEAK_WEIGHTS = (0.0, 0.5, 0.85), (0.5, 0.0)


@dataclass(frozen=True)
class OnViews(Method):
    """What `mvcnn` and `fused` share: blocks of features from the views, and the head.

    A block is a group of features with one weight. The block `views` pools the views. With labels
    and an `up` axis, the block `ring` keeps the ring of views in its order. With labels and SigLIP,
    the block `peaks` has each feature's largest value, for a detail that few views show.

    Attributes:
        descriptor: The cameras and the image encoder.
        network: `siglip` replaces DINOv2 and its cameras, and finds each shape's top by itself.
        pooling: `whitened` is the mean after `WhitenedViews`. `both` joins the plain `mean` and
            the `max`.
        keep_size: Whether the size is a further feature.
    """

    descriptor: ViewFeatures = ViewFeatures(encoder=Dinov2())
    network: Literal["dinov2", "siglip"] = "dinov2"
    pooling: Literal["whitened", "both", "mean", "max"] = "whitened"
    keep_size: bool = False

    @property
    def up(self) -> Axis | None:
        return self.descriptor.up

    @property
    def view_features(self) -> ViewFeatures | UprightViews:
        """The descriptor for the `network`, with a number of patches in place of `auto`."""
        encoder = self.descriptor.encoder
        if self.network == "siglip" and isinstance(encoder, Dinov2):
            weights = Siglip.weights if encoder.weights == Dinov2.weights else encoder.weights
            return UprightViews(Siglip(weights, encoder.precision), self.up)
        if not (isinstance(encoder, Dinov2) and encoder.patches == "auto"):
            return self.descriptor
        patches = _UPRIGHT_PATCHES if self.up else _PATCHES
        return replace(self.descriptor, encoder=replace(encoder, patches=patches))

    def overridden(self) -> Mapping[str, str]:
        unused = ("size", "cameras", "encoder.patches", "encoder.features")
        return {
            f"descriptor.{name}": "network=siglip" for name in unused if self.network == "siglip"
        }

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """The pooled features, at length 1."""
        pooled = read_rows(Readout((self.view_features,), self._pooled), cached)
        rows = unit_rows(pooled.reshape(len(pooled), -1))
        return np.column_stack([rows, log_sizes(cached)]) if self.keep_size else rows

    def view_inputs(self, arrays: Arrays, supervised: bool) -> dict[str, Any]:
        """The input of each block, from one shape's cached `arrays`."""
        ring = {"ring": arrays["features"]} if self._has_ring(supervised) else {}
        views = arrays["features"] if self.pooling == "whitened" else self._pooled(arrays)
        if self._has_peaks(supervised):
            return {"views": views, "peaks": views.max(axis=0, keepdims=True).astype(np.float32)}
        return {"views": views} | ring

    def view_blocks(self, supervised: bool) -> tuple[dict[str, Transform], list[Weights]]:
        """The transform of each block, and the weights to choose from, the preferred first."""
        pooling = WhitenedViews() if self.pooling == "whitened" else NormaliseGroups()
        if self._has_peaks(supervised):
            weights: list[Weights] = [{"views": 1 - w, "peaks": w} for w in _PEAK_WEIGHTS]
            return {"peaks": NormaliseGroups(), "views": pooling}, weights
        if not self._has_ring(supervised):
            return {"views": pooling}, [{"views": 1.0}]
        blocks: dict[str, Transform] = {"ring": OrderedViews(), "views": pooling}
        return blocks, [{"views": 1 - weight, "ring": weight} for weight in _RING_WEIGHTS]

    def with_head(self, readout: Readout, blocks: WeightedBlocks, supervised: bool) -> Pipeline:
        """The `blocks`, then kernel ridge if `supervised`, and else PCA for a large collection."""
        return Pipeline(
            readout,
            (blocks,),
            learning.KernelRidge() if supervised else PCA(_DIMENSIONS, _LARGE_COLLECTION),
            keep_size=self.keep_size,
            fit_limit=None if supervised else _LARGE_COLLECTION,
        )

    def _has_ring(self, supervised: bool) -> bool:
        return supervised and bool(self.up) and self.network == "dinov2"

    def _has_peaks(self, supervised: bool) -> bool:
        return supervised and self.network == "siglip" and self.pooling == "whitened"

    def _pooled(self, arrays: Arrays) -> Rows:
        views = arrays["features"].astype(np.float32)
        pooled = {"mean": views.mean(axis=0), "max": views.max(axis=0)}
        names = {"whitened": ["mean"], "both": ["mean", "max"]}.get(self.pooling, [self.pooling])
        return np.array([pooled[name] for name in names])


@dataclass(frozen=True)
class MVCNN(OnViews):
    """With `unpooled` and no labels, shapes are compared as sets of views (equation 1.36)."""

    name: ClassVar[str] = "mvcnn"

    unpooled: Annotated[bool, WITHOUT_LABELS] = False

    def pipeline(self, supervised: bool) -> Pipeline:
        if self.unpooled and not supervised:
            views = Readout((self.view_features,), itemgetter("features"))
            return Pipeline(views, (NormaliseViews(),), keep_size=self.keep_size)
        readout = Readout(
            (self.view_features,), lambda arrays: self.view_inputs(arrays, supervised)
        )
        return self.with_head(readout, WeightedBlocks(*self.view_blocks(supervised)), supervised)
