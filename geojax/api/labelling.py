"""The function `label`, which classifies shapes by the names of the classes, without training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from geojax._base.errors import DataError
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues
from geojax.data.collection import (
    CollectionOptions,
    CollectionReader,
    Data,
    Labels,
    Shapes,
    gather,
)
from geojax.mesh.units import Unit
from geojax.methods.building import make_method
from geojax.methods.models.results import Predictions
from geojax.methods.models.word_views import describe_views, ready_for_words, word_descriptor
from geojax.pretrained.labelling import MAX_EXAMPLES, check_classes, name_probabilities, novelty


def label(
    shapes: Shapes,
    classes: Sequence[str] | str = (),
    *,
    examples: Data | None = None,
    labels: Labels = None,
    settings: SettingValues = None,
    units: Unit | None = None,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Predictions:
    """Classify shapes by the names of the classes, without training.

    A pretrained image and text network compares views of each shape with the names. The first use
    downloads its weights, which are 813 MB.

    Args:
        shapes: One shape, or a list of shapes and folders.
        classes: The names of the classes in English, as a list or as one string with commas.
        examples: A few labelled shapes, in any form that `train` takes. Their classes are added to
            `classes`, and both the names and the examples are used.
        labels: The labels of the `examples`. Without `examples`, it is a label file for some of the
            shapes in the folder `shapes`, which then serve as the examples.
        settings: Changes to the settings of the method `fused`, such as `up` and `weights`.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column` and `label_column`, which choose the columns of the label file. See
            `open_collection`.

    Returns:
        The labels and their probabilities. A shape that fits none of the classes is marked
        `unfamiliar`.

    Example:
        >>> import geojax, trimesh
        >>> geojax.label(trimesh.creation.box(), "ball, box, ring").classes
        ('ball', 'box', 'ring')
    """
    reader = CollectionReader.of("label", labels, options, without=("subject", "exclude"))
    method = make_method("fused", {"network": "siglip", **(settings or {})}).in_units(units)
    names = [name.strip() for name in (classes.split(",") if isinstance(classes, str) else classes)]
    if examples is None and labels is not None:  # the labels are those of some of the shapes
        examples = shapes[0] if isinstance(shapes, list) and len(shapes) == 1 else shapes
    known = None if examples is None else reader.open(examples).labelled(least=1)
    if known:
        names += [name for name in known.classes if name not in names]
        if len(known.members) > MAX_EXAMPLES:
            raise DataError(f"there are over {MAX_EXAMPLES:,} examples: with so many, use `train`")
    check_classes(names := list(filter(None, names)))

    method, collection = ready_for_words(method, gather(shapes), jobs)
    found, support, class_by_digest = describe_views(method, collection, jobs), None, {}
    if known:
        described = describe_views(method, known, jobs)
        numbers = [names.index(str(known.members[index].label)) for index in described.indices]
        support = (described.descriptors, np.array(numbers, int))
        class_by_digest = dict(zip(described.digests, numbers, strict=True))
        further = tuple(failure for failure in described.failures if failure not in found.failures)
        found = replace(found, failures=found.failures + further)

    encoder = word_descriptor(method).encoder
    probabilities, novelties = np.empty((0, len(names))), np.full(len(found.paths), -1.0)
    if found.paths:
        probabilities = name_probabilities(encoder, names, found.descriptors, support)
        # With examples no shape is unfamiliar, since a class's name need then mean nothing.
        novelties = novelties if known else novelty(encoder, names, found.descriptors)
    for row, digest in enumerate(found.digests):
        if digest in class_by_digest:  # an example keeps its own label
            probabilities[row] = np.eye(len(names))[class_by_digest[digest]]
    return Predictions(
        found.paths,
        tuple(names[best] for best in probabilities.argmax(axis=1)),
        tuple(names),
        probabilities,
        tuple((novelties > 0).tolist()),
        novelties,
        found.notes,
        found.failures,
    )
