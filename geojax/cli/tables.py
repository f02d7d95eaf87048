"""The CSV tables that commands write."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geojax._base.files import write_csv
from geojax._base.outputs import Output

if TYPE_CHECKING:
    from geojax.copies.results import Duplicates
    from geojax.data.records import Member
    from geojax.evaluation.results import Classification, Evaluation, Retrieval
    from geojax.methods.models.results import Matches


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


def write_matches(out: Output, matches: "Matches") -> None:
    """Write a row for each result of each query of a search."""
    rows: Iterable[list[Any]] = (
        [
            *(ranking.query, rank + 1, path, ranking.parts[rank] or "", ranking.distances[rank]),
            *(_rounded(ranking.dimensions[rank]) if ranking.dimensions else ("", "", "")),
            *(ranking.fits, matches.stale.get(path, "")),
        ]
        for ranking in matches
        for rank, path in enumerate(ranking.paths)
    )
    header = "query", "rank", "path", "part", "distance", "length_mm", "width_mm", "height_mm"
    write_table(out, (*header, "fits", "stale"), rows)


def write_duplicates(out: Output, result: "Duplicates") -> None:
    """Write a row for each file in a group of duplicates, and then one for each related pair.

    Each row compares `path` with `compared_with`: its group's first file, or the file that it
    equals byte for byte.
    """
    rows: list[Sequence[str | float]] = []
    for number, group in enumerate(result.groups, 1):
        for copy in group:
            relation = "identical" if copy.identical_to else "duplicate"
            other = copy.identical_to or group[0].path
            named = ("first", "") if copy is group[0] else (relation, other)
            measures = (
                (1.0, False, 0.0)
                if copy.identical_to
                else (copy.scale, copy.mirrored, copy.deviation)
            )
            rows.append((number, copy.path, *named, *measures, ""))
    for pair in result.related:
        # A part is named before the file that holds it, and any other file after its original.
        other, path = pair.paths[::-1] if pair.relation == "part" else pair.paths
        measures = pair.scale, pair.mirrored, pair.deviation
        rows.append(("", path, pair.relation, other, *measures, pair.part or ""))
    header = "group", "path", "relation", "compared_with", "scale", "mirrored", "deviation_mm"
    write_table(out, (*header, "part"), rows)


def write_inspections(out: Output, reports: Iterable[dict[str, Any]]) -> None:
    """Write a row for each of the JSON `reports` of `inspect`."""

    def row(report: dict[str, Any]) -> list[str | float]:
        surface, parts = report["surface"], sum(report["parts"].values()) or 1
        counts = report["vertices"], report["faces"], parts, report["unit"] or ""
        sizes = _rounded([*surface["extent"], surface["area"]])
        repairs = "; ".join(f"{kind}: {count}" for kind, count in report["repairs"].items())
        return [report["path"], *counts, *sizes, repairs]

    header = "path", "vertices", "faces", "parts", "unit", "x_mm", "y_mm", "z_mm", "area_mm2"
    write_table(out, (*header, "repairs"), map(row, reports))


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


def _rounded(numbers: Iterable[float]) -> list[float]:
    """Round measured `numbers` to six significant digits, which is what most files hold."""
    return [float(f"{number:.6g}") for number in numbers]
