"""Read and write an index as a folder, in which `index.json` names the subfolder with its state.

An update writes a new subfolder and then replaces that one file, so a reader or an interruption
meets the old state or the new, and never a mixture.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from geojax._base.errors import StorageError, UsageError, one_line
from geojax._base.files import (
    PathLike,
    check_reachable,
    clear_scratch,
    errors_name_path,
    real_path,
    replacing,
)
from geojax.data.tables.label_columns import Columns
from geojax.descriptors import fingerprint
from geojax.learning.neighbours.candidates import read_faiss_index, write_faiss_index
from geojax.learning.neighbours.diffusion import NeighbourGraph
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.methods.building import MethodLike
from geojax.methods.models.loading import load_model, needs_code
from geojax.methods.models.model import Model
from geojax.methods.models.storage import write_model
from geojax.retrieval.gallery import Gallery
from geojax.retrieval.index import Index
from geojax.retrieval.locations import path_exists
from geojax.retrieval.rules import PLAIN_RULES, SearchRules
from geojax.retrieval.scope import Scope

FORMAT = 3  # of `index.json` and the arrays; the model inside has a format of its own
MANIFEST = "index.json"
REVIEW = "review.sqlite"  # what people decide in the web app; no update touches it

# About how many files are looked for, to tell whether the shapes have moved with the index.
_ROOT_SAMPLE = 100
# What reading an absent, damaged or foreign file can raise.
_DAMAGE_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, StorageError)
_STATE_FOLDER = re.compile(r"state-[0-9a-f]{32}")


def open_index(folder: PathLike, method: MethodLike = None) -> Index:
    """Open a stored index. It keeps answering from this state, whatever updates follow.

    Args:
        folder: Where `index` stored it.
        method: For an index of your own method: that method, since no code is stored. An
            installed entry point needs none, and ready features only for new queries.

    Returns:
        The index.

    Raises:
        StorageError: It is absent, damaged or from a newer geojax.

    Example:
        >>> import geojax
        >>> _ = geojax.index(geojax.write_creatures("shapes", poses=4), "wks", out="index")
        >>> len(geojax.open_index("index"))
        24
    """
    folder = Path(folder)
    if not is_index(folder):
        cause = "holds no index: if indexing was interrupted, run it again"
        raise StorageError(f"{folder}: {cause if folder.exists() else 'no such index'}")
    while True:
        manifest = (folder / MANIFEST).read_bytes()
        try:
            return _read_state(folder, json.loads(manifest), method)
        except _DAMAGE_ERRORS as error:
            if manifest == (folder / MANIFEST).read_bytes():  # else an update has just replaced it
                raise StorageError(
                    f"{folder}: the index cannot be opened ({one_line(error)}); "
                    "`geojax index --overwrite` builds it again"
                ) from error


def is_index(folder: Path) -> bool:
    """Return whether a `folder` holds an index, and not another program's `index.json`."""
    return (folder / MANIFEST).is_file() and any(
        _STATE_FOLDER.fullmatch(p.name) for p in folder.iterdir()
    )


def stored_root(folder: Path) -> Path | None:
    """Return the folder of shapes that the index in a `folder` was made of, or None if unknown."""
    with suppress(*_DAMAGE_ERRORS):
        return Path(_read_manifest(folder)["root"])
    return None


def index_needs_code(folder: Path) -> bool:
    """Return whether the index in a `folder` was made with the user's own method."""
    with suppress(*_DAMAGE_ERRORS):
        return needs_code(folder / Path(_read_manifest(folder)["state"]).name)
    return False


@contextmanager
def lock_for_update(folder: Path, overwrite: bool) -> Iterator[None]:
    """Create and lock an index's `folder`, and remove outdated states when the block ends.

    A folder that holds other files is refused unless `overwrite` is set.
    """
    check_reachable(folder)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: is a file, and an index is a folder")
    names = (path.name for path in folder.glob("[!.]*"))
    others = (n for n in names if not (_STATE_FOLDER.fullmatch(n) or n.startswith(REVIEW)))
    if not (overwrite or is_index(folder)) and any(others):
        raise UsageError(f"{folder}: holds other files; choose another folder, or pass --overwrite")
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        with errors_name_path(folder):
            real_path(folder).mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout:
        raise StorageError(f"{folder}: another process is updating it") from None
    try:
        yield
    finally:
        _clear_leftovers(folder)
        lock.release()


def write_index(index: Index, folder: Path) -> None:
    """Store an `index` as the `folder`'s present state. The caller must hold `lock_for_update`."""
    with errors_name_path(folder):
        _write_state(index, folder)


def _read_manifest(folder: Path) -> dict[str, Any]:
    """Return the contents of `index.json` in a `folder`."""
    return json.loads((folder / MANIFEST).read_bytes())


def _clear_leftovers(folder: Path) -> None:
    """Delete the earlier states in a `folder`, and whatever a killed update left there."""
    clear_scratch(folder)
    with suppress(*_DAMAGE_ERRORS):
        present = _read_manifest(folder)["state"] if (folder / MANIFEST).exists() else None
        for path in folder.iterdir():
            if _STATE_FOLDER.fullmatch(path.name) and path.name != present:
                shutil.rmtree(path, ignore_errors=True)  # Windows keeps what a reader has open


