"""`mvcnn`: views through a pretrained image network, pooled (Luciano 2018, section 1.6.4)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import InstanceOf

from geojax._base.settings import WHEN_FITTING, WITH_LABELS, WITHOUT_LABELS, Count
from geojax.data.extraction.readout import log_sizes, read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.data.extraction.standing import UprightExamples
from geojax.descriptors.contract import Arrays, Descriptor, Readout
from geojax.descriptors.view_features import UprightFeatures, ViewFeatures
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.block_weights import Weights
from geojax.learning.blocks import WeightedBlocks
from geojax.learning.contract import Rows, Transform
from geojax.learning.projection import PCA
from geojax.learning.ridge import KernelRidge
from geojax.learning.ring import OrderedViews
from geojax.learning.scaling import NormaliseGroups, NormaliseViews, unit_rows
from geojax.learning.views import WhitenedViews
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.pretrained.dinov2 import Dinov2
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.upright import RING_ORDER, UprightViews
from geojax.training.run import Run

# Without labels, a collection of this many shapes or more is fitted on a sample of this size, and
# its features are reduced by PCA. That bounds the time of a fit and the size of an index.
_LARGE_COLLECTION = 4097
# The number of principal components that are then kept. No tuning is on record.
_DIMENSIONS = 256
# The weights of the block `ring` that a fit chooses from, the preferred first.
_RING_WEIGHTS = (0.0, 0.5, 0.85)
# The share of the block `upright` in the weight of the pooled views. It was chosen on ModelNet10's
# training shapes. The rest goes to the views that no pose affects, which find a shape that is stood
# up wrongly, and which see the underside.
_UPRIGHT_SHARE = 0.7
# The weights of the block `peaks` that a fit chooses from, the preferred first.
_PEAK_WEIGHTS = (0.5, 0.0)


@dataclass(frozen=True)
class OnViews(Method):
    """The base of the methods on a pretrained image network's features of rendered views.

    Attributes:
        descriptor: The cameras and the image encoder.
        network: `siglip` replaces DINOv2 and its cameras, and finds each shape's up axis by itself.
        pooling: `whitened` is the mean after `WhitenedViews`. `both` joins the plain `mean` and
            the `max`.
        keep_size: Whether the size is a further feature.
        auto_patches: The number of patches that `patches="auto"` stands for.
        auto_upright_patches: The same for shapes with an `up` axis. Only upright views gain enough
            from more detail to be worth the time.
    """

    descriptor: ViewFeatures = ViewFeatures(encoder=Dinov2())
    network: Literal["dinov2", "siglip"] = "dinov2"
    pooling: Literal["whitened", "both", "mean", "max"] = "whitened"
    keep_size: bool = False
    auto_patches: Count = 48
    auto_upright_patches: Count = 80

    @property
    def up(self) -> Axis | None:
        """The up axis that the descriptor's settings name, if any."""
        return self.descriptor.up

    @property
    def view_features(self) -> ViewFeatures | UprightViews:
        """The descriptor for the `network`, with a number of patches in place of `auto`."""
        encoder = self.descriptor.encoder
        if self.network == "siglip" and isinstance(encoder, Dinov2):
            weights = Siglip.weights if encoder.weights == Dinov2.weights else encoder.weights
            views = UprightViews(Siglip(weights, encoder.precision), self.up)
            return replace(views, rings=1) if self.upright_examples else views
        return replace(self.descriptor, encoder=self._encoder(bool(self.descriptor.up)))

    def _encoder(self, is_upright: bool) -> Any:
        """Return the descriptor's encoder, with a number of patches in place of `auto`."""
        encoder = self.descriptor.encoder
        if not (isinstance(encoder, Dinov2) and encoder.patches == "auto"):
            return encoder
        return replace(
            encoder, patches=self.auto_upright_patches if is_upright else self.auto_patches
        )

    def overridden(self) -> Mapping[str, str]:
        """Return the settings of DINOv2's views, if SigLIP replaces it."""
        names = ("size", "cameras", "encoder.patches", "encoder.features")
        unused = [f"descriptor.{name}" for name in names] + ["auto_patches", "auto_upright_patches"]
        return dict.fromkeys(unused if self.network == "siglip" else (), "network=siglip")

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """Return each shape's pooled features, at length 1."""
        pooled = read_rows(Readout((self.view_features,), self._pool_views), cached)
        rows = unit_rows(pooled.reshape(len(pooled), -1))
        return np.column_stack([rows, log_sizes(cached)]) if self.keep_size else rows

    def _pool_views(self, arrays: Arrays) -> Rows:
        """Return the mean of one shape's views, their maximum, or both, as `pooling` says."""
        views = arrays["features"].astype(np.float32)
        pooled = {"mean": views.mean(axis=0), "max": views.max(axis=0)}
        names = {"whitened": ["mean"], "both": ["mean", "max"]}.get(self.pooling, [self.pooling])
        return np.array([pooled[name] for name in names])


