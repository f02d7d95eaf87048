"""Reading models of format 1, whose state was one tree of arrays under dotted names.

This module imports the parts of every method, so it is itself imported only for such a model.
"""

from typing import Any

import numpy as np

from geojax._base.settings import nest
from geojax.learning import fisher, graph_network, ridge, ring, scaling, stacks, svm, vocabulary
from geojax.learning.blocks import BlocksState, SkipMissing, WeightedBlocks
from geojax.learning.chain import Chain
from geojax.learning.contract import Transform
from geojax.learning.mixture import Mixture
from geojax.learning.novelty import Novelty
from geojax.learning.projection import PCA
from geojax.learning.whitening import Whitening, WhiteningState
from geojax.methods.pipeline import Pipeline, PipelineState

Tree = dict[str, Any]

# The settings that have had other names since format 1.
_RENAMED = {"descriptor.weights": "descriptor.encoder.weights", "vocabulary.keep_size": "keep_size"}
# The settings that format 3 added to all methods, at the values that format 1 was fitted with.
_LOADING = {"loading.units": None, "loading.convert_units": False, "loading.remove_debris": False}
# The same for the methods on pretrained views.
_VIEWS: Tree = {
    "descriptor.cameras": "dodecahedron",
    "descriptor.encoder": {"patches": "all", "features": "last", "precision": "float32"},
    "network": "dinov2",
}
# The same for each method that has further ones.
_BY_METHOD = {
    "fused": _VIEWS | {"spectra": "full", "own_size_first": False, "least_distance": 0.0},
    "mvcnn": _VIEWS,
}
# The names under which format 1 stored the channels of `deepsnf`.
_CHANNELS = ("fused", "lengths", "steps", "steps by place")


def upgrade_settings(manifest: Tree) -> Tree:
    """Return the settings of a format-1 `manifest`, as format 3 would have stored them."""
    settings = {_RENAMED.get(name, name): value for name, value in manifest["settings"].items()}
    return settings | _LOADING | _BY_METHOD.get(manifest["method"], {})


def upgrade_arrays(pipeline: Pipeline, arrays: dict[str, np.ndarray]) -> Tree:
    """Return the fitted fields of a `Model`, from its format-1 `arrays` and its `pipeline`."""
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
        "novelty": novelty and Novelty(*_pick(novelty, "references limit")),
        "fingerprints": old.get("fingerprints"),
        "curves": old.get("curves", {}),
    }


def _state(part: Transform | None, old: Tree, keep_size: bool) -> Any:
    """Build the state of one `part` of a pipeline from the `old` tree of arrays."""
    if isinstance(part, Chain):
        return tuple(_state(step, old, keep_size) for step in part.steps)
    if isinstance(part, SkipMissing):
        return _state(part.inner, old, keep_size)
    if isinstance(part, WeightedBlocks):
        if "shares" not in old:  # the spectral descriptors of `fused`, which count equally
            blocks = {name: _state(block, old[name], False) for name, block in part.blocks.items()}
            return BlocksState.of(blocks, part.candidates[0])
        blocks = {name: _state(block, old["blocks"], False) for name, block in part.blocks.items()}
        return BlocksState.of(blocks, {name: float(w) for name, w in old["shares"].items()})
    match part:
        case Whitening():
            return WhiteningState(**old["whitening"])
        case scaling.UnitVariance():  # the size was its last column
            scale = old["scale"]["centre"], old["scale"]["factors"]
            return scaling.Scaling(*(array[: len(array) - keep_size] for array in scale))
        case scaling.NormaliseGroups():
            return old["pooled"]
        case scaling.NormaliseViews():
            return old["blocks"]["pooled"][0]
        case ring.OrderedViews():
            return ring.RingState(**old["ring"], margin=0.0)
        case PCA():
            return old.get("axes")
        case vocabulary.Vocabulary():
            return vocabulary.VocabularyState(*_pick(old["vocabulary"], "centres mean spread"))
        case fisher.FisherVectors():
            return fisher.FisherState(Mixture(**old["mixture"]), old["centre"], old["projection"])
        case svm.SVM():
            return svm.SVMState(*_pick(old["svm"], "support weights bias gamma sharpness"))
        case svm.MultiViewSVM():
            return svm.LinearSVMState(*_pick(old["svm"], "weights bias sharpness"))
        case ridge.KernelRidge():
            landmarks, weights, factor = _pick(old["head"], "landmarks weights sharpness")
            return ridge.RidgeState(landmarks, weights, factor, 0.0, gamma=0.3, feature_weight=0.05)
        case stacks.Stack():
            return stacks.StackState(**old["network"])
        case stacks.FineTuned():
            return stacks.FineTunedState(**old["network"])
        case graph_network.GraphNetwork():
            images = _CHANNELS[: part.channels]
            return graph_network.GraphNetworkState(
                tuple(WhiteningState(**old["whitening"][name]) for name in images),
                tuple(float(old["length"][name]) for name in images),
                tuple(old["graphs"][str(depth)] for depth in range(len(part.filters))),
                old["network"],
            )
    return None


def _pick(arrays: Tree, names: str) -> list[Any]:
    """Return the `arrays` with these space-separated `names`, and a scalar as a Python number."""
    return [arrays[name] if arrays[name].ndim else arrays[name].item() for name in names.split()]
