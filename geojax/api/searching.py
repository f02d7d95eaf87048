"""The verbs for finding things: `index`, `duplicates` and `cluster`."""

from dataclasses import replace
from pathlib import Path

from geojax.copies.duplicates import find_duplicates
from geojax.copies.results import Duplicates
from geojax.datasets.collection import Data, Labels, open_collection
from geojax.errors import check_count, refuse_with_model
from geojax.extraction.workers import Jobs
from geojax.files import PathLike, real_path
from geojax.mesh.loading import Loading, is_path
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, make_method
from geojax.methods.contract import Method
from geojax.models.adapting import adapt
from geojax.models.fitting import fit_model
from geojax.models.inputs import extract_inputs
from geojax.models.loading import as_model
from geojax.models.model import Model
from geojax.search.changes import Prune
from geojax.search.clusters import Clustering, find_clusters
from geojax.search.index import Index
from geojax.search.reopening import open_for_update, remembered_collection
from geojax.search.storage import is_index, updating, write_index
from geojax.search.updating import has_changed, updated
from geojax.settings import SettingValues, unused_notes
from geojax.training.run import Run


def index(
    data: Data,
    method: MethodLike = None,
    *,
    out: PathLike,
    model: Model | PathLike | None = None,
    labels: Labels = None,
    settings: SettingValues = None,
    units: Unit | None = None,
    overwrite: bool = False,
    prune: Prune = False,
    seed: int | None = None,
    jobs: Jobs = None,
) -> Index:
    """Make a collection searchable, or bring its index up to date.

    An update keeps the index's own method, settings, units, seed and label file. It keeps the
    shapes that are out of reach, and stops if half of the shapes are gone.

    Args:
        data: A folder, or a list of shapes. It needs no labels.
        method: Any that `make_method` takes. By default it is `fused`. An update needs it again
            only if it is your own.
        out: The index's folder.
        model: A model or its folder, to use in place of fitting one.
        labels: A label file that selects the shapes.
        settings: Changes to the method's settings, by name.
        units: The unit of the shapes that declare none. By default it is millimetres.
        overwrite: Start afresh, whatever `out` holds.
        prune: Drop all that is gone or out of reach. A function in its place is asked, with a
            question, before half of the shapes are dropped.
        seed: Decides the fit; 0 at first.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The index.

    Example:
        >>> import geojax
        >>> geojax.index(geojax.write_creatures("shapes", poses=4), "wks", out="index")
        <wks index of 24 shapes>
    """
    asked: Method | Model | None = None
    if model is not None:
        refuse_with_model(settings=settings or None)
        asked = as_model(model, method, units)
    elif method is not None:
        asked = make_method(method, settings).in_units(units)
    folder, source, old = Path(out), Path(data) if is_path(data) else None, None
    collection = open_collection(data, labels)
    with updating(folder, overwrite):
        if is_index(folder) and not overwrite:
            old, asked = open_for_update(folder, asked, settings, units, seed)
            seed = old.seed
            if old.labels and source and labels is None:
                labels, collection = old.labels, remembered_collection(source, old.labels)
        recipe = asked or make_method(None, settings).in_units(units)
        new = updated(old, collection, source, recipe, Run(seed or 0).seed, prune, jobs)
        notes = unused_notes(new.model.method, settings, "without labels") if settings else ()
        label_file = real_path(labels) if is_path(labels) else None
        new = replace(new, labels=label_file, notes=notes + new.notes)
        if old is None or has_changed(old, new):
            write_index(new, folder)
    return new


def duplicates(
    data: Data,
    *,
    labels: Labels = None,
    mirrored: bool = False,
    size_within: float | None = None,
    tolerance: float = 1.0,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> Duplicates:
    """Find the files that have the same surface, size and hand, and those that are only related.

    Args:
        data: A folder, or a list of shapes.
        labels: A label file that selects the shapes.
        mirrored: Let mirror images into groups.
        size_within: Let sizes into groups that differ by up to this factor.
        tolerance: Multiplies the distances that are allowed, by up to 10.
        units: The unit of the shapes that declare none. By default it is millimetres.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The `groups` of interchangeable files, and the `related` pairs.

    Example:
        >>> import geojax, trimesh
        >>> box, ball = trimesh.creation.box((1, 2, 3)), trimesh.creation.icosphere()
        >>> (group,) = geojax.duplicates([box, ball, box.subdivide()]).groups
        >>> [copy.path for copy in group]
        ['shape 0', 'shape 2']
    """
    collection = open_collection(data, labels)
    return find_duplicates(collection, Loading(units), mirrored, size_within, tolerance, jobs)


def cluster(
    data: Data,
    method: MethodLike = None,
    *,
    k: int | None = None,
    model: Model | PathLike | None = None,
    labels: Labels = None,
    settings: SettingValues = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Clustering:
    """Sort shapes into clusters, by k-means on a method's vectors.

    Args:
        data: A folder, or a list of shapes. It needs no labels.
        method: Any that `make_method` takes. By default it is `fused`.
        k: The number of clusters. By default it is the one with the best silhouette.
        model: A model or its folder, to use in place of fitting one.
        labels: Labels to score the clusters by. Nothing is fitted on them.
        settings: Changes to the method's settings, by name.
        units: The unit of the shapes that declare none. By default it is millimetres.
        seed: Decides the fit and the clusters.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The clusters, from the largest down.

    Example:
        >>> import geojax
        >>> len(geojax.cluster(geojax.write_creatures("shapes", poses=4), "wks", k=6).clusters)
        6
    """
    check_count("k", k)
    collection, run = open_collection(data, labels), Run(seed)
    if model is None:
        chosen, collection = bind_features(
            make_method(method, settings).in_units(units), collection
        )
        collection = collection.with_notes(*unused_notes(chosen, settings, "without labels"))
        chosen, collection = adapt(chosen, collection, jobs)
        found = extract_inputs(chosen, collection, jobs, supervised=False)
        model = fit_model(chosen, found, None, run)
    else:
        refuse_with_model(settings=settings or None)
        model = as_model(model, method, units)
        found = model.inputs_of(collection, jobs)
        found.require_some()
    if model.classes and any(map(model.has_seen, found.digests)):
        found = found.with_notes("no ARI or NMI: the model has learned the labels of these shapes")
        collection = collection.unlabelled()
    vectors = found.with_descriptors(model.embed(found.descriptors).vectors)
    return find_clusters(collection, vectors, k, run.stage("clusters").seed)
