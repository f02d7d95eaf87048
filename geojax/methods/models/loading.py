"""Opening a stored model. No code that its files name is imported, unless it is installed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from geojax._base.errors import GeojaxError, StorageError, UsageError, one_line, refuse_with_model
from geojax._base.files import PathLike
from geojax._base.settings import configure
from geojax.data.extraction.feature_table import FeatureTable
from geojax.data.extraction.standing import UprightExamples
from geojax.descriptors.view_features import UprightFeatures
from geojax.mesh.units import Unit
from geojax.methods import registry
from geojax.methods.building import MethodLike, compose, make_method
from geojax.methods.composed import Composed
from geojax.methods.contract import Method
from geojax.methods.models.migration import upgrade_method, upgrade_structure
from geojax.methods.models.model import Model
from geojax.methods.models.storage import FORMAT, MANIFEST, read_files
from geojax.methods.models.trees import join_tree
from geojax.methods.recipes.mvcnn import OnViewBlocks


def load_model(folder: PathLike, method: MethodLike = None) -> Model:
    """Open a stored model, on any number of devices.

    Args:
        folder: Where `train` or `Model.save` stored it.
        method: For a model of your own method: that method, since no code is stored. It gets the
            stored settings. An installed entry point, and ready features, need none.

    Returns:
        The model.

    Raises:
        StorageError: It is absent, damaged, or of a format that this geojax cannot read.

    Example:
        >>> import geojax
        >>> _ = geojax.train(geojax.write_creatures("shapes", poses=4), "gm", out="model")
        >>> geojax.load_model("model")
        <gm model with 6 classes>
    """
    folder, given = Path(folder), None if method is None else make_method(method)
    if not (folder / MANIFEST).is_file():
        cause = f"has no {MANIFEST}: if training was interrupted, run it again"
        raise StorageError(f"{folder}: {cause if folder.exists() else 'no such model'}")
    try:
        manifest, arrays = read_files(folder)
        if not manifest.get("needs_code"):
            refuse_with_model(method=given)
        return _build_model(manifest, arrays, given)
    except UsageError:
        raise
    except GeojaxError as error:
        raise StorageError(f"{folder}: {error}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(
            f"{folder}: the model is damaged ({one_line(error)}): train it with --overwrite"
        ) from error


def needs_code(folder: Path) -> bool:
    """Return whether the model in a `folder` is of a user's own method."""
    try:
        return bool(read_files(folder)[0].get("needs_code"))
    except (OSError, ValueError, KeyError, TypeError):
        return False  # opening it will say what is wrong


def as_model(
    model: Model | PathLike, method: MethodLike = None, units: Unit | None = None
) -> Model:
    """Return a `model` itself, or open the one in that folder, for files in `units`.

    `method` supplies the code, or new ready features, for a model of a user's own method.
    """
    if not isinstance(model, Model):
        return load_model(model, method).in_units(units)
    if method is not None:
        if registry.is_built_in(model.method):
            refuse_with_model(method=method)
        own = _configure_own(make_method(method), model.method.settings)
        model = replace(model, method=_with_examples(own, model.method.upright_examples))
    return model.in_units(units)


def _build_model(manifest: dict[str, Any], arrays: dict[str, Any], given: Method | None) -> Model:
    """Build a model from its stored `manifest` and `arrays`, upgrading an older format.

    `given` is the method that the caller passed for a model of the user's own code.
    """
    name, versions, classes = manifest["method"], manifest["descriptors"], manifest["classes"]
    if manifest["format"] == 1:
        from geojax.methods.models import format_1

        manifest = manifest | {"settings": format_1.upgrade_settings(manifest)}
    if manifest.get("needs_code"):
        method = _configure_own(given or _find_own_method(manifest, arrays), manifest["settings"])
    else:
        method = _configure_built_in(name, manifest["settings"])
    if manifest["format"] < FORMAT:
        method, versions = upgrade_method(method, manifest)
    # The views around an up axis that was found are added below, with the examples.
    without_upright = {key: value for key, value in versions.items() if key != UprightFeatures.name}
    if method.name != name and method.versions not in (versions, without_upright):
        raise UsageError(f"the model was fitted with the method {name}, not {method.name}")
    method = replace(method, title=name) if isinstance(method, Composed) else method
    pipeline = method.pipeline(bool(classes))  # this imports the classes of its state
    if manifest["format"] == 1:
        fitted = format_1.upgrade_arrays(pipeline, arrays)
    else:
        is_old, structure = manifest["format"] < FORMAT, manifest["fitted"]
        fitted = join_tree(upgrade_structure(structure) if is_old else structure, arrays)
        del fitted["features"]
    if "upright_examples" in fitted:
        method = _with_examples(method, UprightExamples(**fitted.pop("upright_examples")))
    seen = frozenset(manifest.get("seen", ()))
    return Model(method, classes=tuple(classes), versions=versions, seen=seen, **fitted)


def _with_examples(method: Method, examples: UprightExamples | None) -> Method:
    """Give a `method` on views, even one inside a composition, its upright `examples`."""
    if isinstance(method, Composed) and isinstance(method.descriptor, Method):
        return replace(method, descriptor=_with_examples(method.descriptor, examples))
    return replace(method, examples=examples) if isinstance(method, OnViewBlocks) else method


def _configure_built_in(name: str, settings: dict[str, Any]) -> Method:
    """Build the built-in method of that `name`, with its stored `settings`.

    A folder of pretrained weights that no longer exists is replaced by the default.
    """
    weights = Path(settings.get("descriptor.encoder.weights", ""))
    if weights.is_absolute() and not weights.exists():
        del settings["descriptor.encoder.weights"]  # the default serves, if its checksum fits
    try:
        return configure(registry.built_in(name), settings)
    except UsageError as error:
        raise StorageError(str(error)) from error


def _find_own_method(manifest: dict[str, Any], arrays: dict[str, Any]) -> Method:
    """Return the user-defined method of a stored model, when the caller has not passed it.

    That is possible if the method is a table of precomputed features, which the model stores, or if
    it is installed as an entry point. Otherwise this raises a `UsageError`.
    """
    name, versions = manifest["method"], manifest["descriptors"]
    if "features" in versions and "composition" not in versions:
        table = join_tree(dict(manifest["fitted"]["mapping"])["features"], arrays)
        return compose(FeatureTable(**table), name=name)
    if name in registry.installed_names():
        return make_method(name)
    raise UsageError(
        f"it was made with your own method {name}, whose code is not stored: "
        "pass that again, as --method module:name or as method="
    )


def _configure_own(method: Method, stored: Any) -> Method:
    """Give a user's `method` those of the `stored` settings that it has.

    If its code has changed it may lack some, and the check of its versions then refuses it.
    """
    return configure(method, {k: v for k, v in stored.items() if k in method.settings})
