"""The functions that find similar shapes: `duplicates`, `diff` and `cluster`."""

from dataclasses import replace
from typing import Unpack

from geojax._base.errors import check_count, refuse_with_model
from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, unused_notes
from geojax.copies.difference import Difference, find_difference
from geojax.copies.duplicates import find_duplicates
from geojax.copies.results import Duplicates
from geojax.data.collection import (
    CollectionOptions,
    CollectionReader,
    Data,
    Labels,
)
from geojax.mesh.loading import Loading, Shape
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, make_method
from geojax.methods.models.adapting import adapt
from geojax.methods.models.fitting import fit_model
from geojax.methods.models.inputs import extract_inputs
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model
from geojax.retrieval.clusters import Clustering, find_clusters
from geojax.training.run import Run


def duplicates(
    data: Data,
    *,
    labels: Labels = None,
    mirrored: bool = False,
    size_within: float | None = None,
    tolerance: float = 1.0,
    units: Unit | None = None,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Duplicates:
    """Find the files that hold the same shape, and the pairs of files that are only related.

    Duplicates have the same surface, size and handedness, however they were exported, moved or
    meshed. Related files are mirror images, scaled copies, close variants, or a part and an
    assembly that contains it.

    Args:
        data: A folder or a list of shapes. It needs no labels.
        labels: A label file. Only the shapes that it lists are compared.
        mirrored: Count mirror images as duplicates.
        size_within: Count scaled copies as duplicates if their sizes differ by at most this factor,
            such as 1.01.
        tolerance: A factor, at most 10, by which the allowed distance between two surfaces is
            multiplied.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column`, `label_column` and `exclude`, which say how the collection is
            read. See `open_collection`.

    Returns:
        The `groups` of interchangeable files, and the `related` pairs.

    Example:
        >>> import geojax, trimesh
        >>> box, ball = trimesh.creation.box((1, 2, 3)), trimesh.creation.icosphere()
        >>> (group,) = geojax.duplicates([box, ball, box.subdivide()]).groups
        >>> [copy.path for copy in group]
        ['shape 0', 'shape 2']
    """
    collection = CollectionReader.of("duplicates", labels, options, without=["subject"]).open(data)
    return find_duplicates(collection, Loading(units), mirrored, size_within, tolerance, jobs)


def diff(
    first: Shape, second: Shape, *, ignore_below: float | None = None, units: Unit | None = None
) -> Difference:
    """Align two shapes so that their unchanged areas coincide, and measure what differs.

    Args:
        first: A shape, such as the earlier revision of a part.
        second: The shape that is aligned to the first and compared with it.
        ignore_below: Ignore deviations of less than this many millimetres. By default, deviations
            are ignored if rounding, tessellation or scanning noise explains them.
        units: The unit of length of the shapes that declare none. The default is millimetres.

    Returns:
        How the shapes are related, the transform that aligns them, their deviations, the changes in
        volume and area, and the changed regions. `write_report` draws the regions.

    Raises:
        ShapeError: One of the two shapes cannot be read.

    Example:
        >>> import geojax, trimesh
        >>> short, long = (trimesh.creation.box((10, 20, length)) for length in (30, 32))
        >>> found = geojax.diff(short, long)
        >>> found.relation, round(found.volume_change), found.regions[0].change
        ('variant', 400, 'added')
    """
    return find_difference((first, second), Loading(units), ignore_below)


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
    **options: Unpack[CollectionOptions],
) -> Clustering:
    """Sort shapes into clusters, by k-means on a method's descriptors.

    Args:
        data: A folder or a list of shapes. It needs no labels.
        method: The method's name, such as `"deepgm"`, or anything else that `make_method` takes.
            The default is `fused`.
        k: The number of clusters. By default, the number with the best silhouette score is chosen.
        model: A model, or its folder, whose descriptors are used in place of fitting a method.
        labels: Labels that the clusters are scored against. Nothing is fitted on them.
        settings: Changes to the method's settings, by name, such as `{"moments": 10}`.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        seed: The random seed of the fit and of k-means.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column`, `label_column` and `exclude`, which say how the collection is
            read. See `open_collection`.

    Returns:
        The clusters, with the largest first.

    Example:
        >>> import geojax
        >>> len(geojax.cluster(geojax.write_creatures("shapes", poses=4), "wks", k=6).clusters)
        6
    """
    check_count("k", k)
    collection = CollectionReader.of("cluster", labels, options, without=["subject"]).open(data)
    run = Run(seed)
    if model is None:
        chosen = make_method(method, settings).in_units(units)
        chosen, collection = bind_features(chosen, collection)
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
    clustering = find_clusters(collection, vectors, k, run.stage("clusters").seed)
    return replace(clustering, up=model.method.up)
