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
    places = [
        [part for part in shape.relative_to(root).parts[:-1] if not split_named(part)]
        for shape in shapes
    ]
    # Unpacking an archive often wraps the collection in one more folder.
    while len({place[0] for place in places if place}) == 1 and max(map(len, places)) > 1:
        places = [place[1:] for place in places]
    return [
        Member(shape, place[0] if place else None, split_by_folder(root, shape))
        for shape, place in zip(shapes, places, strict=True)
    ]


def split_by_folder(root: Path, shape: Path) -> str | None:
    """The split that the innermost such folder under `root` names: train, test, val or None."""
    return next(filter(None, map(split_named, reversed(shape.relative_to(root).parts[:-1]))), None)


def _is_hidden_or_system(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _SYSTEM_FILES
