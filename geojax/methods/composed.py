"""A method of the user's own: any descriptor, any transforms, and any head."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from geojax import learning
from geojax._base.settings import WHEN_FITTING, WITH_LABELS, WITHOUT_LABELS
from geojax._base.user_code import code_digest
from geojax.data.extraction.feature_table import FeatureTable
from geojax.data.extraction.results import CachedArrays
from geojax.data.tables.descriptor_files import DescriptorFile
from geojax.descriptors.contract import Readout
from geojax.descriptors.fingerprint import Fingerprint
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.contract import Rows, Transform
from geojax.learning.neighbours.ranking import Metric
from geojax.learning.scaling import Standardise
from geojax.learning.svm import SVM
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.training.run import Run


@dataclass(frozen=True)
class Composed(Method):
    """What `compose` makes. The plain fields of its parts are settings too.

    Attributes:
        title: Its name.
        descriptor: Anything with a `readout`, or a method whose features are taken over.
        transforms: The steps in their order, by the names that their settings go under.
        head: The classifier, for use with labels.
        standardise: When each column is scaled to unit variance, after the transforms.
        metric: The distance for ranking.
        neighbours: The size of the graph for re-ranking by diffusion. 0 turns that off.
    """

    title: str = field(default="", metadata={"setting": False})
    descriptor: Any = None
    transforms: Any = field(default_factory=dict)
    head: Annotated[Any, WITH_LABELS] = SVM()
    standardise: Annotated[Literal["supervised", "always", "never"], WHEN_FITTING] = "never"
    metric: Annotated[Metric, WHEN_FITTING] = "euclidean"
    neighbours: Annotated[int, Field(ge=0, le=100), WITHOUT_LABELS] = 0

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.title

    @property
    def up(self) -> Axis | None:
        return self.descriptor.up if isinstance(self.descriptor, Method) else None

    @cached_property
    def versions(self) -> dict[str, int | str]:
        """Those of the descriptors, and a digest of the parts that a fitted state belongs to."""
        parts = [*self.transforms.values(), self.head]
        # An optimiser has done its work once the state is fitted.
        fitted = [replace(p, optimiser=None) if _is_network(p) else p for p in parts if p != SVM()]
        own = {"composition": code_digest(fitted)} if fitted else {}
        if isinstance(self.descriptor, FeatureTable | DescriptorFile):
            return {"features": f"{self.descriptor.rows.shape[1]:,} features", **own}
        return {**super().versions, **own}

    def overridden(self) -> Mapping[str, str]:
        return {"descriptor.loading": "a composition, which has its own"}

    def pipeline(self, supervised: bool) -> Pipeline:
        if isinstance(self.descriptor, Method):
            base = self.descriptor.pipeline(supervised)
        elif isinstance(self.descriptor, FeatureTable | DescriptorFile):
            # Shapes are still read, for the fingerprints that keep copies on one side of a split.
            base = Pipeline(Readout((Fingerprint(),)))
        else:
            base = Pipeline(self.descriptor.readout)
        scales = self.standardise == "always" or (supervised and self.standardise == "supervised")
        return replace(
            base,
            transforms=(*base.transforms, *self.transforms.values(), *[Standardise()] * scales),
            head=self.head if supervised else None,
            ranking=base.ranking._replace(
                metric=self.metric, neighbours=0 if supervised else self.neighbours
            ),
        )

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        if isinstance(self.descriptor, Method):
            return self.descriptor.raw_rows(cached, run)
        return super().raw_rows(cached, run)


def by_name(transforms: list[Transform]) -> dict[str, Transform]:
    """The `transforms` under their classes' names, such as `whitening`, numbered if repeated."""
    named: dict[str, Transform] = {}
    for place, transform in enumerate(transforms, 1):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(transform).__name__).lower()
        named[f"{name}_{place}" if name in named else name] = transform
    return named


def _is_network(part: Transform) -> bool:
    return isinstance(part, learning.NetworkClassifier | learning.NetworkEncoder)
