"""The counts of the repairs that were made to a shape, and their summary for a batch."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields


def _counter(meaning: str) -> int:
    """Return a dataclass field that counts from 0, with `meaning` as its description for users."""
    return field(default=0, metadata={"meaning": meaning})


@dataclass(frozen=True)
class Repairs:
    """The number of repairs of each kind. All are zero for a clean mesh with short edges."""

    slicer_volumes: int = _counter("supports and slicers' modifiers or cutters left out")
    unmeshed_faces: int = _counter("CAD faces that could not be meshed left as holes")
    polygons: int = _counter("polygons cut into triangles")
    non_finite_faces: int = _counter("faces on a vertex that is not a finite number removed")
    points: int = _counter("points made into a surface")
    unused_vertices: int = _counter("unused vertices removed")
    welded_vertices: int = _counter("coincident vertices welded")
    zero_area_faces: int = _counter("zero-area faces removed")
    repeated_faces: int = _counter("repeated or two-sided faces removed")
    crack_vertices: int = _counter("vertices moved to close cracks")
    stitches: int = _counter("T-junctions stitched")
    non_manifold_edges: int = _counter("non-manifold edges joined")
    open_edges: int = _counter("boundary edges left open")
    debris: int = _counter("small pieces far from the rest removed")
    specks: int = _counter("specks removed")
    soup_links: int = _counter("links across narrow spaces of a CAD soup")
    touching_pieces: int = _counter("pieces joined where they touch")
    bridged_pieces: int = _counter("pieces bridged across a gap")
    refined_faces: int = _counter("coarse or thin faces divided")

    def made(self) -> dict[str, int]:
        """Return the counts that are not zero, by name."""
        return {name: count for name, count in vars(self).items() if count}


# The description of each kind of repair, by the name of its field.
REPAIR_MEANINGS: dict[str, str] = {kind.name: kind.metadata["meaning"] for kind in fields(Repairs)}


# Ends the first line of `summarise_repairs`.
_SUMMARY_END = "shapes were repaired"


def summarise_repairs(batch: Sequence[Repairs]) -> tuple[str, ...]:
    """Return a line that counts a `batch`'s repaired shapes, and one for each kind of repair."""
    shapes = Counter(kind for repairs in batch for kind in repairs.made())
    details = tuple(
        f"{meaning} in {shapes[kind]:,} of {len(batch):,} shapes"
        for kind, meaning in REPAIR_MEANINGS.items()
        if shapes[kind]
    )
    repaired = sum(bool(repairs.made()) for repairs in batch)
    return (f"{repaired:,} of {len(batch):,} {_SUMMARY_END}", *details) if details else ()


def without_repairs(notes: Iterable[str]) -> list[str]:
    """Return the `notes` without any of the lines that `summarise_repairs` gives."""
    return [note for note in without_repair_details(notes) if _SUMMARY_END not in note]


def without_repair_details(notes: Iterable[str]) -> list[str]:
    """Return the `notes` without the lines on each kind of repair, and say how to see those."""
    details = tuple(f"{meaning} in " for meaning in REPAIR_MEANINGS.values())
    kept = (note for note in notes if not note.removeprefix("queries: ").startswith(details))
    return [f"{n}; --verbose lists how" if n.endswith(_SUMMARY_END) else n for n in kept]
