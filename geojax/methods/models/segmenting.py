"""Fitting a model that gives each face of a shape its part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from geojax._base.errors import DataError, UsageError
from geojax.data.extraction.results import Descriptors
from geojax.data.segments.reading import PartLabels, sorted_parts
from geojax.learning.mesh_networks import LabelledMeshes, MeshNetwork
from geojax.learning.novelty import MAX_REFERENCES, fit_novelty
from geojax.methods.contract import Method
from geojax.methods.models.face_transfer import seen_shapes
from geojax.methods.models.model import SEEN_DIGITS, Model
from geojax.methods.pipeline import Inputs, PipelineState
from geojax.methods.recipes.surface import SurfaceNetwork
from geojax.training.run import Run


class Segmented(NamedTuple):
    """Shapes with their parts: the inputs that were `found` for them, and each one's `labels`."""

    found: Descriptors[Inputs]
    labels: Sequence[PartLabels]


def for_segmentation(method: Method) -> Method:
    """Return a `method` with its settings for segmentation, or refuse one that cannot segment."""
    if not method.pipeline(supervised=True).takes_meshes:
        raise UsageError(
            f"{method.name} describes whole shapes, so it cannot segment: use diffusionnet, or "
            "compose your own network with learning.MeshNetwork"
        )
    return method.segmenting() if isinstance(method, SurfaceNetwork) else method


def fit_segmenter(method: Method, shapes: Segmented, held_out: Segmented | None, run: Run) -> Model:
    """Train a method's network on the parts of some shapes.

    Args:
        method: A method that `for_segmentation` has returned.
        shapes: The training shapes, whose inputs include their fingerprints.
        held_out: The shapes to validate the network on, if any.
        run: The seed, the shapes' subjects, and the place for checkpoints.
    """
    found, labels = shapes
    parts = sorted_parts({name for own in labels for name in own.names})
    if len(parts) < 2:
        raise DataError(f"segmentation needs two parts, and every face has the label {parts[0]!r}")
    pipeline, inputs = method.pipeline(supervised=True), found.descriptors
    curves, network = dict[str, np.ndarray](), cast(MeshNetwork, pipeline.head)
    data, held = _with_points(shapes, parts), held_out and _with_points(held_out, parts)
    head = network.fit_parts(data, held, len(parts), replace(run, on_curves=curves.update))

    state, sample = PipelineState((), 0.0, head), np.arange(len(labels))[:MAX_REFERENCES]
    features = pipeline.novelty_features(state, inputs[sample])
    return Model(
        method,
        state,
        parts,
        method.versions,
        frozenset(digest[:SEEN_DIGITS] for digest in found.digests),
        novelty=fit_novelty(features, run.subjects_of(len(labels))[sample]),
        fingerprints=np.asarray(inputs.fingerprints, np.float32),
        segments=True,
        curves=curves,
    )


def _with_points(shapes: Segmented, parts: Sequence[str]) -> LabelledMeshes:
    """Return the meshes of the `shapes`, and the labelled surface points of each to train on.

    A point's label is an index into `parts`.
    """
    meshes = shapes.found.descriptors.values
    both = zip(seen_shapes(meshes), shapes.labels, strict=True)
    return meshes, [shape.labelled_points(own.numbered_as(parts)) for shape, own in both]
