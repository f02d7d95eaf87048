"""Finding the file that labels the faces of each shape."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path

from geojax.mesh.io.archives import status_of

# The endings that turn a shape's name into that of its label file. Of two beside one shape, the
# earlier is used, since names of parts say more than numbers, and faces more than edges.
ENDINGS = ("_labels.txt", ".seg", ".eseg")


def is_label_file(path: Path) -> bool:
    """Return whether a file's name is that of labels for faces, MeshCNN's soft ones included."""
    return path.name.casefold().endswith((*ENDINGS, ".seseg"))


def stem_of(shape: Path) -> str:
    """Return a `shape` file's name without its extension, and without `.gz`."""
    return Path(shape.stem).stem if shape.suffix.lower() == ".gz" else shape.stem


def files_near(shapes: Iterable[Path]) -> list[Path]:
    """Return the label files beside the `shapes`, and in a folder `seg` beside their own."""
    wanted = (
        folder / f"{stem_of(shape)}{ending}"
        for shape in shapes
        for folder in (shape.parent, shape.absolute().parent.parent / "seg")
        for ending in ENDINGS
    )
    return [path for path in dict.fromkeys(wanted) if status_of(path)]


def match_label_files(shapes: Sequence[Path], files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Give each of the `files` to the nearest of the `shapes` that has its name.

    So a shape without labels never takes those of a namesake in another folder.

    Returns:
        For each shape that has any, its nearest label files of the preferred form. There are
        several only if the choice is ambiguous, and none if one file fits shapes in two folders.
    """
    by_stem = defaultdict(list)
    for shape in shapes:
        by_stem[stem_of(shape).casefold()].append(shape)
    offers: dict[Path, list[tuple[tuple[int, ...], Path | None]]] = defaultdict(list)
    for file in files:
        name = file.name.casefold()
        for rank, ending in enumerate(ENDINGS):
            named = by_stem.get(name.removesuffix(ending), []) if name.endswith(ending) else []
            nearness = {shape: _nearness(shape, file) for shape in named}
            nearest = [shape for shape in named if nearness[shape] == max(nearness.values())]
            is_clear = len({shape.parent for shape in nearest}) == 1
            for shape in nearest:
                offers[shape].append(((*nearness[shape], -rank), file if is_clear else None))
    best = {shape: max(score for score, _ in own) for shape, own in offers.items()}
    return {s: [f for score, f in own if f and score == best[s]] for s, own in offers.items()}


def _nearness(shape: Path, file: Path) -> tuple[int, int]:
    """Return how many folders two paths share at their start, and how many at their end.

    The second pairs `meshes/train/1.off` with `labels/train/1.seg`.
    """
    own, other = (Path(os.path.abspath(path)).parent.parts for path in (shape, file))  # noqa: PTH100
    return _common_length(own, other), _common_length(own[::-1], other[::-1])


def _common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """Return how many items two sequences share at their start."""
    return sum(takewhile(bool, map(eq, first, second)))
