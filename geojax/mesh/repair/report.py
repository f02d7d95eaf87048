"""The count of the repairs that were made to a shape."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields


def _count(meaning: str) -> int:
    return field(default=0, metadata={"meaning": meaning})


@dataclass(frozen=True)
class Repairs:
    """How often each kind of repair was made. All zero for a clean, fine mesh."""

    slicer_volumes: int = _count("supports and slicers' modifiers or cutters left out")
    unmeshed_faces: int = _count("CAD faces that could not be meshed left as holes")
    polygons: int = _count("polygons cut into triangles")
    non_finite_faces: int = _count("faces on a vertex that is not a finite number removed")
    points: int = _count("points made into a surface")
    unused_vertices: int = _count("unused vertices removed")
    welded_vertices: int = _count("coincident vertices welded")
    zero_area_faces: int = _count("zero-area faces removed")
    repeated_faces: int = _count("repeated or two-sided faces removed")
    crack_vertices: int = _count("vertices moved to close cracks")
    stitches: int = _count("T-junctions stitched")
    non_manifold_edges: int = _count("non-manifold edges joined")
    open_edges: int = _count("boundary edges left open")
    debris: int = _count("small pieces far from the rest removed")
    specks: int = _count("specks removed")
    soup_links: int = _count("links across narrow spaces of a CAD soup")
    touching_pieces: int = _count("pieces joined where they touch")
    bridged_pieces: int = _count("pieces bridged across a gap")
    refined_faces: int = _count("coarse or thin faces divided")

    def made(self) -> dict[str, int]:
        """The counts that are not zero, by name."""
        return {name: count for name, count in vars(self).items() if count}


REPAIR_MEANINGS: dict[str, str] = {kind.name: kind.metadata["meaning"] for kind in fields(Repairs)}


def summarise_repairs(batch: Sequence[Repairs]) -> tuple[str, ...]:
    """One line for each kind of repair, with the number of shapes that had it."""
    shapes = Counter(kind for repairs in batch for kind in repairs.made())
    return tuple(
        f"{meaning} in {shapes[kind]:,} of {len(batch):,} shapes"
        for kind, meaning in REPAIR_MEANINGS.items()
        if shapes[kind]
    )
