"""Reading the part that each face of a shape belongs to, and checking that it fits the shape."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.file_faces import FaceLabels, FileFaces
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.io.ply import read_properties
from geojax.mesh.io.reading import read_file
from geojax.mesh.topology import unique_rows

# The names under which programs store labels in a PLY file. CloudCompare puts `scalar_` first.
_PLY_LABEL = re.compile(r"(scalar_)?(label|class(ification)?|seg(ment)?|part)s?(_?id)?")
# More distinct labels than this in one shape are identifiers or measurements, and not parts.
MAX_PARTS = 1000
# Labels are refused as being in another order if neighbouring faces disagree this often, as a share
# of what chance gives. The sides and caps of a cylinder without inner vertices reach about 0.55.
_MAX_DISAGREEMENT = 0.85
# With fewer disagreements expected by chance, the test above says too little.
_MIN_DISAGREEMENTS = 200


class PartLabels(NamedTuple):
    """The part of each face of one shape.

    Attributes:
        indices: For each face of the file, an index into `names`, or −1 if it has no label.
        names: The parts. A part that has only a number is named by that number.
    """

    indices: FaceLabels
    names: tuple[str, ...]

    def numbered_as(self, parts: Sequence[str]) -> FaceLabels:
        """Return the `indices` into another list of `parts`. A name that it lacks gets −1."""
        number = {name: index for index, name in enumerate(parts)}
        return np.array([*(number.get(name, -1) for name in self.names), -1])[self.indices]


def sorted_parts(names: set[str]) -> tuple[str, ...]:
    """Return the `names` of parts in order, with numbers first and by their value."""
    return tuple(sorted(names, key=lambda name: (0, int(name)) if name.isdecimal() else (1, name)))


def read_part_labels(source: Any, faces: FileFaces) -> PartLabels:
    """Read the labels of a shape's `faces` from a label file, a PLY file or an array.

    Raises:
        ShapeError: The labels cannot be read, or do not fit the faces.
    """
    is_file = isinstance(source, Path)
    try:
        labels = _read_file(source, faces) if is_file else _from_values(np.asarray(source), faces)
        if not labels.names:
            raise ShapeError("labels no face")
        if len(labels.names) > MAX_PARTS:
            raise ShapeError(f"has {len(labels.names):,} labels, and the limit is {MAX_PARTS:,}")
        _check_order(labels.indices, faces)
    except ShapeError as error:
        raise ShapeError(f"{source.name if is_file else 'its array of labels'} {error}") from error
    return labels


def _read_file(path: Path, faces: FileFaces) -> PartLabels:
    """Read the labels in the file at `path`, whose name tells their form."""
    name = path.name.casefold()
    if name.endswith((".ply", ".ply.gz")):
        return _from_ply(read_file(path).content, faces)
    text = decode(read_bytes(path)).rstrip("\0\x1a")
    if name.endswith("_labels.txt"):
        return _from_lists(text, faces)
    numbers = _parse_numbers(text)
    return _from_edges(numbers, faces) if name.endswith(".eseg") else _from_values(numbers, faces)


def _parse_numbers(text: str) -> np.ndarray:
    """Return the numbers in a `text`, which spaces or line breaks separate."""
    try:
        return np.array(re.sub(r"#.*|[\",;]", " ", text).split(), float)
    except ValueError as error:
        raise ShapeError(f"must hold only whole numbers ({error})") from None


def _named(values: np.ndarray) -> PartLabels:
    """Convert one number or name for each face into part indices and the parts' names.

    A negative number, NaN or an empty name means that the face has no label.
    """
    if values.dtype.kind in "UOS":
        values = values.astype(str)
        is_labelled = values != ""
    else:
        is_labelled = values >= 0
        if (values[is_labelled] % 1 != 0).any():
            raise ShapeError("must hold only whole numbers")
        values = np.where(is_labelled, values, -1).astype(np.int64)
    names, numbers = np.unique(values[is_labelled], return_inverse=True)
    indices = np.full(len(values), -1)
    indices[is_labelled] = numbers
    return PartLabels(indices, tuple(map(str, names)))


def _from_values(values: np.ndarray, faces: FileFaces) -> PartLabels:
    """Return the labels for `values` that are one for each face, or one for each vertex."""
    if values.shape == (len(faces),):
        return _named(values)
    if values.shape == (len(faces.vertices),):
        return _from_vertices(values, faces)
    has = f"{len(faces):,} faces and {len(faces.vertices):,} vertices"
    has = f"{len(faces):,} points" if faces.is_cloud else has
    raise ShapeError(f"has {values.size:,} labels, but the shape has {has}")


def _from_vertices(values: np.ndarray, faces: FileFaces) -> PartLabels:
    """Give each face the label of most of its corners."""
    indices, names = _named(values)
    return PartLabels(faces.by_majority(indices[faces.sides()[0][:, 0]]), names)


def _from_edges(values: np.ndarray, faces: FileFaces) -> PartLabels:
    """Give each face the label of most of its edges, which are in the order of their first use."""
    first, edges = unique_rows(np.sort(faces.sides()[0], axis=1))
    if len(values) != len(first):
        raise ShapeError(f"has {len(values):,} labels, but the shape has {len(first):,} edges")
    indices, names = _named(values)
    return PartLabels(faces.by_majority(indices[np.argsort(np.argsort(first))[edges]]), names)


def _from_lists(text: str, faces: FileFaces) -> PartLabels:
    """Read lines that alternate between the name of a part and its faces, counted from 1."""
    lists: dict[str, list[np.ndarray]] = {}
    name = None
    for line in filter(None, (line.strip(' \t",;') for line in text.splitlines())):
        # A name may be a number, and a part without faces has an empty line.
        if name is None or not re.fullmatch(r"[-\d\s,;]+", line):
            name = line
        else:
            lists.setdefault(name, []).append(_parse_numbers(line).astype(np.int64))
            name = None
    indices = np.full(len(faces), -1)
    for number, (name, lines) in enumerate(lists.items()):
        rows = np.concatenate(lines) - 1
        if len(outside := rows[(rows < 0) | (rows >= len(faces))]):
            has = f"the shape has faces 1 to {len(faces):,}"
            raise ShapeError(f"puts face {outside[0] + 1:,} in {name!r}, but {has}")
        if len(taken := rows[indices[rows] >= 0]):
            raise ShapeError(f"puts face {taken[0] + 1:,} in two parts")
        indices[rows] = number
    return PartLabels(indices, tuple(lists))


def _from_ply(content: bytes, faces: FileFaces) -> PartLabels:
    """Read the labels that a PLY file has as a property of its faces or else of its vertices."""
    properties = read_properties(content)
    for element, convert in (("face", _from_values), ("vertex", _from_vertices)):
        names = [name for e, name in properties if e == element and _PLY_LABEL.fullmatch(name)]
        if len(names) > 1 and "label" not in names:
            raise ShapeError(f"has labels in {' and '.join(names)}: name the right one `label`")
        if names:
            return convert(properties[element, "label" if names[1:] else names[0]], faces)
    raise ShapeError("has no property `label`, and no .seg file lies beside it")


def _check_order(labels: FaceLabels, faces: FileFaces) -> None:
    """Refuse `labels` that are scattered at random, as they are if the faces were reordered."""
    ends, owners = faces.sides()
    edges = unique_rows(np.sort(unique_rows(faces.vertices)[1][ends], axis=1))[1]
    order = np.argsort(edges, kind="stable")
    neighbours = np.column_stack([labels[owners[order[:-1]]], labels[owners[order[1:]]]])
    neighbours = neighbours[(np.diff(edges[order]) == 0) & (neighbours >= 0).all(axis=1)]
    shares = np.bincount(neighbours.ravel()) / max(neighbours.size, 1)
    by_chance = (1 - shares @ shares) * len(neighbours)
    differing = np.count_nonzero(neighbours[:, 0] != neighbours[:, 1])
    if by_chance > _MIN_DISAGREEMENTS and differing > _MAX_DISAGREEMENT * by_chance:
        raise ShapeError(
            "scatters its labels over the surface, so they seem to be for faces in another order"
        )
