"""Which parts a file has: those that it declares and those that stand apart, each once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.parts.bodies import MAX_BODIES, Bodies, joined, separate_objects
from geojax.mesh.records import Points, RawMesh, face_areas
from geojax.mesh.topology import Labels

_SIZE_STEP = 1e-3  # of the logarithm of the area: only parts this close can be repeats
_ROUNDING = 1e-4  # of a part's extent
_FLOAT32 = 4e-7  # of a coordinate


class FoundPart(NamedTuple):
    """A part's name, its faces among the file's, and how often the file has it."""

    name: str
    faces: Labels
    copies: int = 1


def find_parts(raw: RawMesh) -> list[FoundPart]:
    """The distinct parts of a shape, under distinct names. A shape that is one thing has none."""
    if not len(raw.faces):
        return []
    declared = _declared(raw)
    apart = [] if raw.is_assembly and declared else separate_objects(raw.vertices, raw.faces)
    distinct = _without_repeats(raw, _each_once([*declared, *_named_as_declared(raw, apart)]))
    bodies = (
        FoundPart(f"{part.name or 'part'}, body {number}", part.faces[own], part.copies)
        for part in (_leaves(raw, distinct) if declared else ())
        for number, own in enumerate(separate_objects(raw.vertices, raw.faces[part.faces]), 1)
    )
    return list(_with_distinct_names(_without_repeats(raw, _each_once([*distinct, *bodies]))))


def part_named(raw: RawMesh, parts: Mapping[str, FoundPart], name: str) -> RawMesh:
    """Of the `parts` of the shape `raw`, the one with this `name`, where the file places it."""
    if (part := parts.get(name)) is None:
        raise ShapeError(f"its file has no part {name!r}")
    used, faces = np.unique(raw.faces[part.faces], return_inverse=True)
    bare = RawMesh(raw.vertices[used], faces.reshape(-1, 3), rounding=raw.rounding)
    return replace(bare, unit=raw.unit, has_cutters=raw.has_cutters, is_cad=raw.is_cad)


def _declared(raw: RawMesh) -> list[FoundPart]:
    """The nodes and the top-level objects, unless they are the panels of one model."""
    found: list[FoundPart] = []
    for key in (lambda part: (part.node, part.name), lambda part: (part.item, part.item_name)):
        runs = [(name, list(parts)) for (_, name), parts in groupby(raw.parts, key)]
        spans = [(name, range(run[0].faces.start, run[-1].faces.stop)) for name, run in runs]
        units = [FoundPart(name, np.arange(span.start, span.stop)) for name, span in spans if span]
        if not 1 < len(units) <= MAX_BODIES:
            continue
        if raw.is_assembly:
            distinct = _without_repeats(raw, units)
            found += (
                u
                for u, is_sheet in zip(distinct, _measured(raw, distinct).is_sheet, strict=True)
                if not is_sheet
            )
            continue
        bodies = _measured(raw, units)
        is_object = bodies.is_closed & ~bodies.is_board
        if max(is_object.mean(), bodies.areas @ is_object / bodies.areas.sum()) > 0.5:
            found += (unit for unit, counts in zip(units, is_object, strict=True) if counts)
    return found


def _measured(raw: RawMesh, parts: list[FoundPart]) -> Bodies:
    labels = np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])
    faces = raw.faces[np.concatenate([part.faces for part in parts])]
    return Bodies.of(*joined(raw.vertices, faces, labels), labels)


def _named_as_declared(raw: RawMesh, groups: list[Labels]) -> Iterator[FoundPart]:
    """An object takes the name of the declared part or item that holds just its faces."""
    starts = [part.faces.start for part in raw.parts]
    for faces in groups:
        name = ""
        if starts:
            first, last = (
                raw.parts[n - 1] for n in np.searchsorted(starts, faces[[0, -1]], "right")
            )
            if last.faces.stop - first.faces.start == len(faces) and first.item == last.item:
                name = first.name if first.node == last.node else first.item_name
        yield FoundPart(name, faces)


def _leaves(raw: RawMesh, parts: list[FoundPart]) -> Iterator[FoundPart]:
    """Those `parts` that lie within one node."""
    starts = [part.faces.start for part in raw.parts]
    for part in parts:
        first, last = np.searchsorted(starts, part.faces[[0, -1]], "right") - 1
        if raw.parts[first].node == raw.parts[last].node:
            yield part


def _each_once(parts: Iterable[FoundPart]) -> list[FoundPart]:
    """The same faces may be a node, an item and a separate object. The first name counts."""
    seen: dict[bytes, FoundPart] = {}
    for part in parts:
        known = seen.setdefault(key := part.faces.tobytes(), part)
        seen[key] = known._replace(name=known.name or part.name)
    return list(seen.values())


def _without_repeats(raw: RawMesh, parts: list[FoundPart]) -> list[FoundPart]:
    """The first of each set of parts that are the same triangles, moved and turned."""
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
        for place in (place for key in near for place in similar.get(key, ())):
            if _is_moved_copy(raw.vertices[raw.faces[kept[place].faces]].reshape(-1, 3), corners):
                kept[place] = kept[place]._replace(copies=kept[place].copies + part.copies)
                break
        else:
            similar[len(corners), first, second].append(len(kept))
            kept.append(part)
    return kept


def _is_moved_copy(points: Points, others: Points) -> bool:
    """Whether a rotation and a shift take each point to its counterpart (Kabsch 1976)."""
    allowed = _FLOAT32 * max(np.abs(points).max(), np.abs(others).max())
    points, others = points - points.mean(axis=0), others - others.mean(axis=0)
    left, _, right = np.linalg.svd(points.T @ others)
    rotation = (left * [1, 1, np.linalg.det(left @ right)]) @ right
    return np.abs(points @ rotation - others).max() <= allowed + _ROUNDING * np.abs(points).max()


def _with_distinct_names(parts: list[FoundPart]) -> Iterator[FoundPart]:
    taken, numbers = set[str](), defaultdict[str, Iterator[int]](lambda: count(2))
    for place, part in enumerate(parts, 1):
        name = base = " ".join(part.name.replace("\0", " ").split()) or f"part {place}"
        while name in taken:
            name = f"{base} ({next(numbers[base])})"
        taken.add(name)
        yield part._replace(name=name)
