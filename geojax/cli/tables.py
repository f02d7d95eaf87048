"""The files that commands write. Each replaces its own earlier output, and nothing else."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from geojax.errors import UsageError
from geojax.files import check_replaceable, replacing, write_csv

if TYPE_CHECKING:
    from geojax.data.extraction import Descriptions
    from geojax.data.records import Member
    from geojax.evaluation.results import Classification, Evaluation, Retrieval

# How each header starts, which is also how an earlier output is known.
DESCRIPTORS = ("path", "d0")
CONFUSION = ("true class",)
RANKINGS = ("query", "rank", "path", "distance")
PREDICTIONS = ("path", "label", "probability", "unfamiliar")
CLUSTERS = ("path", "cluster", "representative")
SCORED = ("repeat", "path", "label", "predicted", "probability")
SPLITS = ("path", "label", "split", "repeat 1")


def check_output(path: Path, headers: list[tuple[str, ...]], overwrite: bool) -> None:
    own = {".csv": [",".join(f'"{cell}"' for cell in header).encode() for header in headers]}
    if DESCRIPTORS in headers:
        own[".npz"] = [b"paths.npy"]
    if path.suffix.lower() not in own:
        raise UsageError(f"{path}: the output must end in {' or '.join(own)}")
    check_replaceable(path, own[path.suffix.lower()], 64, overwrite)


def write_descriptors(path: Path, found: "Descriptions[np.ndarray]") -> None:
    if path.suffix.lower() == ".csv":
        header = [*DESCRIPTORS, *(f"d{column}" for column in range(1, found.descriptors.shape[1]))]
        rows = zip(found.paths, found.descriptors, strict=True)
        write_csv(path, header, ([name, *row.tolist()] for name, row in rows))
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, paths=np.array(found.paths), descriptors=found.descriptors)


def write_confusion(path: Path, result: "Classification") -> None:
    counts = zip(result.classes, result.confusion.tolist(), strict=True)
    write_csv(path, [*CONFUSION, *result.classes], ([name, *row] for name, row in counts))


def write_rankings(path: Path, result: "Retrieval") -> None:
    rows = (
        (ranking.query, place + 1, neighbour, ranking.distances[place])
        for ranking in result.rankings
        for place, neighbour in enumerate(ranking.paths)
    )
    write_csv(path, RANKINGS, rows)


def write_splits(path: Path, result: "Evaluation", root: Path) -> None:
    """A label file for the first repeat's split, with a further column for each repeat."""

    def row(sides: "tuple[Member, ...]") -> list[str]:
        first, parts = sides[0], [side.split or "val" for side in sides]
        name = Path(first.shape).relative_to(root).as_posix()
        return [name, str(first.label), parts[0], *parts, first.group or "", first.subclass or ""]

    repeats = (f"repeat {number}" for number in range(2, len(result.splits) + 1))
    rows = map(row, zip(*result.splits, strict=True))
    write_csv(path, [*SPLITS, *repeats, "group", "subclass"], rows)
