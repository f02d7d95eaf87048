"""Upgrading the models of the released formats 1 and 3 to today's format.

A number that those formats did not store is filled in with the value that their models were fitted
with. Those values are literals here, so that they do not follow today's defaults.
"""

from typing import Any

from geojax._base.settings import configure, leaves
from geojax._base.user_code import code_digest
from geojax.descriptors.function import FunctionDescriptor
from geojax.methods.composed import Composed
from geojax.methods.contract import Method
from geojax.methods.models.trees import loaded_named_tuples

Tree = dict[str, Any]

# The values of `Reranking` before format 4.
_RERANKING = {"walk_damping": 0.99, "residual_tolerance": 2e-5, "tie_tolerance": 1e-4}
_RERANKING |= {"min_heat": 1e-3, "remeshed_distance": 0.03, "copy_distance": 1e-6}
_RERANKING |= {"same_shape_distance": 0.02, "same_size_tolerance": 0.01, "own_size_candidates": 32}
# The values of `KernelRidge` before format 4.
_RIDGE = {"kernel_gamma": 0.3, "ridge_penalty": 0.015, "class_size_penalty": 4e-4}
_RIDGE |= {"max_landmarks": 4096, "feature_weight": 0.05, "false_alarm_rate": 0.02}
# The values of `SVM` before format 4.
_SVM: Tree = {"penalty_grid": (10, 100, 1, 1000), "gamma_grid": (0.3, 0.1, 1, 0.03)}
_SVM |= {"tuning_folds": 4, "max_tuning_shapes": 2000}
# The values that the methods on pretrained views shared before format 4.
_VIEWS = {"auto_patches": 48, "auto_upright_patches": 80}
# The values that only `fused` had before format 4.
_FUSED = {"reranking": _RERANKING, "simplifier": "fast-simplification"}
# The scales of each point signature before format 4.
_SIGNATURES = {
    "hks": {"times": (0.012, 1.0), "channels": 16},
    "sihks": {"times": (0.00390625, 32.0), "samples": 53, "channels": 6},
    "wks": {"energies": (4.0, 400.0), "channels": 16},
    "sgws": {"scales": (0.012, 0.5), "channels": 16, "low_pass": 12.0},
}
# The settings that format 4 added to each built-in method.
_ADDED_SETTINGS: dict[str, Tree] = {
    "fused": _VIEWS | _FUSED | {"ridge": _RIDGE, "upright": "never"},
    "mvcnn": _VIEWS | {"ridge": _RIDGE, "upright": "never"},
    "morpho": _VIEWS | {"harmonics.reach": 2.0},
    "snf": {"fusion.min_similarity": 1e-12},
    "deepsnf": {"fusion.min_similarity": 1e-12},
    "evd": {"log_offset": 1e-6},
    "rbihdm": {"min_ratio": 1e-12},
    "lfd": {"view_quantiles": (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)},
    "shd": {"descriptor.reach": 2.0},
    "hapt": {"descriptor.resolution": 96, "descriptor.samples": 3000},
    **{name: {"min_signature": 1e-6, "signature": own} for name, own in _SIGNATURES.items()},
}
# The fields that format 4 renamed, by the class name and the first field that format 3 stored.
_RENAMED_FIELDS = {
    ("AdversarialState", "whitening"): {"length": "row_norm"},
    ("GaussianProcess", "examples"): {"tuned_sum": "value_sum"},
    ("GraphNetworkState", "whitenings"): {"lengths": "row_norms"},
    ("Novelty", "references"): {"limit": "threshold"},
    ("RidgeState", "landmarks"): {"least_score": "min_score"},
    ("VocabularyState", "centres"): {"spread": "std"},
}
# The fields that format 4 appended, under the same keys and in their stored form.
_ADDED_FIELDS: dict[tuple[str, ...], Tree] = {
    ("GaussianProcess", "examples"): {"widths": {"tuple": [1.0, 16.0]}},
    ("RidgeState", "landmarks"): {"gamma": 0.3, "feature_weight": 0.05},
}


def upgrade_method(method: Method, manifest: Tree) -> tuple[Method, Tree]:
    """Complete a `method` that has the settings of an old `manifest`.

    Returns:
        The method with the settings that format 4 added, at their old values, and the manifest's
        versions as format 4 computes them.
    """
    versions = manifest["descriptors"]
    # Format 3 digested a composition's parts as they stood, with their class names and settings.
    parts = method.fitted_parts if isinstance(method, Composed) else []
    if parts and versions.get("composition") == code_digest(parts):
        versions = versions | {"composition": method.versions["composition"]}
    missing = method.settings.keys() - manifest["settings"].keys()
    added = {name: value for name, value in leaves(added_settings(method)) if name in missing}
    return configure(method, added), versions


def added_settings(method: Method) -> Tree:
    """Return the settings that format 4 may have added to a `method`, at their old values."""
    if not isinstance(method, Composed):
        return _ADDED_SETTINGS.get(method.name, {})
    base = added_settings(method.descriptor) if isinstance(method.descriptor, Method) else {}
    if isinstance(method.descriptor, FunctionDescriptor):
        # Every part got flat rows. If all take rows anyway, the setting has no effect, and it is
        # left as it is so that an index still counts as made with this very method.
        takes_rows = all(part.takes_rows for part in method.fitted_parts)
        base = {"keep_shape": method.keeps_shape and takes_rows}
    return {"descriptor": base, "head": _RIDGE | _SVM, "reranking": _RERANKING}


def upgrade_structure(node: Any) -> Any:
    """Convert the stored structure of a fitted state from format 3 to format 4.

    Format 3 named each record's class. For a user's named tuple, the name is replaced by the digest
    of the loaded class that has it.
    """
    match node:
        case {"record": name, "fields": old}:
            fields = {field: upgrade_structure(value) for field, value in old.items()}
            for kind in loaded_named_tuples(old, foreign=True):
                if kind.__name__ == name:
                    return {"fields": fields, "code": code_digest(kind)}
            if name == "BlocksState":  # a block that is left out had the weight 0
                weights = fields["weights"]["mapping"]
                fields["weights"] = {"mapping": [[block, w or None] for block, w in weights]}
            key = name, next(iter(old), "")
            renamed = {_RENAMED_FIELDS.get(key, {}).get(k, k): v for k, v in fields.items()}
            return {"fields": renamed | _ADDED_FIELDS.get(key, {})}
        case dict():
            return {key: upgrade_structure(value) for key, value in node.items()}
        case list():
            return list(map(upgrade_structure, node))
    return node
