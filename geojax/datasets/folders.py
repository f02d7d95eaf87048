"""Finding the shapes under a folder, and the classes and splits that their places imply."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from geojax.datasets.records import Failure, Member, split_named
from geojax.errors import one_line, some_of
from geojax.files import real_path
from geojax.mesh.io.reading import is_shape_file

_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class Listing:
    """What a folder holds: its shape files, notes on what was skipped, and unreadable folders."""

    shapes: tuple[Path, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]


def list_shapes(root: Path) -> Listing:
    """Every shape file at any depth, in sorted order. Links are followed, but not in circles."""
    shapes: list[Path] = []
    skipped: list[Path] = []
    failures: list[Failure] = []

    def unreadable(error: OSError) -> None:
        failures.append(Failure(error.filename, one_line(error)))

    for place, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(place)
        ancestors = {real_path(root / up) for up in (folder / "_").relative_to(root).parents}
        skipped += [folder / name for name in folders if _is_hidden_or_system(name)]
        folders[:] = [
            name
            for name in folders
            if not _is_hidden_or_system(name) and real_path(folder / name) not in ancestors
        ]
        for name in files:
            is_shape = is_shape_file(Path(name)) and not _is_hidden_or_system(name)
            (shapes if is_shape else skipped).append(folder / name)
    names = sorted(str(stray.relative_to(root)) for stray in skipped)
    notes = (f"passed over what is not a shape: {some_of(names)}",) if skipped else ()
    return Listing(tuple(sorted(shapes)), notes, tuple(failures))


def members_by_folder(root: Path, shapes: Sequence[Path]) -> list[Member]:
    """A member for each shape under `root`, with the class and split that its path implies.

    The class is the first folder that is not named for a split.
    """
    folders = _folders(root, shapes)
    places = [[name for name, split in own if not split] for own in folders]
    # Unpacking an archive often wraps the collection in one more folder.
    while len({place[0] for place in places if place}) == 1 and max(map(len, places)) > 1:
        places = [place[1:] for place in places]
    return [
        Member(shape, place[0] if place else None, split)
        for shape, place, split in zip(shapes, places, splits_by_folder(root, shapes), strict=True)
    ]


def splits_by_folder(root: Path, shapes: Sequence[Path]) -> list[str | None]:
    """For each shape under `root`, the split that its innermost such folder names, or None."""
    folders = _folders(root, shapes)
    return [next((split for _, split in reversed(own) if split), None) for own in folders]


def _folders(root: Path, shapes: Sequence[Path]) -> list[list[tuple[str, str | None]]]:
    """Each shape's folders, with the split that each names."""
    paths = [shape.relative_to(root).parts[:-1] for shape in shapes]
    distinct = set(paths)
    trains = {
        p[: d + 1] for p in distinct for d, name in enumerate(p) if name.casefold() == "train"
    }
    classes = {folder for folder in trains if _is_class(folder, distinct)}
    named = {
        path: [
            (n, None if path[: d + 1] in classes else split_named(n)) for d, n in enumerate(path)
        ]
        for path in distinct
    }
    return [named[path] for path in paths]


def _is_class(folder: tuple[str, ...], paths: set[tuple[str, ...]]) -> bool:
    """Whether a `folder` named `train` is a class like `bus`, given all `paths` of shapes' folders.

    It is if no other split stands beside it, and it is laid out as the folders beside it are, with
    subfolders of its own.
    """
    *parent, name = folder
    below = [
        p[len(parent) :] for p in paths if p[: len(parent)] == folder[:-1] and p != folder[:-1]
    ]
    if any(split_named(first) for first, *_ in below if first != name):
        return False
    own, others = (
        {
            tuple(n for n in rest if not split_named(n))
            for first, *rest in below
            if (first == name) == is_own
        }
        for is_own in (True, False)
    )
    return bool(set(map(len, own)) & set(map(len, others))) and not (own & others) - {()}


def _is_hidden_or_system(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _SYSTEM_FILES
