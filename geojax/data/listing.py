"""Finding the shapes under a folder or in an archive, and saying what else is there."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from geojax._base.errors import ShapeError, one_line, some_of
from geojax._base.files import real_path
from geojax.data.exclusions import Exclusions
from geojax.data.records import Failure
from geojax.mesh.io.archives import is_archive, list_archive, status_of
from geojax.mesh.io.formats import UNREAD, format_of, is_shape_file

_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class Listing:
    """What a folder holds: its `shapes`, `notes` on the `others`, and unreadable folders."""

    shapes: tuple[Path, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    others: tuple[Path, ...]


def holds_files(path: Path) -> bool:
    """Whether the path is that of a folder or of a ZIP archive."""
    return path.is_dir() or (is_archive(path) and status_of(path) is not None)


def list_shapes(root: Path, exclusions: Exclusions | None = None) -> Listing:
    """Every shape file under `root`, in archives too, sorted and without the `exclusions`.

    Links are followed, but not in circles. An archive that does not open is listed as a shape, so
    that reading it gives the cause.
    """
    excluded, failures = exclusions or Exclusions(root), list[Failure]()
    shapes, strays, left_out = list[Path](), list[Path](), list[Path]()
    files = _walk(root, excluded, strays, left_out, failures) if root.is_dir() else [root]
    for file in files:
        is_open = is_archive(file) and not (
            file != root and _is_skipped(file, file.parent, excluded)
        )
        members = _members(file) if is_open else [file]
        usable = [m for m in members if is_shape_file(m) or (is_open and is_archive(m))]
        wanted = {m for m in usable if not _is_hidden(m, file.parent)}
        for member in members:
            (left_out if member in excluded else shapes if member in wanted else strays).append(
                member
            )
    notes = _stray_notes([stray.relative_to(root) for stray in strays])
    notes += excluded_notes(excluded, left_out)
    return Listing(tuple(sorted(shapes)), notes, tuple(failures), tuple(sorted(strays)))


def excluded_notes(exclusions: Exclusions, left_out: Sequence[Path]) -> tuple[str, ...]:
    """A note on the files and folders that were `left_out` by these `exclusions`, if any."""
    names = some_of(sorted(path.relative_to(exclusions.root) for path in left_out), 3) or "nothing"
    return (f"excluded by {' '.join(exclusions.patterns)}: {names}",) if exclusions.patterns else ()


def _walk(
    root: Path,
    excluded: Exclusions,
    hidden: list[Path],
    left_out: list[Path],
    failures: list[Failure],
) -> Iterator[Path]:
    """Yield the files. The folders that are not entered go into one of the three lists."""

    def unreadable(error: OSError) -> None:
        failures.append(Failure(error.filename, one_line(error)))

    can_return = any(pattern.startswith("!") for pattern in excluded.patterns)
    for place, names, files in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(place)
        ancestors = {real_path(root / up) for up in (folder / "_").relative_to(root).parents}
        entered = []
        for name in names:
            if excluded.holds(folder / name, is_folder=True) and not can_return:
                left_out.append(folder / name)
            elif _is_hidden(folder / name, folder):
                hidden.append(folder / name)
            elif real_path(folder / name) not in ancestors:
                entered.append(name)
        names[:] = entered
        yield from (folder / name for name in files)


def _members(archive: Path) -> list[Path]:
    try:
        return list_archive(archive)
    except ShapeError:
        return [archive]


def _is_skipped(path: Path, top: Path, excluded: Exclusions) -> bool:
    return _is_hidden(path, top) or path in excluded


def _is_hidden(path: Path, top: Path) -> bool:
    """Whether any name on the way down from `top` is hidden, or the system's."""
    names = path.parts[len(top.parts) :]
    return any(name.startswith(".") or name.casefold() in _SYSTEM_FILES for name in names)


def _stray_notes(strays: Sequence[Path]) -> tuple[str, ...]:
    def counted(paths: Sequence[Path]) -> str:
        kinds = Counter(f".{kind}" if (kind := format_of(path)) else "other" for path in paths)
        return ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())

    unread = {p for p in strays if format_of(p) in UNREAD and not _is_hidden(p, Path())}
    others, notes = sorted(set(strays) - unread), []
    if unread:
        notes.append(
            f"passed over shapes or archives in unread formats: {counted(sorted(unread))}"
            "; export them as STEP, STL or glTF, or pack them as ZIP"
        )
    if others:
        kinds = f" ({counted(others)})" if len(others) > 5 else ""
        notes.append(f"passed over what is not a shape: {some_of(others)}{kinds}")
    return tuple(notes)
