"""The functions that turn shapes into numbers: `describe` and `point_signatures`."""

from dataclasses import replace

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
from geojax.data.extraction.readout import read_rows
from geojax.descriptors.moments import GeodesicMoments
from geojax.descriptors.per_vertex import SignatureName, check_signature_name
from geojax.descriptors.signatures import Signatures
from geojax.descriptors.spectra import SampledSpectrum
from geojax.evaluation.protocol import repeat_run
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.learning.neighbours.ranker import Embedding
from geojax.mesh.loading import Loading, Shape, errors_name_shape, read_shape
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, make_method
from geojax.methods.composed import Composed
from geojax.methods.models.adapting import adapt
from geojax.methods.models.arrays import DescriptorArrays
from geojax.methods.models.fitting import fit_model
from geojax.methods.models.inputs import extract_for, extract_inputs, feature_table
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model
from geojax.methods.models.results import DescriptorRows
from geojax.training.run import Run

_RAW_NOTE = (
    "these rows are raw, and unfit to be compared or classified as they are: "
    "--scored (scored=True) gives those that `evaluate` ranks by"
)
_FITTED_NOTE = (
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
) -> DescriptorRows | VertexRows | DescriptorArrays:
    """Compute a descriptor, which is a row of numbers, for each shape.

    By default the rows are *raw*: each is the descriptor as it is defined, such as the 400 geodesic
    moments. Raw values can span many orders of magnitude. To rank or classify shapes, ask for the
    *scored* rows, which are scaled as `evaluate` scales them.

    Args:
        shapes: One shape, or a list of shapes and folders.
        method: The method's name, such as `"deepgm"`, or anything else that `make_method` takes.
            The default is `fused`.
        scored: Fit the method to these shapes without labels, and return the rows that `evaluate`
            ranks them by. Such rows can be compared only with each other.
        per_vertex: Return the `point_signatures` of each shape instead. The default method is then
            `hks`.
        model: A model, or its folder. The result is then that model's scored rows, which can be
            compared between calls.
        settings: Changes to the method's settings, by name, such as `{"moments": 10}`.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        seed: The random seed of the fit, and of the vocabulary of a method that uses local
            features.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.

    Returns:
        The rows, whose `kind` says whether they are raw or scored. With `per_vertex`, there is an
        array for each shape. If your own function returns a dictionary, or arrays that differ in
        length, they are kept as they are.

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
        name = "hks" if method is None else method
        return _describe_vertices(shapes, name, settings, units, jobs)
    if model is not None:
        refuse_with_model(settings=settings or None)
        return as_model(model, method, units).describe(shapes, jobs=jobs)
    chosen = make_method(method, settings).in_units(units)
    chosen, collection = bind_features(chosen, gather(shapes))
    unused = unused_notes(chosen, settings, "without labels" if scored else "without a model")
    collection = collection.with_notes(*unused)
    if scored:
        chosen, collection = adapt(chosen, collection, jobs)
        found = extract_inputs(chosen, collection, jobs, supervised=False)
        found.require_some()
        fitted = fit_model(chosen, found, None, repeat_run(Run(seed), 0))
        embedding = fitted.embed(found.descriptors)
        found = found.with_notes(_FITTED_NOTE.format("the scaling was"))
        return DescriptorRows.of(found, embedding, chosen.name, fitted.pipeline.ranking)

    cached = extract_for(chosen, collection, jobs)
    shaped = None
    if table := feature_table(chosen):
        rows = table.look_up(cached)
    elif isinstance(chosen, Composed) and chosen.keeps_shape and cached.paths:
        shaped = read_rows(chosen.descriptor.shaped_readout, cached.descriptors)["values"]
        if isinstance(shaped, dict) or shaped.dtype == object:
            return DescriptorArrays.of(cached, shaped, chosen.name)
        rows = cached.with_descriptors(shaped.reshape(len(shaped), -1))
    else:
        raw = chosen.raw_rows(cached.descriptors, Run(seed)) if cached.paths else np.empty((0, 0))
        rows = cached.with_descriptors(raw)
    is_ranked_as_it_is = isinstance(chosen, Composed) and not chosen.transforms
    notes = [_RAW_NOTE] if rows.paths and not is_ranked_as_it_is else []
    if rows.paths and not table and chosen.pipeline(supervised=False).readout.function is None:
        notes.append(_FITTED_NOTE.format("the vocabulary was"))
    rows = rows.with_notes(*notes)
    result = DescriptorRows.of(rows, Embedding(rows.descriptors), chosen.name, None)
    return result if shaped is None else replace(result, arrays=shaped)


def point_signatures(
    shape: Shape,
    name: SignatureName = "hks",
    spectrum: Spectrum | None = None,
    *,
    units: Unit | None = None,
) -> Signatures:
    """Compute a signature at each vertex of a shape, in the order of the vertices in its file.

    The signatures are computed on the repaired surface, and then mapped back to the file's
    vertices. An STL file has three vertices for each triangle, and a scene lists its parts one
    after another.

    Args:
        shape: A path, a trimesh object, a pair `(vertices, faces)`, an array of points, or a
            `Mesh`.
        name: The signature: `hks`, `sihks`, `wks`, `sgws`, `gps`, or `gm` for the geodesic moments.
        spectrum: The `laplace_spectrum` of the shape, if that is a `Mesh`. Pass it so that several
            signatures can share one eigendecomposition.
        units: The unit of length of the shape, if it declares none. The default is millimetres.

    Returns:
        A row for each vertex, computed with the shape scaled to unit area. The row is NaN if the
        vertex is not on the repaired surface, because no face uses it or because it belongs to a
        small loose piece that was removed.

    Example:
        >>> import geojax, trimesh
        >>> geojax.point_signatures(trimesh.creation.box(), "wks").shape
        (8, 16)
    """
    check_signature_name(name)
    settings = GeodesicMoments() if name == "gm" else SampledSpectrum()
    with errors_name_shape(shape):
        stored = read_shape(shape)
        return signatures_in_file_order(stored, name, settings, Loading(units), spectrum).values


def _describe_vertices(
    shapes: Shapes, name: str, settings: SettingValues, units: Unit | None, jobs: Jobs
) -> VertexRows:
    """Compute the point signature `name` at every vertex of each shape.

    The result has a note for each changed setting that has no effect on point signatures.
    """
    check_signature_name(name)
    method = make_method(name, settings).in_units(units)
    descriptor = vars(method)["descriptor"]
    notes = [
        f"the setting {setting} has no effect at the vertices"
        for setting, value in method.settings.items()
        if value != make_method(name).settings[setting]
        if setting == "descriptor.points" or not setting.startswith(("descriptor.", "loading."))
    ]
    collection = gather(shapes).with_notes(*notes)
    return extract_per_vertex(collection, name, descriptor, method.loading, jobs)
