"""Writing the part of each face of a shape: as a label file, and as a coloured PLY file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int, UInt8

from geojax.mesh.file_faces import FaceLabels, FileFaces

# A face's colour and label, as a PLY file stores them after its corners.
_PAINT = np.dtype([("colour", "u1", 3), ("label", "<i4")])
_PAINT_HEADER = "property uchar red\nproperty uchar green\nproperty uchar blue\nproperty int label"


def part_numbers(parts: Sequence[str]) -> Int[np.ndarray, " _parts"]:
    """Return the number that files give each of the `parts`: its name if all are numbers."""
    are_numbers = all(name.isdecimal() and int(name) < 2**31 for name in parts)
    return np.array(list(map(int, parts))) if are_numbers else np.arange(len(parts))


def write_numbers(path: Path, numbers: FaceLabels) -> None:
    """Write a `.seg` file, with the number of each face's part on a line of its own."""
    path.write_text("".join(f"{number}\n" for number in numbers.tolist()), newline="\n")


def lists_text(indices: FaceLabels, parts: Sequence[str]) -> str:
    """Return the text of a `_labels.txt` file: each part's name, then its faces counted from 1."""
    lines = []
    for index in np.unique(indices[indices >= 0]).tolist():
        lines += [parts[index], " ".join(map(str, (np.flatnonzero(indices == index) + 1).tolist()))]
    return "\n".join(lines) + "\n"


def write_coloured_ply(
    path: Path, faces: FileFaces, numbers: FaceLabels, colours: UInt8[np.ndarray, "_faces 3"]
) -> None:
    """Write a shape's own vertices and `faces` as binary PLY, with a colour and a label for each.

    A point cloud has them at its vertices.
    """
    paint = np.empty(len(faces), _PAINT)
    paint["colour"], paint["label"] = colours, numbers
    painted = _as_bytes(paint[:, None])
    vertices = _as_bytes(faces.vertices.astype("<f8"))
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property double {axis}" for axis in "xyz"]
    if faces.is_cloud:
        body = np.hstack([vertices, painted]).tobytes()
    else:
        is_long = max(corners.shape[1] for _, corners in faces.groups) > 255
        count_type = "int" if is_long else "uchar"
        header += [f"element face {len(faces)}", f"property list {count_type} int vertex_indices"]
        body = vertices.tobytes() + _face_rows(faces, painted, "<i4" if is_long else "u1")
    path.write_bytes("\n".join([*header, _PAINT_HEADER, "end_header", ""]).encode() + body)


def _face_rows(faces: FileFaces, painted: np.ndarray, count_type: str) -> bytes:
    """Return each face's number of corners, its corners and its paint, in the file's order."""
    blocks = [
        np.hstack(
            [
                _as_bytes(np.full((len(rows), 1), corners.shape[1], count_type)),
                _as_bytes(corners.astype("<i4")),
                painted[rows],
            ]
        )
        for rows, corners in faces.groups
    ]
    if len(blocks) == 1:
        return blocks[0].tobytes()
    both = zip(faces.groups, blocks, strict=True)
    owners = np.concatenate([group.rows.repeat(block.shape[1]) for group, block in both])
    return np.concatenate(blocks, axis=None)[np.argsort(owners, kind="stable")].tobytes()


def _as_bytes(rows: np.ndarray) -> UInt8[np.ndarray, "_rows _bytes"]:
    """Return the bytes of each of the `rows`."""
    return np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1)
