"""The verbs that turn shapes into numbers: `describe` and `point_signatures`."""

import numpy as np

from geojax._base.errors import UsageError, refuse_with_model
from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, unused_notes
from geojax.data.collection import Shapes, gather
from geojax.data.extraction.per_vertex import (
    VertexRows,
    extract_per_vertex,
    signatures_in_file_order,
)
from geojax.descriptors.moments import GeodesicMoments
from geojax.descriptors.per_vertex import SignatureName, check_signature_name
from geojax.descriptors.signatures import Signatures
from geojax.descriptors.spectra import SampledSpectrum
from geojax.evaluation.protocol import repeat_run
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.learning.neighbours.ranker import Embedding
from geojax.mesh.loading import Loading, Shape, naming_shape, read_shape
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, make_method
from geojax.methods.composed import Composed
from geojax.methods.models.adapting import adapt
from geojax.methods.models.fitting import fit_model
from geojax.methods.models.inputs import extract_for, extract_inputs, feature_table
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model
from geojax.methods.models.results import DescriptorRows
from geojax.training.run import Run

_RAW = (
    "these rows are raw, and unfit to be compared or classified as they are: "
    "--scored (scored=True) gives those that `evaluate` ranks by"
)
_FITTED_HERE = (
    "{} learned from these shapes, so the rows compare only with each other: "
    "for rows that compare between runs, train a model and pass it with --model"
)


def describe(
    shapes: Shapes,
    method: MethodLike = None,
    *,
    scored: bool = False,
    per_vertex: bool = False,
    model: Model | PathLike | None = None,
    settings: SettingValues = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> DescriptorRows | VertexRows:
    """Give a row of numbers for each shape.

    By default a row is *raw*: the descriptor as it is defined, such as the 400 geodesic moments.
    Those span many orders of magnitude, so to rank or to classify shapes, take the *scored* rows.

    Args:
        shapes: One shape, or a list of shapes and folders.
        method: Any that `make_method` takes. By default it is `fused`.
        scored: Fit the method on these shapes without labels, and give the rows that `evaluate`
            ranks them by.
        per_vertex: Give `point_signatures` of each shape. The method is then `hks` by default.
        model: A model or its folder. The rows are the scored ones of that model.
        settings: Changes to the method's settings, by name.
        units: The unit of the shapes that declare none. By default it is millimetres.
        seed: Decides the fit, and the vocabulary of a method on local features.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The rows, whose `kind` says which they are. With `per_vertex`, an array for each shape.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.describe(shapes, "gm")
        <24 × 400 raw descriptors of gm>
        >>> geojax.describe(shapes, "gm", scored=True)
        <24 × 64 scored descriptors of gm>
    """
    if per_vertex:
        if scored or model is not None:
            raise UsageError(
                "signatures at the vertices are not fitted: give no --scored or --model"
            )
        return _per_vertex(shapes, "hks" if method is None else method, settings, units, jobs)
    if model is not None:
        refuse_with_model(settings=settings or None)
        return as_model(model, method, units).describe(shapes, jobs=jobs)
    chosen, collection = bind_features(
        make_method(method, settings).in_units(units), gather(shapes)
    )
    collection = collection.with_notes(
        *unused_notes(chosen, settings, "without labels" if scored else "without a model")
    )
    if scored:
        chosen, collection = adapt(chosen, collection, jobs)
        found = extract_inputs(chosen, collection, jobs, supervised=False)
        found.require_some()
        fitted = fit_model(chosen, found, None, repeat_run(Run(seed), 0))
        found = found.with_notes(_FITTED_HERE.format("the scaling was"))
        return DescriptorRows.of(
            found, fitted.embed(found.descriptors), chosen.name, fitted.pipeline.ranking
        )

    cached = extract_for(chosen, collection, jobs)
    if table := feature_table(chosen):
        rows = table.look_up(cached)
    else:
        raw = chosen.raw_rows(cached.descriptors, Run(seed)) if cached.paths else np.empty((0, 0))
        rows = cached.with_descriptors(raw)
    is_ranked_as_it_is = isinstance(chosen, Composed) and not chosen.transforms
    notes = [_RAW] if rows.paths and not is_ranked_as_it_is else []
    if rows.paths and not table and chosen.pipeline(supervised=False).readout.function is None:
        notes.append(_FITTED_HERE.format("the vocabulary was"))
    return DescriptorRows.of(
        rows.with_notes(*notes), Embedding(rows.descriptors), chosen.name, None
    )


def point_signatures(
    shape: Shape,
    name: SignatureName = "hks",
    spectrum: Spectrum | None = None,
    *,
    units: Unit | None = None,
) -> Signatures:
    """Give a signature at each vertex of a shape, in the order in which its file has them.

    The shape is repaired first, and its vertices are then traced back. An STL file has three
    vertices for each triangle, and a scene has its parts one after another.

    Args:
        shape: A path, a trimesh object, `(vertices, faces)`, an array of points, or a `Mesh`.
        name: `hks`, `sihks`, `wks`, `sgws`, `gps`, or `gm` for the geodesic moments.
        spectrum: For a `Mesh`, its `laplace_spectrum`, so that several signatures share one.
        units: The unit of the shape, if it declares none.

    Returns:
        A row for each vertex, taken at unit area. It is NaN for a vertex that is not on the
        surface: one that no face uses, or one of a speck or of debris.

    Example:
        >>> import geojax, trimesh
        >>> geojax.point_signatures(trimesh.creation.box(), "wks").shape
        (8, 16)
    """
    check_signature_name(name)
    settings = GeodesicMoments() if name == "gm" else SampledSpectrum()
    with naming_shape(shape):
        return signatures_in_file_order(
            read_shape(shape), name, settings, Loading(units), spectrum
        ).values


def _per_vertex(
    shapes: Shapes, name: str, settings: SettingValues, units: Unit | None, jobs: Jobs
) -> VertexRows:
    check_signature_name(name)
    method = make_method(name, settings).in_units(units)
    descriptor = vars(method)["descriptor"]
    idle = [
        f"the setting {setting} has no effect at the vertices"
        for setting, value in method.settings.items()
        if value != make_method(name).settings[setting]
        if setting == "descriptor.points" or not setting.startswith(("descriptor.", "loading."))
    ]
    return extract_per_vertex(
        gather(shapes).with_notes(*idle), name, descriptor, method.loading, jobs
    )
