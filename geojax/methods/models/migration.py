"""Models of formats 1 and 2, whose state was one untyped tree of arrays, in today's records."""

from typing import Any

import numpy as np

from geojax._base.settings import nest
from geojax.learning import (
    fisher,
    graph_network,
    mixture,
    ridge,
    ring,
    scaling,
    stacks,
    svm,
    vocabulary,
    whitening,
)
from geojax.learning.blocks import BlocksState, SkipMissing, WeightedBlocks
from geojax.learning.chain import Chain
from geojax.learning.contract import Transform
from geojax.learning.novelty import Novelty
from geojax.learning.projection import PCA
from geojax.methods.pipeline import Pipeline, PipelineState

Tree = dict[str, Any]

_RENAMED = {"descriptor.weights": "descriptor.encoder.weights", "vocabulary.keep_size": "keep_size"}
# The settings that format 1 lacks, at the values under which it answers as it did.
_BEFORE_FORMAT_2 = {"loading.convert_units": False, "loading.remove_debris": False}
_VIEWS_BEFORE_FORMAT_3: Tree = {
    "descriptor.cameras": "dodecahedron",
    "descriptor.encoder.patches": "all",
    "descriptor.encoder.features": "last",
    "descriptor.encoder.precision": "float32",
}
_BEFORE_FORMAT_3 = {
    "fused": _VIEWS_BEFORE_FORMAT_3 | {"spectra": "full", "own_size_first": False},
    "mvcnn": _VIEWS_BEFORE_FORMAT_3,
}
_IMAGES = ("fused", "lengths", "steps", "steps by place")


def upgrade_settings(manifest: Tree) -> Tree:
    """The settings in a `manifest` of any format, under today's names."""
    settings = {_RENAMED.get(name, name): value for name, value in manifest["settings"].items()}
    settings |= _BEFORE_FORMAT_3.get(manifest["method"], {})
    if manifest["format"] > 1:
        return settings
    return (
        settings
        | _BEFORE_FORMAT_2
        | ({"least_distance": 0.0} if manifest["method"] == "fused" else {})
    )


def upgrade_arrays(pipeline: Pipeline, arrays: dict[str, np.ndarray]) -> Tree:
    """The fields of a `Model` from its old `arrays`, for the `pipeline` of its method."""
    old = nest(arrays)
    size = old.get("vocabulary", old).get("size", old.get("scale", {}).get("centre", 0.0))
    state = PipelineState(
        _state(Chain(pipeline.transforms), old, pipeline.keep_size),
        float(np.ravel(size)[-1]) if pipeline.keep_size else 0.0,
        _state(pipeline.head, old, pipeline.keep_size),
    )
    novelty = old.get("novelty")
    return {
        "state": state,
        "inverse_temperature": float(old.get("sharpness", 1.0)),
        "novelty": novelty and Novelty(novelty["references"], float(novelty["limit"])),
        "fingerprints": old.get("fingerprints"),
        "curves": old.get("curves", {}),
    }


def _state(part: Transform | None, old: Tree, keep_size: bool) -> Any:
    if isinstance(part, Chain):
        return tuple(_state(step, old, keep_size) for step in part.steps)
    if isinstance(part, SkipMissing):
        return _state(part.inner, old, keep_size)
    if isinstance(part, WeightedBlocks):
        if "shares" not in old:  # the spectral descriptors of `fused`, which count equally
            blocks = {name: _state(block, old[name], False) for name, block in part.blocks.items()}
            return BlocksState(blocks, dict(part.candidates[0]))
        blocks = {name: _state(block, old["blocks"], False) for name, block in part.blocks.items()}
        return BlocksState(blocks, {name: float(share) for name, share in old["shares"].items()})
    match part:
        case whitening.Whitening():
            return whitening.WhiteningState(**old["whitening"])
        case scaling.UnitVariance():  # the size was its last column
            centre, factors = old["scale"]["centre"], old["scale"]["factors"]
            return scaling.Scaling(
                centre[: len(centre) - keep_size], factors[: len(centre) - keep_size]
            )
        case scaling.NormaliseGroups():
            return old["pooled"]
        case scaling.NormaliseViews():
            return old["blocks"]["pooled"][0]
        case ring.OrderedViews():
            return ring.RingState(**old["ring"])
        case PCA():
            return old.get("axes")
        case vocabulary.Vocabulary():
            return vocabulary.VocabularyState(
                *map(old["vocabulary"].get, ("centres", "mean", "spread"))
            )
        case fisher.FisherVectors():
            return fisher.FisherState(
                mixture.Mixture(**old["mixture"]), old["centre"], old["projection"]
            )
        case svm.SVM():
            head = old["svm"]
            return svm.SVMState(
                head["support"],
                head["weights"],
                head["bias"],
                float(head["gamma"]),
                float(head["sharpness"]),
            )
        case svm.MultiViewSVM():
            head = old["svm"]
            return svm.LinearSVMState(head["weights"], head["bias"], float(head["sharpness"]))
        case ridge.KernelRidge():
            head = old["head"]
            return ridge.RidgeState(head["landmarks"], head["weights"], float(head["sharpness"]))
        case stacks.Stack():
            return stacks.StackState(**old["network"])
        case stacks.FineTuned():
            return stacks.FineTunedState(**old["network"])
        case graph_network.GraphNetwork():
            images = _IMAGES[: part.channels]
            return graph_network.GraphNetworkState(
                tuple(whitening.WhiteningState(**old["whitening"][name]) for name in images),
                tuple(float(old["length"][name]) for name in images),
                tuple(old["graphs"][str(depth)] for depth in range(len(part.filters))),
                old["network"],
            )
    return None
