"""A model as a folder: `model.json`, and the arrays in an `.npz` that it names. No pickles."""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import StorageError, UsageError
from geojax._base.files import check_reachable, replacing
from geojax.methods.models.trees import split_tree

FORMAT = 3
MANIFEST = "model.json"

_ARRAYS = re.compile(r"arrays-[0-9a-f]{16}\.npz")


class StoredModel(NamedTuple):
    """A model as plain data.

    Attributes:
        method: The method's name.
        needs_code: Whether it is the user's own, so that its name is not enough to build it.
        settings: All its settings, by their dotted names.
        versions: The version of each descriptor.
        classes: The labels that it knows.
        seen: The start of each training shape's digest.
        fitted: All that was learned, as a tree of arrays.
    """

    method: str
    needs_code: bool
    settings: Mapping[str, Any]
    versions: Mapping[str, int | str]
    classes: tuple[str, ...]
    seen: frozenset[str]
    fitted: Mapping[str, Any]


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse a `folder` for a model if it holds anything, unless that is to be overwritten."""
    check_reachable(folder)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: is a file, and a model is a folder")
    if not overwrite and any(not path.name.startswith(".") for path in folder.glob("*")):
        held = "another model" if (folder / MANIFEST).exists() else "other files"
        raise UsageError(f"{folder}: holds {held}; choose another folder, or pass --overwrite")


def write_model(model: StoredModel, folder: Path, run_id: str | None = None) -> None:
    """Write a `model`, with the digest of the run that made it.

    The manifest is written last, so a model that was in the `folder` stays whole until this is.
    """
    structure, arrays = split_tree(model.fitted)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    arrays_name = _name_for(packed.getvalue())
    manifest = {
        "format": FORMAT,
        "method": model.method,
        "needs_code": model.needs_code,
        "settings": model.settings,
        "descriptors": model.versions,
        "classes": model.classes,
        "arrays": arrays_name,
        "run": run_id,
        "seen": sorted(model.seen),
        "fitted": structure,
    }
    with replacing(folder / arrays_name) as scratch:
        scratch.write_bytes(packed.getvalue())
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=2) + "\n")
    for path in folder.iterdir():
        if _ARRAYS.fullmatch(path.name) and path.name != arrays_name:
            path.unlink()


def read_files(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest of the model in a `folder`, and its arrays, in any format up to this one."""
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] > FORMAT:
        raise StorageError(f"has format {manifest['format']}, from a newer geojax: upgrade")
    packed = (folder / Path(manifest["arrays"]).name).read_bytes()
    if _name_for(packed) != manifest["arrays"]:
        raise ValueError("its arrays do not match their checksum")
    with np.load(io.BytesIO(packed)) as arrays:
        return manifest, dict(arrays)


def _name_for(packed: bytes) -> str:
    return f"arrays-{hashlib.sha256(packed).hexdigest()[:16]}.npz"
