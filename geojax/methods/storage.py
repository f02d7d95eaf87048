"""A model as a folder: `model.json`, and the arrays in an `.npz` that it names. No pickles."""

import hashlib
import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from geojax.errors import GeojaxError, StorageError, UsageError, one_line
from geojax.files import PathLike, check_reachable, naming, replacing
from geojax.mesh.units import Unit
from geojax.methods.model import Model
from geojax.methods.registry import make_method
from geojax.settings import flatten, leaves, nest

FORMAT = 2
MANIFEST = "model.json"

# The settings that format 1 lacks, at the values under which it answers as it did.
_BEFORE_FORMAT_2 = {
    "loading.convert_units": False,
    "loading.remove_debris": False,
    "least_distance": 0.0,
}
_ARRAYS = re.compile(r"arrays-[0-9a-f]{16}\.npz")


def save_model(model: Model, folder: PathLike, *, overwrite: bool = False) -> None:
    check_destination(Path(folder), overwrite)
    with naming(Path(folder)):
        write_model(model, Path(folder))


def check_destination(folder: Path, overwrite: bool) -> None:
    check_reachable(folder)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: is a file, and a model is a folder")
    if not overwrite and any(not path.name.startswith(".") for path in folder.glob("*")):
        held = "another model" if (folder / MANIFEST).exists() else "other files"
        raise UsageError(f"{folder}: holds {held}; choose another folder, or pass --overwrite")


def write_model(model: Model, folder: Path, run_id: str | None = None) -> None:
    """The manifest is written last, so a model that was there stays whole until this one is."""
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **dict(leaves(model.fitted)))
    arrays_name = _name_for(packed.getvalue())
    manifest = {
        "format": FORMAT,
        "method": model.method.name,
        "settings": flatten(model.method),
        "descriptors": model.versions,
        "classes": model.classes,
        "arrays": arrays_name,
        "run": run_id,
        "seen": sorted(model.seen),
    }
    with replacing(folder / arrays_name) as scratch:
        scratch.write_bytes(packed.getvalue())
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=2) + "\n")
    for path in folder.iterdir():
        if _ARRAYS.fullmatch(path.name) and path.name != arrays_name:
            path.unlink()


def load_model(folder: PathLike) -> Model:
    """Open a stored model, on any number of devices."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        cause = f"has no {MANIFEST}: if training was interrupted, run it again"
        raise StorageError(f"{folder}: {cause if folder.exists() else 'no such model'}")
    try:
        return _read(folder, json.loads((folder / MANIFEST).read_bytes()))
    except GeojaxError as error:
        raise StorageError(f"{folder}: {error}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(
            f"{folder}: the model is damaged ({one_line(error)}): train it with --overwrite"
        ) from error


def opened(model: Model | PathLike, units: Unit | None = None) -> Model:
    return (model if isinstance(model, Model) else load_model(model)).in_units(units)


def _read(folder: Path, manifest: dict[str, Any]) -> Model:
    if manifest["format"] > FORMAT:
        raise StorageError(f"has format {manifest['format']}, from a newer geojax: upgrade")
    packed = (folder / Path(manifest["arrays"]).name).read_bytes()
    if _name_for(packed) != manifest["arrays"]:
        raise ValueError("its arrays do not match their checksum")
    settings = manifest["settings"]
    if manifest["format"] < 2:
        known = flatten(make_method(manifest["method"]))
        settings |= {name: value for name, value in _BEFORE_FORMAT_2.items() if name in known}
    weights = Path(settings.get("descriptor.weights", ""))
    if weights.is_absolute() and not weights.exists():
        del settings["descriptor.weights"]  # the usual ones serve, if they have the same checksum
    method = make_method(manifest["method"], settings)
    with np.load(io.BytesIO(packed)) as arrays:
        fitted = nest(arrays)
    seen = frozenset(manifest.get("seen", ()))
    return Model(method, fitted, tuple(manifest["classes"]), manifest["descriptors"], seen)


def _name_for(packed: bytes) -> str:
    return f"arrays-{hashlib.sha256(packed).hexdigest()[:16]}.npz"
