"""A fitted method, and what can be asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from geojax.datasets.collection import Shapes, gather
from geojax.datasets.records import Collection, Failure
from geojax.descriptors.contract import Rows
from geojax.errors import DataError, StorageError, UsageError, check_count
from geojax.extraction.extract import Descriptions, extract
from geojax.extraction.workers import Jobs
from geojax.files import PathLike
from geojax.mesh.units import Unit
from geojax.methods.contract import Fitted, Inputs, Method
from geojax.methods.matches import Matches
from geojax.methods.safeguards import calibrated, fit_safeguards, unfamiliar
from geojax.neighbours.ranker import Ranker, RankingSettings
from geojax.neighbours.ranking import Embedded, Ranking, nearest_first
from geojax.training.run import Run

_MARK = 16  # hexadecimal digits of a digest


@dataclass(frozen=True, eq=False)
class Predictions:
    """`probabilities` has a row for each path and a column for each class.

    A shape is `unfamiliar` if it is unlike all that the model was trained on.
    """

    paths: tuple[str, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    probabilities: Float[np.ndarray, "paths classes"]
    unfamiliar: tuple[bool, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """All that was fitted. `classes` is empty if no labels were used.

    `seen` marks the content of the shapes that it was fitted on, so that they are not scored
    unawares. `notes` and `failures` tell of the run that made it, and are not stored.
    """

    method: Method
    fitted: Fitted
    classes: tuple[str, ...]
    versions: Mapping[str, int | str]
    seen: frozenset[str]
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.method.name} model with {len(self.classes) or 'no'} classes>"

    @property
    def weights(self) -> dict[str, float]:
        """The share of each part, where the method joins several."""
        return {name: float(share) for name, share in self.fitted.get("shares", {}).items()}

    @property
    def rules(self) -> RankingSettings:
        return self.method.rules(self.fitted)

    def describe(self, shapes: Shapes, *, jobs: Jobs = None) -> Descriptions[Rows]:
        """The learned descriptor of each shape. Where each view has a vector, they follow on."""
        found = self.embed(shapes, jobs)
        return found.holding(as_rows(found.descriptors))

    def predict(self, shapes: Shapes, *, jobs: Jobs = None) -> Predictions:
        """The most probable class of each shape."""
        if not self.classes:
            raise UsageError("this model was fitted without labels, so it cannot name a class")
        found = self.inputs_of(gather(shapes), jobs)
        chances = np.empty((0, len(self.classes)))
        odd: tuple[bool, ...] = ()
        if found.paths:
            chances = calibrated(self.method, self.fitted, found.descriptors)
            odd = unfamiliar(self.method, self.fitted, found.descriptors)
        labels = tuple(self.classes[best] for best in chances.argmax(axis=1))
        return Predictions(
            found.paths, labels, self.classes, chances, odd, found.notes, found.failures
        )

    def search(
        self,
        queries: Shapes,
        gallery: Shapes,
        k: int = 10,
        *,
        jobs: Jobs = None,
    ) -> Matches:
        """The `k` shapes of the gallery that are nearest to each query that can be described."""
        check_count("k", k)
        asked, known = self.embed(queries, jobs), self.embed(gallery, jobs)
        asked.require_some()
        known.require_some()
        rows = Ranker.of(known.descriptors, self.rules).rows(asked.descriptors)
        rankings = tuple(
            Ranking.of(query, known.paths, row, nearest_first(row)[:k])
            for query, row in zip(asked.paths, rows, strict=True)
        )
        notes = known.notes + tuple(f"queries: {note}" for note in asked.notes)
        return Matches(rankings, notes, asked.failures + known.failures)

    def in_units(self, units: Unit | None) -> Self:
        """This model for files that declare no unit and are in `units`. None keeps its own."""
        return replace(self, method=self.method.in_units(units)) if units else self

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Store the model in a folder, for `geojax.load_model`."""
        from geojax.methods.storage import save_model

        save_model(self, folder, overwrite=overwrite)

    def has_seen(self, digest: str) -> bool:
        return digest[:_MARK] in self.seen

    def drift(self, digests: Sequence[str]) -> float:
        """The shapes added and removed since the fit, as a share of those that it had."""
        return len(self.seen ^ {digest[:_MARK] for digest in digests}) / max(len(self.seen), 1)

    def check_versions(self) -> None:
        for name, version in self.method.versions.items():
            if self.versions.get(name) != version:
                raise StorageError(
                    f"the model was fitted on version {self.versions.get(name)} of {name}, "
                    f"but this geojax computes version {version}: fit it again"
                )

    def inputs_of(self, collection: Collection, jobs: Jobs) -> Descriptions[Inputs]:
        self.check_versions()
        return method_inputs(self.method, collection, jobs)

    def embed(self, shapes: Shapes, jobs: Jobs) -> Descriptions[Embedded]:
        found = self.inputs_of(gather(shapes), jobs)
        if not found.paths:
            return found.holding(np.empty((0, 0)))
        return found.holding(self.method.embed(self.fitted, found.descriptors))


def method_inputs(method: Method, collection: Collection, jobs: Jobs) -> Descriptions[Inputs]:
    found = extract(collection, method.measurements, method.loading, jobs)
    found = found.noting(*method.loading.size_notes(found.paths) if method.keeps_size else ())
    return found.holding(method.prepare(found.descriptors) if found.paths else np.empty((0, 0)))


def as_rows(embedded: Embedded) -> Rows:
    return embedded if embedded.ndim == 2 else embedded.reshape(len(embedded), -1)


def fit_model(
    method: Method,
    found: Descriptions[Inputs],
    labels: Sequence[str] | None,
    run: Run,
    *,
    fingerprints: Rows | None = None,
    for_scoring: bool = False,
) -> Model:
    """A model `for_scoring` lacks what changes no score: the safeguards and the curves.

    It keeps the shapes' `fingerprints`, by which it knows them in any other file.
    """
    if len(found.paths) < 2:
        raise DataError(f"fitting needs two shapes or more, and there are {len(found.paths)}")
    classes = tuple(sorted(set(labels or ())))
    if labels is not None and len(classes) < 2:
        raise DataError(f"a classifier needs two classes, and only {classes[0]!r} is left")
    number = {label: index for index, label in enumerate(classes)}
    targets = None if labels is None else np.array([number[label] for label in labels], np.int32)
    curves: Fitted = {}
    fitted = method.fit(found.descriptors, targets, replace(run, on_losses=curves.__setitem__))
    if curves and not for_scoring:
        fitted |= {"curves": curves}
    if targets is not None and not for_scoring:
        fitted |= fit_safeguards(method, fitted, found.descriptors, targets, run)
    if fingerprints is not None:
        fitted |= {"fingerprints": fingerprints}
    seen = frozenset(digest[:_MARK] for digest in found.digests)
    return Model(method, fitted, classes, method.versions, seen)
