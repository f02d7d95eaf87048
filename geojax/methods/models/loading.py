"""Opening a stored model. No code that its files name is imported, unless it is installed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from geojax._base.errors import GeojaxError, StorageError, UsageError, one_line, refuse_with_model
from geojax._base.files import PathLike
from geojax._base.settings import configure
from geojax.data.extraction.feature_table import FeatureTable
from geojax.mesh.units import Unit
from geojax.methods import registry
from geojax.methods.building import MethodLike, compose, make_method
from geojax.methods.composed import Composed
from geojax.methods.contract import Method
from geojax.methods.models.model import Model
from geojax.methods.models.storage import FORMAT, MANIFEST, read_files
from geojax.methods.models.trees import join_tree


def load_model(folder: PathLike, method: MethodLike = None) -> Model:
    """Open a stored model, on any number of devices.

    Args:
        folder: Where `train` or `Model.save` stored it.
        method: For a model of your own method: that method, since no code is stored. It gets the
            stored settings. An installed entry point, and ready features, need none.

    Returns:
        The model.

    Raises:
        StorageError: It is absent, damaged or from a newer geojax.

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
        return _model(manifest, arrays, given)
    except UsageError:
        raise
    except GeojaxError as error:
        raise StorageError(f"{folder}: {error}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(
            f"{folder}: the model is damaged ({one_line(error)}): train it with --overwrite"
        ) from error


def needs_code(folder: Path) -> bool:
    """Whether the model in a `folder` is of the user's own method."""
    try:
        return bool(read_files(folder)[0].get("needs_code"))
    except (OSError, ValueError, KeyError, TypeError):
        return False  # opening it will say what is wrong


def as_model(
    model: Model | PathLike, method: MethodLike = None, units: Unit | None = None
) -> Model:
    """A `model` or the one in that folder, with its own `method` if given, for files in `units`."""
    if not isinstance(model, Model):
        return load_model(model, method).in_units(units)
    if method is not None:
        if registry.is_built_in(model.method):
            refuse_with_model(method=method)
        model = replace(model, method=_own_method(make_method(method), model.method.settings))
    return model.in_units(units)


def _model(manifest: dict[str, Any], arrays: dict[str, Any], given: Method | None) -> Model:
    name, settings, classes = manifest["method"], manifest["settings"], tuple(manifest["classes"])
    if not manifest.get("needs_code"):
        method = _built_in(name, _settings(manifest))
    else:
        own = given or _stored_or_installed(manifest, arrays)
        method = _own_method(own, settings)
        if method.name != name and method.versions != manifest["descriptors"]:
            raise UsageError(f"the model was fitted with the method {name}, not {method.name}")
        method = replace(method, title=name) if isinstance(method, Composed) else method
    pipeline = method.pipeline(bool(classes))  # this loads the types of its state
    if manifest["format"] < FORMAT:
        from geojax.methods.models.migration import (
            upgrade_arrays,
        )  # it loads the parts of all methods

        fitted = upgrade_arrays(pipeline, arrays)
    else:
        fitted = join_tree(manifest["fitted"], arrays)
        del fitted["features"]
    seen = frozenset(manifest.get("seen", ()))
    return Model(method, classes=classes, versions=manifest["descriptors"], seen=seen, **fitted)


def _settings(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["format"] == FORMAT:
        return manifest["settings"]
    from geojax.methods.models.migration import upgrade_settings

    return upgrade_settings(manifest)


def _built_in(name: str, settings: dict[str, Any]) -> Method:
    weights = Path(settings.get("descriptor.encoder.weights", ""))
    if weights.is_absolute() and not weights.exists():
        del settings["descriptor.encoder.weights"]  # the usual ones serve, if their checksum fits
    try:
        return configure(registry.built_in(name), settings)
    except UsageError as error:
        raise StorageError(str(error)) from error


def _stored_or_installed(manifest: dict[str, Any], arrays: dict[str, Any]) -> Method:
    name, versions = manifest["method"], manifest["descriptors"]
    if "features" in versions and "composition" not in versions:
        return compose(FeatureTable(**join_tree(manifest["fitted"], arrays)["features"]), name=name)
    if name in registry.installed_names():
        return make_method(name)
    raise UsageError(
        f"it was made with your own method {name}, whose code is not stored: "
        "pass that again, as --method module:name or as method="
    )


def _own_method(method: Method, stored: Any) -> Method:
    """If its code has changed, it may lack some of the stored settings. The versions then tell."""
    return configure(method, {k: v for k, v in stored.items() if k in method.settings})
