"""`mvcnn`: views through a pretrained network, pooled, under a head (Luciano 2018, 1.6.4)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from geojax.descriptors.contract import Arrays, Rows
from geojax.extraction.tasks import Measured
from geojax.geometry.rendering.cameras import Axis
from geojax.methods.contract import Fitted, Parts
from geojax.methods.joined import Blocks, Joined
from geojax.methods.lengths import unit_groups, unit_rows
from geojax.methods.rings import facing_alike, fit_ring
from geojax.methods.sizes import log_size
from geojax.methods.view_features import ViewFeatures
from geojax.methods.weighting import Shares
from geojax.neighbours.ranking import Embedded
from geojax.settings import WITHOUT_LABELS
from geojax.training.run import Run


@dataclass(frozen=True)
class OnViews(Joined):
    """The block `views` is pooled. With labels and `up`, `ring` keeps the views in their order."""

    descriptor: ViewFeatures = ViewFeatures()
    pooling: Literal["both", "mean", "max"] = "both"

    @property
    def up(self) -> Axis | None:
        return self.descriptor.up

    @property
    def keeps_views(self) -> bool:
        return self.up is not None

    def each_shape(self, measured: Measured) -> Iterator[Arrays]:
        for arrays in measured:
            views = arrays["features"].astype(np.float32)
            pooled = {"mean": views.mean(axis=0), "max": views.max(axis=0)}
            chosen = [row for name, row in pooled.items() if self.pooling in (name, "both")]
            parts = {"pooled": np.array(chosen), "size": np.array([log_size(arrays)])}
            yield parts | ({"views": arrays["features"]} if self.keeps_views else {})

    def rows(self, inputs: Parts, run: Run) -> Rows:
        pooled = inputs.arrays["pooled"]
        rows = unit_rows(pooled.reshape(len(pooled), -1))
        return np.hstack([rows, inputs.arrays["size"]]) if self.keep_size else rows

    def fit_blocks(self, inputs: Parts, supervised: bool, run: Run) -> Fitted:
        fitted = {"pooled": inputs.arrays["pooled"].mean(axis=0)}
        if supervised and self.up:
            return fitted | {"ring": fit_ring(inputs.arrays["views"], run.stage("ring").seed)}
        return fitted

    def blocks(self, fitted: Fitted, inputs: Parts, training: bool) -> Blocks:
        blocks = {"views": unit_groups(inputs.arrays["pooled"] - fitted["pooled"])}
        if "ring" in fitted:
            blocks["ring"] = facing_alike(fitted["ring"], inputs.arrays["views"], not training)
        return blocks

    def options(self, fitted: Fitted) -> list[Shares]:
        if "ring" not in fitted:
            return [{"views": 1.0}]
        return [{"views": 1 - share, "ring": share} for share in (0.0, 0.5, 0.85)]


@dataclass(frozen=True)
class MVCNN(OnViews):
    """With `unpooled` and no labels, each view keeps its vector, for equation 1.36."""

    name: ClassVar[str] = "mvcnn"

    unpooled: Annotated[bool, WITHOUT_LABELS] = False

    @property
    def keeps_views(self) -> bool:
        return self.unpooled or super().keeps_views

    def embed(self, fitted: Fitted, inputs: Parts) -> Embedded:
        if "head" in fitted or not self.unpooled:
            return super().embed(fitted, inputs)
        views = inputs.arrays["views"] - fitted["blocks"]["pooled"][0]
        views = unit_rows(views.reshape(-1, views.shape[2])).reshape(views.shape)
        sizes = self.sizes(fitted, inputs)[:, None]
        return np.concatenate([views, sizes.repeat(views.shape[1], axis=1)], axis=2)
