"""The verb `index`, which makes a collection searchable."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from geojax._base.errors import refuse_with_model
from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, unused_notes
from geojax.data.collection import CollectionOptions, CollectionReader, Data, Labels
from geojax.mesh.loading import is_path
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, make_method
from geojax.methods.contract import Method
from geojax.methods.models.fitting import fit_model
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model
from geojax.methods.models.word_views import with_words
from geojax.retrieval.building import assemble_index, describe_planned, has_changed
from geojax.retrieval.changes import Prune
from geojax.retrieval.index import Index
from geojax.retrieval.planning import plan_index
from geojax.retrieval.reopening import open_for_update
from geojax.retrieval.scope import Scope
from geojax.retrieval.storage import is_index, lock_for_update, write_index
from geojax.training.run import Run


def index(
    data: Data,
    method: MethodLike = None,
    *,
    out: PathLike,
    model: Model | PathLike | None = None,
    labels: Labels = None,
    parts: bool | None = None,
    text: bool = False,
    scans: bool = False,
    settings: SettingValues = None,
    units: Unit | None = None,
    overwrite: bool = False,
    prune: Prune = False,
    seed: int | None = None,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Index:
    """Make a collection searchable, or bring its index up to date.

    An update keeps the index's own method, settings, units, seed, label file and exclusions.
    It keeps the shapes that are out of reach, such as on an unmounted disk, and it stops if half
    of the shapes are gone. The method is fitted again once a fifth of the shapes have changed.

    Args:
        data: A folder, or a list of shapes. It needs no labels.
        method: Anything that `make_method` takes. By default it is `fused`. An update needs it
            again only if it is your own.
        out: The index's folder.
        model: A model or its folder, to use in place of fitting one.
        labels: A label file that selects the shapes.
        parts: Whether to index each object of a plate, scene or assembly as well as the whole
            file. This is on by default, and an update keeps the index's own choice.
        text: Add what a search by words or pictures needs, and `scans` too. The first use downloads
            813 MB. `fused` and `mvcnn` then use that network for shapes as well.
        scans: Add what a search by a depth image or a scan of one side needs.
        settings: Changes to the method's settings, by name.
        units: The unit of the shapes that declare none. By default it is millimetres.
        overwrite: Start afresh, whatever `out` holds.
        prune: Drop all shapes that are gone or out of reach. If it is a function, it is called
            with a question before half of the shapes are dropped, and returns whether to go on.
        seed: The seed of the fit. It is 0 by default, and an update keeps it.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        **options: `name_column`, `label_column` and `exclude`, which say how the collection is
            read. See `open_collection`.

    Returns:
        The index.

    Example:
        >>> import geojax
        >>> geojax.index(geojax.write_creatures("shapes", poses=4), "wks", out="index")
        <wks index of 24 shapes>
    """
    reader = CollectionReader.of("index", labels, options, without=["subject"])
    recipe: Method | Model | None = None
    if model is not None:
        refuse_with_model(settings=settings or None)
        recipe = as_model(model, method, units)
    elif method is not None:
        recipe = make_method(method, settings).in_units(units)
    folder, source, old = Path(out), Path(data) if is_path(data) else None, None
    arguments = data, reader, parts, text, scans
    scope = Scope().with_arguments(*arguments)
    # A new index's shapes are listed first, so that a wrong path leaves no empty folder behind.
    collection = None if is_index(folder) else scope.list_shapes(data, labels)
    with lock_for_update(folder, overwrite):
        if is_index(folder) and not overwrite:
            old, recipe = open_for_update(folder, recipe, settings, units, seed)
            seed, scope, collection = old.seed, old.scope.with_arguments(*arguments), None
        recipe, run = recipe or make_method(None, settings).in_units(units), Run(seed or 0)
        if scope.text and isinstance(recipe, Method):
            recipe = with_words(recipe)

        # List the shapes, and compare them with the old index.
        collection = collection or scope.list_shapes(data, labels)
        plan = plan_index(old, collection, source, scope, recipe, prune, jobs)
        # Describe those that are new or changed.
        contents = describe_planned(plan, prune, jobs)
        # Fit the method, unless there is a model that still serves.
        fitted = contents.model or fit_model(contents.method, contents.described.found, None, run)
        # Store the result.
        new = assemble_index(plan, contents, fitted, run.seed)
        if old is None or has_changed(old, new):
            write_index(new, folder)
    notes = unused_notes(fitted.method, settings, "without labels") if settings else ()
    return replace(new, notes=notes + new.notes)
