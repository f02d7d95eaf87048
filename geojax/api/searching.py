"""The verbs that find similar shapes: `duplicates`, `diff` and `cluster`."""

from geojax._base.errors import check_count, refuse_with_model
from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, unused_notes
from geojax.copies.difference import Difference, find_difference
from geojax.copies.duplicates import find_duplicates
from geojax.copies.results import Duplicates
from geojax.data.collection import Data, Labels, open_collection
from geojax.data.exclusions import Patterns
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
    name_column: str | None = None,
    label_column: str | None = None,
    exclude: Patterns = None,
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
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        exclude: Patterns of the files and folders to leave out, as in `.gitignore`.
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
    collection = open_collection(
        data, labels, name_column=name_column, label_column=label_column, exclude=exclude
    )
    return find_duplicates(collection, Loading(units), mirrored, size_within, tolerance, jobs)


def diff(
    first: Shape, second: Shape, *, ignore_below: float | None = None, units: Unit | None = None
) -> Difference:
    """Lay one shape on another so that what is unchanged coincides, and measure the rest.

    Args:
        first: A shape, such as the earlier revision.
        second: The shape to lay on it.
        ignore_below: Deviations under this many millimetres make no region. By default it is what
            rounding, tessellation and noise explain.
        units: The unit of the shapes that declare none. By default it is millimetres.

    Returns:
        The relation, the transform, the deviations, the changes in volume and area, and the
        regions. `write_report` paints them.

    Raises:
        ShapeError: One of the two cannot be read.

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
    name_column: str | None = None,
    label_column: str | None = None,
    exclude: Patterns = None,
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
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        exclude: Patterns of the files and folders to leave out, as in `.gitignore`.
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
    collection = open_collection(
        data, labels, name_column=name_column, label_column=label_column, exclude=exclude
    )
    run = Run(seed)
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
