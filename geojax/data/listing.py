"""Find the shape files in a folder or an archive, and report what else is there."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from geojax._base.errors import ShapeError, abbreviate, one_line
from geojax._base.files import real_path
from geojax.data.exclusions import Exclusions
from geojax.data.face_label_files import is_label_file
from geojax.data.records import Failure
from geojax.mesh.io.archives import is_archive, list_archive, status_of
from geojax.mesh.io.formats import UNREAD, format_of, is_shape_file

# The files and folders that operating systems and file servers add, in lower case.
_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class Listing:
    """The contents of a folder.

    Attributes:
        shapes: The shape files, sorted.
        notes: What was passed over or excluded, for the user.
        failures: The folders that could not be read.
        others: The files that are not shapes, and the hidden files and folders.
    """

    shapes: tuple[Path, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    others: tuple[Path, ...]


def holds_files(path: Path) -> bool:
    """Return whether `path` is a folder or an existing ZIP archive."""
    return path.is_dir() or (is_archive(path) and status_of(path) is not None)


def list_shapes(root: Path, exclusions: Exclusions | None = None) -> Listing:
    """List every shape file under `root`, in archives too, sorted and without the `exclusions`.

    Links are followed, but not in circles. An archive that does not open is listed as a shape, so
    that reading it gives the cause.
    """
    excluded, failures = exclusions or Exclusions(root), list[Failure]()
    shapes, non_shapes, left_out = list[Path](), list[Path](), list[Path]()
    files = _walk(root, excluded, non_shapes, left_out, failures) if root.is_dir() else [root]
    for file in files:
        is_skipped = file != root and (_is_hidden(file, file.parent) or file in excluded)
        is_opened = is_archive(file) and not is_skipped
        for path in _files_in_archive(file) if is_opened else [file]:
            is_shape = is_shape_file(path) or (is_opened and is_archive(path))
            kept = shapes if is_shape and not _is_hidden(path, file.parent) else non_shapes
            (left_out if path in excluded else kept).append(path)
    notes = _non_shape_notes([p.relative_to(root) for p in non_shapes if not is_label_file(p)])
    notes += excluded_notes(excluded, left_out)
    return Listing(tuple(sorted(shapes)), notes, tuple(failures), tuple(sorted(non_shapes)))


def excluded_notes(exclusions: Exclusions, left_out: Sequence[Path]) -> tuple[str, ...]:
    """Return a note that names the paths which were `left_out`, or none if there is no pattern."""
    names = (
        abbreviate(sorted(path.relative_to(exclusions.root) for path in left_out), 3) or "nothing"
    )
    return (f"excluded by {' '.join(exclusions.patterns)}: {names}",) if exclusions.patterns else ()


def _walk(
    root: Path,
    excluded: Exclusions,
    hidden: list[Path],
    left_out: list[Path],
    failures: list[Failure],
) -> Iterator[Path]:
    """Yield every file under `root`, following links but not cycles of links.

    Each folder that is skipped is appended to `hidden`, to `left_out` if it is excluded, or to
    `failures` if it cannot be read. An excluded folder is still entered if a `!` pattern could
    bring back one of its files.
    """

    def record_failure(error: OSError) -> None:
        failures.append(Failure(error.filename, one_line(error)))

    has_negation = any(pattern.startswith("!") for pattern in excluded.patterns)
    # For each folder that is yet to be entered: the real paths from the root down to it.
    trails: dict[Path, tuple[Path, ...]] = {root: (real_path(root),)}
    for current, names, files in os.walk(root, onerror=record_failure, followlinks=True):
        trail, entered = trails.pop(folder := Path(current)), []
        for name in names:
            if excluded.excludes(folder / name, is_folder=True) and not has_negation:
                left_out.append(folder / name)
            elif _is_hidden(folder / name, folder):
                hidden.append(folder / name)
            elif (real := real_path(folder / name)) not in trail:
                trails[folder / name] = (*trail, real)
                entered.append(name)
        names[:] = entered
        yield from (folder / name for name in files)


def _files_in_archive(archive: Path) -> list[Path]:
    """Return the files in an `archive`, or the archive itself if it cannot be opened."""
    try:
        return list_archive(archive)
    except ShapeError:
        return [archive]


def _is_hidden(path: Path, top: Path) -> bool:
    """Return whether any part of `path` below the folder `top` is a dot file or a system file."""
    names = path.parts[len(top.parts) :]
    return any(name.startswith(".") or name.casefold() in _SYSTEM_FILES for name in names)


def _non_shape_notes(non_shapes: Sequence[Path]) -> tuple[str, ...]:
    """Return one note on the files in unsupported 3D formats, and one on all other non-shapes."""

    def count_by_format(paths: Sequence[Path]) -> str:
        kinds = Counter(f".{kind}" if (kind := format_of(path)) else "other" for path in paths)
        return ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())

    unread = {p for p in non_shapes if format_of(p) in UNREAD and not _is_hidden(p, Path())}
    others, notes = sorted(set(non_shapes) - unread), []
    if unread:
        notes.append(
            f"passed over shapes or archives in unread formats: {count_by_format(sorted(unread))}"
            "; export them as STEP, STL or glTF, or pack them as ZIP"
        )
    if others:
        kinds = f" ({count_by_format(others)})" if len(others) > 5 else ""
        notes.append(f"passed over what is not a shape: {abbreviate(others)}{kinds}")
    return tuple(notes)
