"""The tables that commands write."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from geojax._base.files import write_csv
from geojax._base.outputs import Output

if TYPE_CHECKING:
    from geojax.data.records import Member
    from geojax.evaluation.results import Classification, Evaluation, Retrieval


def table_output(path: Path | None, kind: str, overwrite: bool) -> Output | None:
    """The CSV file of that `kind` at `path`, or None if none is asked for."""
    return None if path is None else Output(path, kind, (".csv",), overwrite)


def write_table(out: Output, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a `header` and `rows` to the CSV file `out`."""
    with out.writing() as scratch:
        write_csv(scratch, header, rows)


def write_confusion(out: Output, result: "Classification") -> None:
    """Write a `result`'s confusion matrix, with a row for each true class."""
    counts = zip(result.classes, result.confusion.tolist(), strict=True)
    write_table(out, ["true class", *result.classes], ([name, *row] for name, row in counts))


def write_predictions(out: Output, result: "Classification") -> None:
    """Write a row for each scored shape of each repeat of a `result`."""
    write_table(out, ("repeat", "path", "label", "predicted", "probability"), result.predictions)


def write_rankings(out: Output, result: "Retrieval") -> None:
    """Write a row for each of the ten nearest to each query of a `result`."""
    rows = (
        (ranking.query, place + 1, neighbour, ranking.distances[place])
        for ranking in result.rankings
        for place, neighbour in enumerate(ranking.paths)
    )
    write_table(out, ("query", "rank", "path", "distance"), rows)


def write_splits(out: Output, result: "Evaluation", root: Path) -> None:
    """A label file for the first repeat's split, with a further column for each repeat."""

    def row(sides: "tuple[Member, ...]") -> list[str]:
        first, parts = sides[0], [side.split or "val" for side in sides]
        name = Path(first.shape).relative_to(root).as_posix()
        return [name, str(first.label), parts[0], *parts, first.group or "", first.subclass or ""]

    repeats = (f"repeat {number + 1}" for number in range(len(result.splits)))
    rows = map(row, zip(*result.splits, strict=True))
    write_table(out, ["path", "label", "split", *repeats, "group", "subclass"], rows)
