"""The first step of indexing: decide which files to describe, and what of the old index to keep."""

from dataclasses import dataclass, replace
from pathlib import Path

from geojax._base.errors import DataError
from geojax._base.files import real_path
from geojax._base.processes.workers import Jobs
from geojax.data.exclusions import Exclusions
from geojax.data.records import Collection
from geojax.descriptors.contract import Descriptor
from geojax.descriptors.dimensions import Dimensions
from geojax.descriptors.part_list import PartList
from geojax.methods.building import bind_features
from geojax.methods.contract import Method
from geojax.methods.models.adapting import adapt, undecided_settings
from geojax.methods.models.inputs import feature_table
from geojax.methods.models.model import Model, check_versions
from geojax.retrieval.changes import IndexChanges, Prune, find_changes, hash_files
from geojax.retrieval.failures import known_failures
from geojax.retrieval.index import Index
from geojax.retrieval.locations import absolute_paths
from geojax.retrieval.query_features import query_descriptors
from geojax.retrieval.scope import Scope


@dataclass(frozen=True)
class IndexPlan:
    """What one run of `geojax.index` has to do. A file is known by its index in the collection.

    Attributes:
        old: The index as it was, or None for a new one.
        collection: The files as they are now.
        paths: Their absolute paths, or None for shapes in memory.
        scope: What the index takes of them.
        method: The method that describes them.
        model: The fitted model that can still be used, or None if one must be fitted.
        is_model_given: Whether the user gave that model, so that it is never fitted again.
        versions: The version of each descriptor for words and scans.
        adaptive: The names of the settings that each fit decides for the collection.
        changes: What became of the old index's files.
        skipped: The failure key of each file that has failed before and has not changed since.
    """

    old: Index | None
    collection: Collection
    paths: list[Path] | None
    scope: Scope
    method: Method
    model: Model | None
    is_model_given: bool
    versions: dict[str, int | str]
    adaptive: tuple[str, ...]
    changes: IndexChanges
    skipped: dict[int, str]

    @property
    def to_describe(self) -> list[int]:
        """The files that are new or changed, without those that are known to fail."""
        known = self.changes.unchanged.keys() | self.skipped.keys()
        return [file for file in range(len(self.collection.members)) if file not in known]


def plan_index(
    old: Index | None,
    collection: Collection,
    folder: Path | None,
    scope: Scope,
    recipe: Method | Model,
    prune: Prune,
    jobs: Jobs,
) -> IndexPlan:
    """Compare a collection with its old index, and decide what can be reused.

    Args:
        old: The index as it was, or None.
        collection: The shapes now.
        folder: The folder that the collection was listed from, if any.
        scope: What the index takes of the collection.
        recipe: A method to fit, or a model to use as it is.
        prune: As for `geojax.index`.
        jobs: The number of worker processes, or the address of a Dask scheduler.
    """
    is_model_given = isinstance(recipe, Model)
    model = recipe if isinstance(recipe, Model) else old.model if old else None
    asked = recipe.method if isinstance(recipe, Model) else recipe
    method, collection = bind_features(asked, collection)
    adaptive = old.adaptive if old else undecided_settings(method) if model is None else ()
    if model is None:
        further: list[Descriptor] = [Dimensions(), *[PartList()] * scope.parts]
        method, collection = adapt(method, collection, jobs, further=further)
    paths = absolute_paths(collection, folder)
    versions = {d.name: d.version for d in query_descriptors(method, scope)}

    changes = IndexChanges({}, {}, [], {})
    if old:
        collection = hash_files(collection)
        root = real_path(folder) if folder else old.gallery.root or Path()
        is_excluded = Exclusions(root, scope.exclude).excludes
        changes = find_changes(old, collection, paths, is_excluded, drop_unreachable=prune is True)
        if changes.unreachable and old.versions != versions:
            raise DataError(
                f"{len(changes.unreachable):,} shapes are out of reach, and cannot be described "
                "anew: bring them back, or pass --prune"
            )

    # The stored rows are of no use if they lack parts or arrays, or if what made them has changed.
    has_new_features = method is not asked and feature_table(method) is not None
    is_outdated = has_new_features or bool(
        old and (old.scope.parts, old.versions) != (scope.parts, versions)
    )
    if model:
        model = replace(model, method=method)  # the pretrained weights may have moved
        if is_model_given or changes.unreachable:  # it cannot be fitted again, so it must still fit
            check_versions(model.versions, method)
        elif has_new_features or not method.versions.items() <= model.versions.items():
            model, is_outdated = None, True
    # An earlier version stored no dimensions. They are added once all shapes are within reach.
    lacks_dimensions = bool(old and "dimensions" not in old.gallery.additions)
    if is_outdated or (lacks_dimensions and not changes.unreachable):
        changes = changes._replace(unchanged={})

    failures = known_failures(collection, old.failed if old else {})
    skipped = {file: key for file, key in failures.items() if file not in changes.unchanged}
    return IndexPlan(
        old,
        collection,
        paths,
        scope,
        method,
        model,
        is_model_given,
        versions,
        adaptive,
        changes,
        skipped,
    )