@dataclass(frozen=True)
class OnViewBlocks(OnViews):
    """The base of `mvcnn` and `fused`: weighted blocks of features, and kernel ridge.

    A block is a group of features with one weight. The block `views` pools the views. If the
    collection's up axis was found, the block `upright` pools four more views around it. With labels
    and an up axis, the block `ring` keeps the views around it in their order. With labels and
    SigLIP, the block `peaks` has each feature's largest value, to catch a detail that few show.

    Attributes:
        ridge: The classifier. Its leave-one-out loss also chooses the blocks' weights.
        upright: The axis that most shapes stand along, or `never`. With `collection`, a fit looks
            for one. Unlike with `up`, a shape in another pose is then stood up first.
        examples: The shapes by which that is done, which a fit takes from its collection.
    """

    ridge: Annotated[KernelRidge, WITH_LABELS] = KernelRidge()
    upright: Annotated[Literal["collection", "never", "x", "y", "z"], WHEN_FITTING] = "collection"
    examples: InstanceOf[UprightExamples] | None = field(
        default=None, compare=False, repr=False, metadata={"setting": False}
    )

    @property
    def upright_examples(self) -> UprightExamples | None:
        """The `examples`, unless the settings call for others or for none."""
        is_used = self.examples and self.examples.axis == self.upright and not self.descriptor.up
        return self.examples if is_used else None

    @property
    def up(self) -> Axis | None:
        """The up axis that the settings name, or else the one that was found."""
        return examples.axis if (examples := self.upright_examples) else self.descriptor.up

    @property
    def view_descriptors(self) -> tuple[Descriptor, ...]:
        """The descriptors of the views. Those around an up axis that was found come last."""
        views = self.view_features
        if not self.upright_examples or isinstance(views, UprightViews):
            return (views,)
        return views, UprightFeatures(encoder=self._encoder(True), up=self.up, size=views.size)

    def overridden(self) -> Mapping[str, str]:
        """Return the settings that another one makes ineffective."""
        given = {"upright": f"up={self.descriptor.up}"} if self.descriptor.up else {}
        return {**super().overridden(), **given}

    def view_inputs(self, *described: Arrays, supervised: bool) -> dict[str, Any]:
        """Return the input of each block by its name, from a shape's `view_descriptors`."""
        is_whitened = self.pooling == "whitened"
        pooled = (own["features"] if is_whitened else self._pool_views(own) for own in described)
        inputs = dict(zip(("views", "upright"), pooled, strict=False))
        if self._has_peaks(supervised):
            inputs["peaks"] = inputs["views"].max(axis=0, keepdims=True).astype(np.float32)
        if self._has_ring(supervised):
            views = described[-1]["features"]
            inputs["ring"] = views[RING_ORDER] if self.network == "siglip" else views
        return inputs

    def view_blocks(self, supervised: bool) -> tuple[dict[str, Transform], list[Weights]]:
        """Return each block's transform, and the weights to choose from, the preferred first."""
        pooling = WhitenedViews() if self.pooling == "whitened" else NormaliseGroups()
        blocks: dict[str, Transform] = {"views": pooling}
        weights: list[Weights] = [{"views": 1.0}]
        if self._has_peaks(supervised):
            blocks = {"peaks": NormaliseGroups(), **blocks}
            weights = [{"views": 1 - w, "peaks": w} for w in _PEAK_WEIGHTS]
        elif len(self.view_descriptors) > 1:
            blocks = {"upright": pooling, **blocks}
            weights = [{"upright": _UPRIGHT_SHARE, "views": round(1 - _UPRIGHT_SHARE, 4)}]
        if not self._has_ring(supervised):
            return blocks, weights
        weights = [
            {name: (1 - ring) * share for name, share in shares.items()} | {"ring": ring}
            for ring in _RING_WEIGHTS
            for shares in weights
        ]
        return {"ring": OrderedViews(), **blocks}, weights

    def join_blocks(
        self,
        readout: Readout,
        blocks: dict[str, Transform],
        weights: list[Weights],
        supervised: bool,
    ) -> Pipeline:
        """Build the pipeline that joins the `blocks` under the best of the candidate `weights`.

        It ends in kernel ridge if `supervised`, and else in PCA for a large collection.
        """
        joined = (WeightedBlocks(blocks, weights, self.ridge),)
        if supervised:
            return Pipeline(readout, joined, self.ridge, keep_size=self.keep_size)
        pca = PCA(_DIMENSIONS, _LARGE_COLLECTION)
        return Pipeline(readout, joined, pca, keep_size=self.keep_size, fit_limit=_LARGE_COLLECTION)

    def _has_ring(self, supervised: bool) -> bool:
        """Return whether the views are also used in order around the up axis, as `ring`."""
        return supervised and bool(self.up if self.network == "dinov2" else self.upright_examples)

    def _has_peaks(self, supervised: bool) -> bool:
        """Return whether each feature's maximum over the views is also used, as `peaks`."""
        return supervised and self.network == "siglip" and self.pooling == "whitened"


@dataclass(frozen=True)
class MVCNN(OnViewBlocks):
    """The method on views alone.

    With `unpooled` and no labels, shapes are compared as sets of views (equation 1.36).
    """

    name: ClassVar[str] = "mvcnn"

    unpooled: Annotated[bool, WITHOUT_LABELS] = False

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the weighted blocks, or with `unpooled` the normalised views."""
        if self.unpooled and not supervised:
            views = Readout(self.view_descriptors, _all_views)
            return Pipeline(views, (NormaliseViews(),), keep_size=self.keep_size)
        readout = Readout(self.view_descriptors, partial(self.view_inputs, supervised=supervised))
        return self.join_blocks(readout, *self.view_blocks(supervised), supervised)


def _all_views(*described: Arrays) -> Rows:
    """Return the features of all of one shape's views, from the arrays of its descriptors."""
    return np.concatenate([arrays["features"] for arrays in described])
