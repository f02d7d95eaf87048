"""Parsing lines and columns of numbers, for the text formats: OFF, OBJ, PLY, STL and XYZ."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int, Real

from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.records import RawMesh, pair_lengths
from geojax.mesh.topology import half_edges

_MAX_PADDING = 16  # this many zero bytes at the end mean an unfinished download
# The last index looks cut short if its edge is this many times the median length of the
# neighbouring edges. Set by judgement.
_MAX_EDGE_RATIO = 3
# The ways in which C libraries on Windows print NaN and infinity.
_WINDOWS_NAN = re.compile(r"1[.,]#(?:IND|[QS]NAN|INF)\d*|nan\(\w*\)", re.IGNORECASE)
# A comma between two digits.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def content_lines(content: bytes) -> list[str]:
    """Decode a text file into its non-empty lines, without `#` comments and outer spaces."""
    if content.endswith(bytes(_MAX_PADDING)):
        raise ShapeError("ends early, in zero bytes, as an unfinished download does")
    text = re.sub(r"#[^\r\n]*", "", with_plain_nans(decode(content)))
    text = text.rstrip("\0\x1a")  # Ctrl-Z ends DOS files
    return list(filter(None, map(str.strip, text.splitlines())))


def with_plain_nans(text: str) -> str:
    """Replace Windows's `-1.#IND` and `-nan(ind)` by NaN, so that none is read as -1."""
    may_have_nans = "#" in text or "(" in text  # a quick test, to skip the slow pattern
    may_have_nans = may_have_nans and any(mark in text for mark in (".#", ",#", "("))
    return _WINDOWS_NAN.sub("nan", text) if may_have_nans else text


def with_decimal_points(numbers: str) -> str:
    """Replace decimal commas by points, in space-separated numbers that have no points."""
    return _DECIMAL_COMMA.sub(".", numbers) if "," in numbers and "." not in numbers else numbers


def group_face_lines(
    lines: Sequence[str], sizes: Int[np.ndarray, " lines"]
) -> Iterator[tuple[int, Int[np.ndarray, " _indices"], list[str]]]:
    """Group face lines by `sizes`, their numbers of corners.

    Yields:
        A number of corners, the indices of the lines that have it, and those lines.
    """
    order, table = np.argsort(sizes, kind="stable"), np.array(lines, object)
    distinct, starts = np.unique(sizes[order], return_index=True)
    for size, indices in zip(distinct.tolist(), np.split(order, starts)[1:], strict=True):
        yield size, indices, table[indices].tolist()


def read_columns(
    lines: Sequence[str], columns: range, what: str, kind: type = float
) -> Real[np.ndarray, "lines columns"]:
    """Read columns of numbers. The rest of a line, such as a colour, is ignored.

    Args:
        lines: Lines of space-separated words.
        columns: The positions of the words to read.
        what: What a line holds, such as `vertex`, for the error message.
        kind: `float` or `int`.

    Returns:
        A row for each line.
    """
    if not lines:
        return np.empty((0, len(columns)), kind)
    if kind is float and "," in (text := "\n".join(lines)):
        lines = with_decimal_points(text).split("\n")
    try:
        return np.loadtxt(lines, kind, usecols=columns, ndmin=2, comments=None)
    except ValueError:
        line = next((line for line in lines if not has_numbers(line, columns, kind)), lines[0])
        hint = "; save it with decimal points" if re.search(r"\d,\d", line) else ""
        numbers = "whole numbers" if kind is int else "numbers"
        cause = f"is cut short or is not {numbers}{hint}"
        raise ShapeError(f"the {what} line {line[:60]!r} {cause}") from None


def has_numbers(line: str, columns: range, kind: type = float) -> bool:
    """Return whether the line has a number of this `kind` in each of the `columns`."""
    words = line.split()[columns.start : columns.stop]
    try:
        return len([kind(word) for word in words]) == len(columns)
    except ValueError:
        return False


def check_last_face(content: bytes, raw: RawMesh, first_index: int = 0) -> None:
    """Raise `ShapeError` if the file seems to be cut within its last vertex index.

    An index that lost its last digits is still a number, but it gives its face a boundary edge that
    is much longer than those around it.

    Args:
        content: The bytes of the file.
        raw: The mesh that was parsed from them.
        first_index: The number that the format gives its first vertex.
    """
    ending = re.search(rb"(\d+)(?:/\S*)?[ \t]+(\d+)\Z", content[-80:])
    if ending is None:
        return
    before, last = (int(index) - first_index for index in ending.groups())
    around = half_edges(raw.faces[(raw.faces == before).any(axis=1)])
    around = around[(around == before).any(axis=1)]
    suspect, lengths = (around == last).any(axis=1), pair_lengths(raw.vertices, around)
    is_open = suspect.sum() == 1 and len(around) > 2
    if is_open and lengths[suspect][0] > _MAX_EDGE_RATIO * np.median(lengths[~suspect]):
        raise ShapeError("ends early, in its last index; if it is whole, add a line ending")
