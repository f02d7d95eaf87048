"""The classes and splits that the places of shapes in their folders imply."""

from collections.abc import Sequence
from pathlib import Path

from geojax.data.records import Member, split_named
from geojax.mesh.io.archives import on_disk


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
    """Each shape's folders, with the split that each names.

    An archive under `root` is no class, nor is a folder in it: it may be the collection's download.
    """
    paths = [shape.relative_to(root).parts[:-1] for shape in shapes]
    loose = {path: on_disk(root.joinpath(*path, "_")).parent for path in set(paths)}
    if root.is_dir():
        paths = [loose[path].relative_to(root).parts for path in paths]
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
