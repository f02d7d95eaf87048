"""Infer the class and the split of each shape from the folders that contain it."""

from collections.abc import Sequence
from pathlib import Path

from geojax.data.records import Member, split_named
from geojax.mesh.io.archives import on_disk


def members_by_folder(root: Path, shapes: Sequence[Path]) -> list[Member]:
    """Return a member for each shape under `root`, with the class and split of its folders.

    The class is the outermost folder that is not named for a split.
    """
    classes = [[name for name, split in path if not split] for path in _parse_folders(root, shapes)]
    # Unpacking an archive often wraps the collection in one more folder, which is not a class.
    while len({names[0] for names in classes if names}) == 1 and max(map(len, classes)) > 1:
        classes = [names[1:] for names in classes]
    labels = (names[0] if names else None for names in classes)
    return list(map(Member, shapes, labels, splits_by_folder(root, shapes)))


def splits_by_folder(root: Path, shapes: Sequence[Path]) -> list[str | None]:
    """Return for each shape the split of its innermost folder that is named for one, or None."""
    folders = _parse_folders(root, shapes)
    return [next((split for _, split in reversed(own) if split), None) for own in folders]


def _parse_folders(root: Path, shapes: Sequence[Path]) -> list[list[tuple[str, str | None]]]:
    """Return the folders from `root` down to each shape, as pairs of a name and a split or None.

    An archive under `root` and the folders inside it are omitted. It may be the download of the
    collection, so its name is not a class.
    """
    paths = [shape.relative_to(root).parts[:-1] for shape in shapes]
    if root.is_dir():
        outside_archives = {path: on_disk(root.joinpath(*path, "_")).parent for path in set(paths)}
        paths = [outside_archives[path].relative_to(root).parts for path in paths]
    distinct = set(paths)
    folders = {path[: depth + 1] for path in distinct for depth in range(len(path))}
    splits = {folder: split_named(folder[-1]) for folder in folders}
    trains = (folder for folder in folders if folder[-1].casefold() == "train")
    splits |= {folder: None for folder in trains if _train_is_a_class(folder, distinct)}
    named = {p: [(name, splits[p[: d + 1]]) for d, name in enumerate(p)] for p in distinct}
    return [named[path] for path in paths]


def _train_is_a_class(folder: tuple[str, ...], paths: set[tuple[str, ...]]) -> bool:
    """Return whether a `folder` named `train` is a class, as `bus` is, and not the training split.

    It is a class if no sibling folder is named for a split, its shapes lie as deep as its siblings'
    do, and it shares no subfolder names with them other than those of splits. `paths` holds the
    folders of all shapes.
    """
    parent, name = folder[:-1], folder[-1]
    below = [p[len(parent) :] for p in paths if p[: len(parent)] == parent and p != parent]
    if any(split_named(first) for first, *_ in below if first != name):
        return False
    own, others = set[tuple[str, ...]](), set[tuple[str, ...]]()
    for first, *rest in below:
        (own if first == name else others).add(tuple(n for n in rest if not split_named(n)))
    return bool(set(map(len, own)) & set(map(len, others))) and not (own & others) - {()}