def _write_state(index: Index, folder: Path) -> None:
    """Write an `index` to a new state folder, flush it to disk, and point `index.json` to it."""
    state, gallery = folder / f"state-{uuid.uuid4().hex}", index.gallery
    ranker, scope = gallery.ranker, index.scope
    write_model(index.model.stored(), state)
    shapes = {
        "names": gallery.names,
        "digests": index.digests,
        "parts": list(gallery.parts.items()),
        "failures": dict(sorted(index.failed.items())),
    }
    (state / "shapes.json").write_text(json.dumps(shapes))
    graph = ranker.graph._asdict() if ranker.graph else {}
    arrays = {**ranker.gallery._asdict(), "radii": gallery.radii, **graph, **gallery.additions}
    for name, array in arrays.items():
        if array is not None:
            np.save(state / f"{name}.npy", array, allow_pickle=False)
    if ranker.faiss_index:
        write_faiss_index(ranker.faiss_index, state / "finder.faiss")
    manifest = {
        "format": FORMAT,
        "state": state.name,
        "seed": index.seed,
        "root": gallery.root and str(gallery.root),
        "root_from_here": gallery.root and _relative_path(gallery.root, folder),
        "labels": scope.labels and str(scope.labels),
        "labels_from_here": scope.labels and _relative_path(scope.labels, folder),
        "columns": scope.columns,
        "exclude": scope.exclude,
        "parts": scope.parts,
        "text": scope.text,
        "scans": scope.scans,
        "additions": list(gallery.additions),
        "two_orders": gallery.has_two_orders,
        "rules": gallery.rules._asdict(),
        "versions": index.versions,
        "adaptive": index.adaptive,
        "mounts": index.mounts,
        "finder": bool(ranker.faiss_index),
    }
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=2) + "\n")
        for path in (*state.iterdir(), scratch):
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _read_state(folder: Path, manifest: dict[str, Any], method: MethodLike) -> Index:
    """Build the `Index` that a `manifest` describes. Its arrays are memory-mapped."""
    if manifest["format"] > FORMAT:
        raise ValueError(f"its format {manifest['format']} is from a newer geojax: upgrade")
    state = folder / Path(manifest["state"]).name

    def array(name: str) -> np.ndarray:
        return np.asarray(np.load(state / f"{name}.npy", mmap_mode="r"))

    model, shapes = load_model(state, method), json.loads((state / "shapes.json").read_bytes())
    settings = model.pipeline.ranking
    if manifest["format"] == 1:
        embedding = _split_off_fingerprints(array("vectors"), model)
    else:
        embedding = Embedding(
            array("vectors"), array("fingerprints") if settings.copies_first else None
        )
    graph = NeighbourGraph(*map(array, NeighbourGraph._fields)) if settings.neighbours else None
    faiss_index = read_faiss_index(state / "finder.faiss") if manifest["finder"] else None
    ranker = Ranker(embedding, settings, graph, faiss_index)
    root = _find_root(folder, manifest, shapes["names"])
    labels = None
    if manifest.get("labels"):
        beside = real_path(folder / manifest["labels_from_here"])
        labels = beside if beside.is_file() else Path(manifest["labels"])
    columns, exclude = Columns(*manifest.get("columns", ())), tuple(manifest.get("exclude", ()))
    flags = (manifest.get(key, False) for key in ("parts", "text", "scans"))
    additions = {name: array(Path(name).name) for name in manifest.get("additions", ())}
    parts, two_orders = dict(shapes.get("parts", ())), manifest.get("two_orders", False)
    rules = SearchRules(**manifest["rules"]) if "rules" in manifest else PLAIN_RULES
    return Index(
        model=model,
        seed=manifest["seed"],
        gallery=Gallery(
            root, shapes["names"], array("radii"), ranker, parts, additions, two_orders, rules
        ),
        digests=shapes["digests"],
        scope=Scope(labels, columns, exclude, *flags),
        mounts=tuple(manifest.get("mounts", ())),
        failed=shapes.get("failures", {}),  # the older key `failed` is ignored, which retries those
        versions=manifest.get("versions", {}),
        adaptive=tuple(manifest.get("adaptive", ())),
    )


def _split_off_fingerprints(vectors: np.ndarray, model: Model) -> Embedding:
    """Separate the fingerprints from the `vectors` of a format-1 index.

    In that format, the vectors of `fused` end in the fingerprint divided by 100.
    """
    if model.method.name != "fused" or model.classes:
        return Embedding(vectors)
    features, scaled = np.hsplit(vectors, [-fingerprint.LENGTH])
    fingerprints = 100 * scaled if model.pipeline.ranking.copies_first else None
    return Embedding(np.ascontiguousarray(features), fingerprints)


def _find_root(folder: Path, manifest: dict[str, Any], names: list[str]) -> Path | None:
    """Return the folder of the shapes: at its old place relative to the index if they are found
    there, and otherwise at its stored absolute path.
    """
    if manifest["root"] is None:
        return None
    beside = real_path(folder / manifest["root_from_here"])
    sample = names[:: 1 + len(names) // _ROOT_SAMPLE]
    moved = any(path_exists(beside / name) for name in sample)
    return beside if moved else Path(manifest["root"])


def _relative_path(root: Path, folder: Path) -> str:
    """Return `root` relative to the index `folder`, or absolute if it is on another drive."""
    here = real_path(folder)
    return Path(os.path.relpath(root, here)).as_posix() if root.drive == here.drive else str(root)
