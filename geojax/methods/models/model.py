"""The `Model`: a fitted method, which describes, classifies and searches shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from geojax._base.errors import StorageError, UsageError
from geojax._base.files import PathLike, errors_name_path
from geojax._base.processes.workers import Jobs
from geojax.data.collection import Shapes, gather
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection, Failure
from geojax.learning.blocks import BlocksState
from geojax.learning.calibration import with_temperature
from geojax.learning.contract import Probabilities, Rows
from geojax.learning.mesh_networks import MeshNetwork
from geojax.learning.neighbours.ranker import Embedding
from geojax.learning.novelty import Novelty, novelty_margins
from geojax.mesh.units import Unit
from geojax.methods.building import bind_features
from geojax.methods.contract import Method
from geojax.methods.models import storage
from geojax.methods.models.face_transfer import seen_shapes
from geojax.methods.models.inputs import extract_inputs, feature_table
from geojax.methods.models.regression import Regressor, novelty_rows, regression_blocks
from geojax.methods.models.results import DescriptorRows, Estimates, Matches, Predictions
from geojax.methods.models.segmentations import Segmentations
from geojax.methods.pipeline import Inputs, PerShape, Pipeline, PipelineState
from geojax.methods.registry import is_built_in

if TYPE_CHECKING:
    from geojax.methods.models.jax_model import JaxModel

# How many hexadecimal digits of each training shape's digest a model stores.
SEEN_DIGITS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A method together with everything that was fitted, as `train` and `load_model` return it.

    Attributes:
        method: The method, with its settings.
        state: What its transforms and its head have learned.
        classes: The labels that it knows. It is empty if none were used.
        versions: The version of each descriptor when it was fitted.
        seen: The start of each training shape's digest, so that a test shape that it has
            seen can be recognised.
        inverse_temperature: The factor on its logits that calibrates them.
        novelty: The detector of unfamiliar shapes, unless the head judges that itself.
        fingerprints: The fingerprints of its labelled training shapes, to recognise their copies.
        regressor: The regressor on its features, if it was trained to estimate a number.
        segments: Whether its `classes` are parts, which it gives to each face of a shape.
        curves: The losses of each stage of training, by the stage's name. Its other metrics are
            under `STAGE/METRIC`, and if it was validated under `STAGE/validation METRIC`, with the
            step of each check under `STAGE/validation steps`.
        notes: What a reader should know of the run that made it. They are not stored.
        failures: The shapes that this run left out. They are not stored.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> model = geojax.train(shapes, "gm")
        >>> model.predict(shapes / "bird" / "bird-00.off").labels
        ('bird',)
        >>> len(model.search(shapes / "bird" / "bird-00.off", shapes, k=3)[0].paths)
        3
    """

    method: Method
    state: PipelineState
    classes: tuple[str, ...]
    versions: Mapping[str, int | str]
    seen: frozenset[str]
    inverse_temperature: float = 1.0
    novelty: Novelty | None = None
    fingerprints: Rows | None = None
    regressor: Regressor | None = None
    segments: bool = field(default=False, kw_only=True)
    curves: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __repr__(self) -> str:
        return f"<{self}>"

    def __str__(self) -> str:
        of = "of a number" if self.regressor else f"with {len(self.classes) or 'no'} classes"
        of = f"with {len(self.classes)} parts" if self.segments else of
        return f"{self.method.name} model {of}"

    def describe(self, shapes: Shapes, *, jobs: Jobs = None) -> DescriptorRows:
        """Compute the vectors by which the model ranks shapes.

        Args:
            shapes: One shape, or a list of shapes and folders.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            A row for each shape that could be described.
        """
        found = self.inputs_of(gather(shapes), jobs)
        embedding = self.embed(found.descriptors) if found.paths else Embedding(np.empty((0, 0)))
        return DescriptorRows.of(found, embedding, self.method.name, self.pipeline.ranking)

    def predict(
        self, shapes: Shapes, *, jobs: Jobs = None
    ) -> Predictions | Estimates | Segmentations:
        """Predict what the model learned for each shape: its class, its number or its parts.

        Args:
            shapes: One shape, or a list of shapes and folders.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            For those that could be described: the labels and their probabilities, the numbers and
            their intervals, or the part of each face.
        """
        if self.segments:
            return self.segment(self.inputs_of(gather(shapes), jobs))
        if self.regressor:
            return self._estimate(self.inputs_of(gather(shapes), jobs, fingerprints=True))
        if not self.classes:
            raise UsageError("this model was fitted without labels, so it cannot name a class")
        return self.classify(self.inputs_of(gather(shapes), jobs))

    def classify(self, found: Descriptors[Inputs]) -> Predictions:
        """Return the class of each of the shapes that were `found`, with its probability."""
        probabilities, novelty = np.empty((0, len(self.classes))), np.zeros(0)
        if found.paths:
            probabilities = self.probabilities(found.descriptors)
            novelty = self._novelty(found.descriptors)
        labels = tuple(self.classes[best] for best in probabilities.argmax(axis=1))
        return Predictions(
            found.paths,
            labels,
            self.classes,
            probabilities,
            tuple((novelty > 0).tolist()),
            novelty,
            found.notes,
            found.failures,
        )

    def search(
        self,
        queries: Shapes,
        gallery: Shapes,
        k: int = 10,
        *,
        size_within: float | None = None,
        include_self: bool = False,
        jobs: Jobs = None,
    ) -> Matches:
        """Find the nearest shapes to each query, as an index of the gallery's whole files would.

        Args:
            queries: One shape, or a list of shapes and folders.
            gallery: The shapes to search among.
            k: How many results each query gets.
            size_within: Only shapes whose size is within this factor of the query's.
            include_self: Whether a query's own file may be among its results.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            A ranking for each query that could be described.
        """
        # Retrieval is built on models, so it can be imported only here.
        from geojax.retrieval.gallery import SearchOptions, search_shapes

        options = SearchOptions(k, size_within, include_self)
        return search_shapes(self, queries, gallery, options, jobs)

    def to_jax(self) -> "JaxModel":
        """Return the model as pure functions, which work under `jit`, `vmap` and `grad`.

        Returns:
            Its probabilities and its embedding as functions of descriptors and, for the methods on
            geodesic moments and eigenvalues, of a mesh's vertices.
        """
        from geojax.methods.models.jax_model import JaxModel  # it imports JAX

        return JaxModel.of(self)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Store the model, for `load_model`.

        Args:
            folder: A new or empty folder.
            overwrite: Allow a folder that is not empty. A model in it is replaced, and other
                files are kept.
        """
        storage.check_destination(Path(folder), overwrite)
        with errors_name_path(Path(folder)):
            storage.write_model(self.stored(), Path(folder))

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax train --json` prints, without its key `out`."""
        about = {"method": self.method.name, "classes": self.classes, "weights": self.weights}
        return about | {"up": self.method.up, "failures": [f.as_json() for f in self.failures]}

    def in_units(self, units: Unit | None) -> Self:
        """Return this model set to read files without a unit as `units`. None changes nothing."""
        return replace(self, method=self.method.in_units(units)) if units else self

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each block of features, if the method joins several."""
        joined = (state for state in self.state.transforms if isinstance(state, BlocksState))
        weights = {} if self.regressor else next((state.weights for state in joined), {})
        return {name: weight or 0.0 for name, weight in weights.items()}

    @property
    def pipeline(self) -> Pipeline:
        """The method's pipeline, whose fitted parts are in `state`."""
        return self.method.pipeline(supervised=bool(self.classes))

    def embed(self, inputs: Inputs) -> Embedding:
        """Return the vectors and fingerprints by which the shapes with these `inputs` are
        ranked.
        """
        return self.pipeline.embed(self.state, inputs)

    def probabilities(self, inputs: Inputs) -> Probabilities:
        """Return the calibrated class probabilities of the shapes with these `inputs`."""
        if self.segments:
            raise UsageError("this model gives the parts of a shape, and no class")
        return with_temperature(
            self.pipeline.probabilities(self.state, inputs), self.inverse_temperature
        )

    def estimates(self, inputs: Inputs) -> tuple[PerShape, PerShape, PerShape]:
        """Return the estimates for these `inputs`, and the lower and upper ends of their
        intervals.
        """
        blocks = regression_blocks(self.pipeline, self.state, inputs)
        return cast(Regressor, self.regressor).estimate(blocks)

    def segment(self, found: Descriptors[Inputs]) -> Segmentations:
        """Return the part of each face of the shapes that were `found`."""
        head, meshes = cast(MeshNetwork, self.pipeline.head), found.descriptors.values
        indices, unfamiliar, sources = list[np.ndarray](), np.zeros(0, bool), ()
        if found.paths:
            unfamiliar, sources = self._novelty(found.descriptors) > 0, meshes.shapes
            for shape in seen_shapes(meshes):
                logits = head.vertex_logits(self.state.head, shape.mesh)
                indices.append(shape.likeliest_parts(logits))
        answers = self.classes, tuple(indices), tuple(unfamiliar.tolist())
        return Segmentations(found.paths, *answers, found.notes, found.failures, sources=sources)

    def inputs_of(
        self, collection: Collection, jobs: Jobs, *, fingerprints: bool = False
    ) -> Descriptors[Inputs]:
        """Describe a `collection` and return the pipeline's inputs, with `fingerprints` if
        asked.
        """
        method, collection = bind_features(self.method, collection)
        check_versions(self.versions, method)
        return extract_inputs(
            method, collection, jobs, supervised=bool(self.classes), fingerprints=fingerprints
        )

    def has_seen(self, digest: str) -> bool:
        """Return whether the model was fitted on the shape with that `digest`."""
        return digest[:SEEN_DIGITS] in self.seen

    def drift(self, digests: Sequence[str]) -> float:
        """Return the number of shapes added or removed since the fit, as a share of the training
        set.

        `digests` are those of the shapes now.
        """
        now = {digest[:SEEN_DIGITS] for digest in digests}
        return len(self.seen ^ now) / max(len(self.seen), 1)

    def stored(self) -> storage.StoredModel:
        """Return the model as plain data, which is what `save` writes."""
        table = feature_table(self.method)
        features = table and {name: getattr(table, name) for name in ("rows", "digests", "names")}
        parts = ("state", "inverse_temperature", "novelty", "fingerprints", "regressor", "curves")
        parts += ("segments",) * self.segments  # type: ignore[assignment]
        examples = self.method.upright_examples
        upright = {"upright_examples": examples.stored()} if examples else {}
        return storage.StoredModel(
            self.method.name,
            not is_built_in(self.method),
            self.method.settings,
            self.versions,
            self.classes,
            self.seen,
            {name: getattr(self, name) for name in parts} | {"features": features} | upright,
        )

    def _estimate(self, found: Descriptors[Inputs]) -> Estimates:
        """Return a regression model's estimates, intervals and novelty for the shapes `found`."""
        values = low = high = novelty = np.zeros(0)
        if found.paths:
            values, low, high = self.estimates(found.descriptors)
            novelty = self._novelty(found.descriptors)
        flags = tuple((novelty > 0).tolist())
        return Estimates(
            found.paths, values, low, high, flags, novelty, found.notes, found.failures
        )

    def _novelty(self, inputs: Inputs) -> PerShape:
        """Return how unlike the training shapes each input is. Above 0 a shape is unfamiliar."""
        if self.novelty and self.regressor:
            return novelty_margins(self.novelty, novelty_rows(self.pipeline, self.state, inputs))
        if self.novelty:
            return novelty_margins(self.novelty, self.pipeline.novelty_features(self.state, inputs))
        if self.pipeline.classifier.judges_novelty:
            return self.pipeline.novelty(self.state, inputs)
        return np.zeros(len(inputs))


def check_versions(versions: Mapping[str, int | str], method: Method) -> None:
    """Refuse a `method` whose descriptors or code are not of the `versions` that were fitted."""
    for name, version in method.versions.items():
        if versions.get(name) == version:
            continue
        if name in ("function", "composition"):
            raise StorageError(
                f"the model was fitted with other code than this {method.name}, or under another "
                "version of Python: pass the method as it was, or fit it again"
            )
        if name == "features":
            raise StorageError(f"the model was fitted on {versions.get(name)}, not on {version}")
        raise StorageError(
            f"the model was fitted on version {versions.get(name)} of {name}, "
            f"but this geojax computes version {version}: fit it again"
        )
