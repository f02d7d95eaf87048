"""A fitted method, and what can be asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from geojax.data.collection import gather
from geojax.data.extraction import Descriptions, extract
from geojax.data.records import Failure
from geojax.descriptors.contract import Rows
from geojax.errors import DataError, StorageError, UsageError
from geojax.files import PathLike
from geojax.mesh.loading import Shape
from geojax.methods.contract import Fitted, Method
from geojax.neighbours.ranking import Ranking, name_rankings, rank
from geojax.training.run import Run


@dataclass(frozen=True, eq=False)
class Predictions:
    """`probabilities` has a row for each path and a column for each class."""

    paths: tuple[str, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    probabilities: Float[np.ndarray, "paths classes"]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """All that was fitted. `classes` is empty if no labels were used.

    `notes` and `failures` tell of the run that made it, and are not stored.
    """

    method: Method
    fitted: Fitted
    classes: tuple[str, ...]
    descriptor_version: int
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.method.name} model with {len(self.classes) or 'no'} classes>"

    def describe(self, shapes: Shape | Sequence[Shape], *, jobs: int | None = None) -> Descriptions:
        """The learned descriptor of each shape."""
        found = self._extract(shapes, jobs)
        if not found.paths:
            return found
        return replace(found, descriptors=self.method.embed(self.fitted, found.descriptors))

    def predict(self, shapes: Shape | Sequence[Shape], *, jobs: int | None = None) -> Predictions:
        """The most probable class of each shape."""
        if not self.classes:
            raise UsageError("this model was fitted without labels, so it cannot name a class")
        found = self._extract(shapes, jobs)
        chances = np.empty((0, len(self.classes)))
        if found.paths:
            chances = self.method.probabilities(self.fitted, found.descriptors)
        labels = tuple(self.classes[best] for best in chances.argmax(axis=1))
        return Predictions(found.paths, labels, self.classes, chances, found.notes, found.failures)

    def search(
        self,
        queries: Shape | Sequence[Shape],
        gallery: Shape | Sequence[Shape],
        k: int = 10,
        *,
        jobs: int | None = None,
    ) -> tuple[Ranking, ...]:
        """The `k` shapes of the gallery that are nearest to each query that can be described."""
        if k < 1:
            raise UsageError(f"k must be 1 or more, not {k}")
        asked, known = self.describe(queries, jobs=jobs), self.describe(gallery, jobs=jobs)
        asked.require_some()
        known.require_some()
        blocks = rank(asked.descriptors, known.descriptors, self.method.metric)
        return name_rankings((block.top(k) for block in blocks), asked.paths, known.paths)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Store the model in a folder, for `geojax.load_model`."""
        from geojax.methods.storage import save_model

        save_model(self, folder, overwrite=overwrite)

    def _extract(self, shapes: Shape | Sequence[Shape], jobs: int | None) -> Descriptions:
        descriptor = self.method.descriptor
        if self.descriptor_version != descriptor.version:
            raise StorageError(
                f"the model was fitted on version {self.descriptor_version} of {descriptor.name}, "
                f"but this geojax computes version {descriptor.version}: train it again"
            )
        return extract(gather(shapes), descriptor, jobs)


def fit_model(method: Method, descriptors: Rows, labels: Sequence[str] | None, run: Run) -> Model:
    if len(descriptors) < 2:
        raise DataError(f"fitting needs two shapes or more, and there are {len(descriptors)}")
    classes = tuple(sorted(set(labels or ())))
    if labels is not None and len(classes) < 2:
        raise DataError(f"a classifier needs two classes, and only {classes[0]!r} is left")
    number = {label: index for index, label in enumerate(classes)}
    targets = None if labels is None else np.array([number[label] for label in labels], np.int32)
    return Model(method, method.fit(descriptors, targets, run), classes, method.descriptor.version)
