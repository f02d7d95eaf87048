"""A method of the user's own: any descriptor, any transforms, and any head."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from geojax import learning
from geojax._base.errors import UsageError
from geojax._base.settings import WHEN_FITTING, WITH_LABELS, WITHOUT_LABELS
from geojax._base.user_code import code_digest
from geojax.data.extraction.feature_table import FeatureTable
from geojax.data.extraction.readout import read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.data.extraction.standing import UprightExamples
from geojax.data.tables.descriptor_files import DescriptorFile
from geojax.descriptors.contract import Readout
from geojax.descriptors.fingerprint import Fingerprint
from geojax.descriptors.function import FunctionDescriptor
from geojax.descriptors.mesh_operators import MeshOperators
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.contract import Rows, Transform
from geojax.learning.layout import StandardiseRows, with_layout
from geojax.learning.neighbours.diffusion import Reranking
from geojax.learning.neighbours.ranker import RankingSettings
from geojax.learning.neighbours.ranking import Metric
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.training.run import Run

# The names under which stored models know the public parts. They must never change.
_PART_NAMES: dict[type, str] = {
    learning.Apply: "apply",
    learning.KernelRidge: "kernel_ridge",
    learning.MeshNetwork: "mesh_network",
    learning.NetworkClassifier: "network_classifier",
    learning.NetworkEncoder: "network_encoder",
    learning.Normalise: "normalise",
    learning.PCA: "pca",
    learning.Standardise: "standardise",
    learning.Whitening: "whitening",
}


@dataclass(frozen=True)
class Composed(Method):
    """The method that `compose` makes. The plain fields of its parts are settings too.

    Attributes:
        title: Its name.
        descriptor: Anything with a `readout`, or a method whose features are taken over.
        transforms: The steps in their order, by the names that their settings go under.
        head: The classifier, for use with labels.
        standardise: When each column is scaled to unit variance, after the transforms. With
            `supervised`, a head that takes more than rows gets anything else unscaled.
        metric: The distance for ranking.
        neighbours: The size of the graph for re-ranking by diffusion. 0 turns that off.
        reranking: The numbers that steer re-ranking.
    """

    title: str = field(default="", metadata={"setting": False})
    descriptor: Any = None
    transforms: Any = field(default_factory=dict)
    head: Annotated[Any, WITH_LABELS] = learning.SVM()
    standardise: Annotated[Literal["supervised", "always", "never"], WHEN_FITTING] = "never"
    metric: Annotated[Metric, WHEN_FITTING] = "euclidean"
    neighbours: Annotated[int, Field(ge=0, le=100), WITHOUT_LABELS] = 0
    reranking: Annotated[Reranking, WITHOUT_LABELS] = Reranking()

    @property
    def name(self) -> str:  # type: ignore[override]
        """The `title`, which results and stored models call it."""
        return self.title

    @property
    def up(self) -> Axis | None:
        """The up axis of the method whose features it takes over, if there is one."""
        return self.descriptor.up if isinstance(self.descriptor, Method) else None

    @property
    def upright_examples(self) -> UprightExamples | None:
        """The examples of upright shapes of that method, if it has any."""
        return self.descriptor.upright_examples if isinstance(self.descriptor, Method) else None

    @property
    def fitted_parts(self) -> list[Transform]:
        """The transforms and the head whose code a fitted state depends on.

        The default kind of head is left out. So are a network's optimiser and its augmentation,
        which have no effect once the network is trained.
        """
        parts = [p for p in (*self.transforms.values(), self.head) if type(p) is not learning.SVM]
        return list(map(_without_training, parts))

    @cached_property
    def versions(self) -> dict[str, int | str]:
        """The versions of the descriptors, and a digest of the code of the `fitted_parts`."""
        code = list(map(_code_of, self.fitted_parts))
        own = {"composition": code_digest(code)} if code else {}
        if isinstance(self.descriptor, FeatureTable | DescriptorFile):
            return {"features": f"{self.descriptor.rows.shape[1]:,} features", **own}
        return {**super().versions, **own}

    def overridden(self) -> Mapping[str, str]:
        """Return the base method's groups of settings that the composition's own replace."""
        groups = "descriptor.loading", "descriptor.reranking"
        return dict.fromkeys(groups, "a composition, which has its own")

    def pipeline(self, supervised: bool) -> Pipeline:
        """Return the descriptor's pipeline, extended by the transforms, the head and the
        ranking.
        """
        if supervised and getattr(self.head, "takes_meshes", False):
            return self._on_meshes()
        if isinstance(self.descriptor, Method):
            base = self.descriptor.pipeline(supervised)
        elif isinstance(self.descriptor, FeatureTable | DescriptorFile):
            # Shapes are still read, for the fingerprints that keep copies on one side of a split.
            base = Pipeline(Readout((Fingerprint(),)))
        else:
            base = Pipeline(self.descriptor.readout)
        scales = self.standardise == "always" or (supervised and self.standardise == "supervised")
        steps = *base.transforms, *self.transforms.values(), *[learning.Standardise()] * scales
        head, k = (self.head, 0) if supervised else (None, self.neighbours)
        ranking = base.ranking._replace(metric=self.metric, neighbours=k, **vars(self.reranking))
        pipeline = replace(base, transforms=steps, head=head, ranking=ranking)
        return self._keeping_shape(pipeline) if self.keeps_shape else pipeline

    def _on_meshes(self) -> Pipeline:
        """Return the pipeline of a head that takes the meshes themselves."""
        if self.transforms or not isinstance(self.descriptor, MeshOperators):
            raise UsageError(
                "a MeshNetwork takes the meshes themselves, with no transforms: "
                "compose(geojax.MeshOperators(), head=...)"
            )
        ranking = RankingSettings(self.metric)
        return Pipeline(Readout((self.descriptor,)), head=self.head, ranking=ranking)

    @property
    def keeps_shape(self) -> bool:
        """Whether the descriptor is a user's function whose result keeps its own form."""
        return isinstance(self.descriptor, FunctionDescriptor) and self.descriptor.keep_shape

    def _keeping_shape(self, pipeline: Pipeline) -> Pipeline:
        """Return the `pipeline`, changed to keep the arrays' shapes until a step needs rows."""
        steps, head = pipeline.transforms, pipeline.head
        ends_in_rows = head is None or head.takes_rows
        if self.standardise == "supervised" and not ends_in_rows:
            steps = *steps[:-1], StandardiseRows()
        if steps[0].takes_rows if steps else ends_in_rows:
            return pipeline
        readout, steps = self.descriptor.shaped_readout, with_layout(steps, ends_in_rows)
        return replace(pipeline, readout=readout, transforms=steps, shaped=not ends_in_rows)

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """Return the descriptor's rows, before any of the composition's transforms."""
        if isinstance(self.descriptor, Method):
            return self.descriptor.raw_rows(cached, run)
        if isinstance(self.descriptor, FunctionDescriptor):
            return read_rows(self.descriptor.readout, cached)
        return super().raw_rows(cached, run)


def name_steps(transforms: list[Transform]) -> dict[str, Transform]:
    """Return the `transforms` by the names that their settings go under, numbered if repeated.

    A user's own transform is named after its class, in snake case.
    """
    named: dict[str, Transform] = {}
    for number, transform in enumerate(transforms, 1):
        snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(transform).__name__).lower()
        name = _PART_NAMES.get(type(transform), snake_case)
        named[f"{name}_{number}" if name in named else name] = transform
    return named


def _without_training(part: Transform) -> Transform:
    """Return a `part` without the code that only its training uses, if it is a network."""
    if isinstance(part, learning.NetworkClassifier | learning.MeshNetwork):
        return replace(part, optimiser=None, augment=None)
    return replace(part, optimiser=None) if isinstance(part, learning.NetworkEncoder) else part


def _code_of(part: Transform) -> Any:
    """Return the value to hash for a `part`, in the digest that detects changes to a user's code.

    A user's own part stands for itself. One of geojax's counts by its stored name and the user's
    code that it holds, so that renaming its class or editing a default leaves the digest as it is.
    """
    name = _PART_NAMES.get(type(part))
    return (name, [vars(part).get(key) for key in ("function", "module", "loss")]) if name else part
