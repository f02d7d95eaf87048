"""The CSV tables that commands write."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geojax._base.files import write_csv
from geojax._base.outputs import Output

if TYPE_CHECKING:
    from geojax.data.records import Member
    from geojax.evaluation.results import Classification, Evaluation, Retrieval


def write_table(out: Output, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a `header` and `rows` to the CSV file `out`."""
    with out.writing() as scratch:
        write_csv(scratch, header, rows)


def write_confusion(out: Output, classes: Sequence[str], confusion: Any) -> None:
    """Write the `confusion` matrix of some `classes`, with a row for each true class."""
    counts = zip(classes, confusion.tolist(), strict=True)
    write_table(out, ["true class", *classes], ([name, *row] for name, row in counts))


def write_predictions(out: Output, result: "Classification") -> None:
    """Write a row for each scored shape of each repeat of a `result`."""
    write_table(out, ("repeat", "path", "label", "predicted", "probability"), result.predictions)


def write_rankings(out: Output, result: "Retrieval") -> None:
    """Write the ten nearest shapes of each query of a `result`, one to a row."""
    rows = (
        (ranking.query, rank + 1, neighbour, ranking.distances[rank])
        for ranking in result.rankings
        for rank, neighbour in enumerate(ranking.paths)
    )
    write_table(out, ("query", "rank", "path", "distance"), rows)


def write_splits(out: Output, result: "Evaluation", root: Path) -> None:
    """Write the splits of a `result` as a label file, with paths relative to `root`.

    The column `split` holds the first repeat's split, and each repeat has a column of its own too.
    """

    def row(sides: "tuple[Member, ...]") -> list[str]:
        first, parts = sides[0], [side.split or "val" for side in sides]
        name = Path(first.shape).relative_to(root).as_posix()
        return [name, str(first.label), parts[0], *parts, first.group or "", first.subclass or ""]

    repeats = (f"repeat {number + 1}" for number in range(len(result.splits)))
    rows = map(row, zip(*result.splits, strict=True))
    write_table(out, ["path", "label", "split", *repeats, "group", "subclass"], rows)
