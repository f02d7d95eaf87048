"""Finding the distinct parts of a file: those that it declares, and those that stand apart."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import compress, count, groupby
from typing import NamedTuple

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.parts.bodies import MAX_BODIES, Bodies, merge_equal_vertices, separate_objects
from geojax.mesh.records import Part, Points, RawMesh, face_areas, rigid_offsets
from geojax.mesh.topology import Labels

# Parts are hashed by the logarithms of their area and variance, in bins of this width. Only parts
# in neighbouring bins are compared as possible copies. It and the next were set by judgement.
_SIZE_STEP = 1e-3
_COPY_TOLERANCE = 1e-4  # how far a copy's points may deviate, as a share of the part's extent
_FLOAT32_ERROR = 4e-7  # the further deviation that float32 causes, as a share of a coordinate


class FoundPart(NamedTuple):
    """A part's name, the indices of its faces in the file's mesh, and its number of copies."""

    name: str
    faces: Labels
    copies: int = 1


def find_parts(raw: RawMesh) -> list[FoundPart]:
    """Return the distinct parts of a shape, with unique names. A single object has none.

    They are the objects that the file declares, the objects that stand apart in space, and the
    separate bodies within each declared node.
    """
    if not len(raw.faces):
        return []
    declared = _declared_parts(raw)
    apart = [] if raw.is_assembly and declared else separate_objects(raw.vertices, raw.faces)
    distinct = _merge_copies(raw, _merge_same_faces([*declared, *_name_objects(raw, apart)]))
    bodies = (
        FoundPart(f"{part.name or 'part'}, body {number}", part.faces[faces], part.copies)
        for part in (_single_node_parts(raw, distinct) if declared else ())
        for number, faces in enumerate(separate_objects(raw.vertices, raw.faces[part.faces]), 1)
    )
    return list(_make_names_unique(_merge_copies(raw, _merge_same_faces([*distinct, *bodies]))))


def part_named(raw: RawMesh, parts: Mapping[str, FoundPart], name: str) -> RawMesh:
    """Return the mesh of the part with this `name`, in the coordinates of the whole shape `raw`.

    `parts` holds the shape's parts by name.
    """
    if (part := parts.get(name)) is None:
        raise ShapeError(f"its file has no part {name!r}")
    used, faces = np.unique(raw.faces[part.faces], return_inverse=True)
    bare = RawMesh(raw.vertices[used], faces.reshape(-1, 3), rounding=raw.rounding)
    return replace(bare, unit=raw.unit, has_cutters=raw.has_cutters, is_cad=raw.is_cad)


def _declared_parts(raw: RawMesh) -> list[FoundPart]:
    """Return the nodes and the top-level objects that the file declares and that count as parts.

    In an assembly, all but flat sheets count. In other files, nodes may be merely the panels of one
    model. So only closed solids that are not boards count, and only if they are the majority by
    number or by area.
    """
    found: list[FoundPart] = []
    for key in (lambda part: (part.node, part.name), lambda part: (part.item, part.item_name)):
        runs = [(name, list(parts)) for (_, name), parts in groupby(raw.parts, key)]
        spans = [(name, range(run[0].faces.start, run[-1].faces.stop)) for name, run in runs]
        candidates = [FoundPart(name, np.arange(s.start, s.stop)) for name, s in spans if s]
        if not 1 < len(candidates) <= MAX_BODIES:
            continue
        if raw.is_assembly:
            distinct = _merge_copies(raw, candidates)
            found += compress(distinct, ~_measure_parts(raw, distinct).is_sheet)
            continue
        bodies = _measure_parts(raw, candidates)
        is_object = bodies.is_closed & ~bodies.is_board
        if max(is_object.mean(), bodies.areas @ is_object / bodies.areas.sum()) > 0.5:
            found += compress(candidates, is_object)
    return found


def _measure_parts(raw: RawMesh, parts: list[FoundPart]) -> Bodies:
    """Return the area, the bounding box and the kind of body of each of the `parts`."""
    labels = np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])
    faces = raw.faces[np.concatenate([part.faces for part in parts])]
    return Bodies.of(*merge_equal_vertices(raw.vertices, faces, labels), labels)


def _name_objects(raw: RawMesh, groups: list[Labels]) -> Iterator[FoundPart]:
    """Yield a part for each of the `groups` of face indices.

    It takes the name of the declared node or top-level object that has the same faces, if any.
    """
    for faces in groups:
        name = ""
        if raw.parts:
            first, last = _end_parts(raw, faces)
            if last.faces.stop - first.faces.start == len(faces) and first.item == last.item:
                name = first.name if first.node == last.node else first.item_name
        yield FoundPart(name, faces)


def _single_node_parts(raw: RawMesh, parts: list[FoundPart]) -> Iterator[FoundPart]:
    """Yield those `parts` whose faces all belong to a single node of the scene."""
    for part in parts:
        first, last = _end_parts(raw, part.faces)
        if first.node == last.node:
            yield part


def _end_parts(raw: RawMesh, faces: Labels) -> list[Part]:
    """Return the scene parts of `raw` that hold the first and the last of these `faces`."""
    ends = (bisect(raw.parts, face, key=lambda part: part.faces.start) for face in faces[[0, -1]])
    return [raw.parts[index - 1] for index in ends]


def _merge_same_faces(parts: Iterable[FoundPart]) -> list[FoundPart]:
    """Keep one of the `parts` that have the same face indices, under the first non-empty name.

    The same faces can be found as a node, as a top-level object and as a separate object.
    """
    seen: dict[bytes, FoundPart] = {}
    for part in parts:
        known = seen.setdefault(key := part.faces.tobytes(), part)
        seen[key] = known._replace(name=known.name or part.name)
    return list(seen.values())


def _merge_copies(raw: RawMesh, parts: list[FoundPart]) -> list[FoundPart]:
    """Keep the first of each set of `parts` that are rigidly moved copies, and add up their counts.

    Parts without area are dropped.
    """
    kept: list[FoundPart] = []
    areas = face_areas(raw.vertices, raw.faces)
    similar = defaultdict[tuple[int, ...], list[int]](list)
    for part in parts:
        if not (area := areas[part.faces].sum()):
            continue
        corners = raw.vertices[raw.faces[part.faces]].reshape(-1, 3)
        spread = np.var(corners, axis=0).sum()
        first, second = (int(np.log(value) // _SIZE_STEP) for value in (area, spread))
        near = ((len(corners), first + a, second + b) for a in (0, -1, 1) for b in (0, -1, 1))
        for index in (index for key in near for index in similar.get(key, ())):
            if _is_moved_copy(raw.vertices[raw.faces[kept[index].faces]].reshape(-1, 3), corners):
                kept[index] = kept[index]._replace(copies=kept[index].copies + part.copies)
                break
        else:
            similar[len(corners), first, second].append(len(kept))
            kept.append(part)
    return kept


def _is_moved_copy(points: Points, others: Points) -> bool:
    """Return whether a rotation and a translation take `points` to `others`, row by row."""
    allowed = _FLOAT32_ERROR * max(np.abs(points).max(), np.abs(others).max())
    allowed += _COPY_TOLERANCE * np.abs(points - points.mean(axis=0)).max()
    return np.abs(rigid_offsets(points, others)).max() <= allowed


def _make_names_unique(parts: list[FoundPart]) -> Iterator[FoundPart]:
    """Yield the `parts` with unique names: `part 3` if one has none, `name (2)` if it is taken."""
    taken, numbers = set[str](), defaultdict[str, Iterator[int]](lambda: count(2))
    for index, part in enumerate(parts, 1):
        name = base = " ".join(part.name.replace("\0", " ").split()) or f"part {index}"
        while name in taken:
            name = f"{base} ({next(numbers[base])})"
        taken.add(name)
        yield part._replace(name=name)
