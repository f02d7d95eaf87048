"""The verb that names shapes with no training: `label`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geojax._base.errors import DataError
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues
from geojax.data.collection import Data, Labels, Shapes, gather, open_collection
from geojax.mesh.units import Unit
from geojax.methods.building import make_method
from geojax.methods.models.naming import describe_views, word_descriptor
from geojax.methods.models.results import Predictions
from geojax.pretrained.labelling import MOST_EXAMPLES, check_classes, name_probabilities, novelty


def label(
    shapes: Shapes,
    classes: Sequence[str] | str = (),
    *,
    examples: Data | None = None,
    labels: Labels = None,
    name_column: str | None = None,
    label_column: str | None = None,
    settings: SettingValues = None,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> Predictions:
    """Name the class of each shape from the names of the classes. The first use downloads 813 MB.

    Args:
        shapes: One shape, or a list of shapes and folders.
        classes: The names in English, as a list or with commas between them.
        examples: Labelled shapes, as `train` takes them. Their classes are added to the `classes`,
            and the names and the labels are used together.
        labels: A label file for the `examples`, or without those for some of the `shapes`' folder.
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        settings: Changes to the settings of `fused`, such as `up` and `weights`.
        units: The unit of the shapes that declare none. By default it is millimetres.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The labels and the probabilities. A shape that fits none of the classes is `unfamiliar`.

    Example:
        >>> import geojax, trimesh
        >>> geojax.label(trimesh.creation.box(), "ball, box, ring").classes
        ('ball', 'box', 'ring')
    """
    method = make_method("fused", {"network": "siglip", **(settings or {})}).in_units(units)
    names = [name.strip() for name in (classes.split(",") if isinstance(classes, str) else classes)]
    known = None
    if examples is not None or labels is not None:
        source = shapes if examples is None else examples
        source = (
            source[0]
            if isinstance(source, list) and len(source) == 1 and examples is None
            else source
        )
        known = open_collection(
            source, labels, name_column=name_column, label_column=label_column
        ).labelled(least=1)
        names += [name for name in known.classes if name not in names]
        if len(known.members) > MOST_EXAMPLES:
            raise DataError(f"there are over {MOST_EXAMPLES:,} examples: with so many, use `train`")
    check_classes(names := list(filter(None, names)))
    found, taught, given = describe_views(method, gather(shapes), jobs), None, {}
    if known:
        own = describe_views(method, known, jobs)
        numbers = [names.index(str(known.members[place].label)) for place in own.indices]
        taught = (own.descriptors, np.array(numbers, int))
        given = dict(zip(own.digests, numbers, strict=True))
        further = tuple(failure for failure in own.failures if failure not in found.failures)
        found = replace(found, failures=found.failures + further)
    chances, odd, encoder = np.empty((0, len(names))), np.zeros(0), word_descriptor(method).encoder
    if found.paths:
        chances = name_probabilities(encoder, names, found.descriptors, taught)
        # A class that has examples may have a name that means nothing to the network.
        odd = np.full(len(chances), -1.0) if known else novelty(encoder, names, found.descriptors)
    for row, digest in enumerate(found.digests):
        if digest in given:
            chances[row] = np.eye(len(names))[given[digest]]
    named = tuple(names[best] for best in chances.argmax(axis=1))
    return Predictions(
        found.paths,
        named,
        tuple(names),
        chances,
        tuple((odd > 0).tolist()),
        odd,
        found.notes,
        found.failures,
    )
