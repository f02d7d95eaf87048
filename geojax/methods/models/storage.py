"""Storing a model as a folder, with `model.json` and an `.npz` of arrays, and no pickles."""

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

# The format that is written. Formats 1 and 3 were released, and are upgraded as they are read.
FORMAT = 4
# The file that describes a model, and names the file of its arrays.
MANIFEST = "model.json"

# The pattern of that name, which holds a checksum of the arrays.
_ARRAYS_FILE = re.compile(r"arrays-[0-9a-f]{16}\.npz")


class StoredModel(NamedTuple):
    """A model as plain data.

    Attributes:
        method: The method's name.
        needs_code: Whether the method is a user's own, which its name is not enough to build.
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
    """Raise `UsageError` unless a model may be written to `folder`.

    The folder must be absent or empty, unless `overwrite` is set.
    """
    check_reachable(folder)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: is a file, and a model is a folder")
    if not overwrite and any(not path.name.startswith(".") for path in folder.glob("*")):
        held = "another model" if (folder / MANIFEST).exists() else "other files"
        raise UsageError(f"{folder}: holds {held}; choose another folder, or pass --overwrite")


def write_model(model: StoredModel, folder: Path, run_id: str | None = None) -> None:
    """Write a `model` to a `folder`, with `run_id` as the digest of the run that made it.

    The manifest is written last, so an earlier model in the folder stays intact until then.
    """
    structure, arrays = split_tree(model.fitted)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    arrays_name = _arrays_file_name(packed.getvalue())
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
        if _ARRAYS_FILE.fullmatch(path.name) and path.name != arrays_name:
            path.unlink()


def read_files(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the manifest and the arrays of the model in a `folder`, checking their checksum."""
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] > FORMAT:
        raise StorageError(f"has format {manifest['format']}, from a newer geojax: upgrade")
    if manifest["format"] == 2:
        raise StorageError("has format 2, which no release wrote: train it again with --overwrite")
    packed = (folder / Path(manifest["arrays"]).name).read_bytes()
    if _arrays_file_name(packed) != manifest["arrays"]:
        raise ValueError("its arrays do not match their checksum")
    with np.load(io.BytesIO(packed)) as arrays:
        return manifest, dict(arrays)


def _arrays_file_name(packed: bytes) -> str:
    """Return the file name for the `packed` arrays, which holds their checksum."""
    return f"arrays-{hashlib.sha256(packed).hexdigest()[:16]}.npz"
