"""What the text formats share."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int, Real

from geojax.errors import ShapeError
from geojax.files import decode
from geojax.mesh.records import RawMesh, pair_lengths
from geojax.mesh.topology import sides

_MAX_PADDING = 16
_STRETCHED = 3
_WINDOWS_NAN = re.compile(r"1[.,]#(?:IND|[QS]NAN|INF)\d*|nan\(\w*\)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def content_lines(content: bytes) -> list[str]:
    """The lines that hold something, without comments and indentation."""
    if content.endswith(bytes(_MAX_PADDING)):
        raise ShapeError("ends early, in zero bytes, as an unfinished download does")
    text = re.sub(r"#[^\r\n]*", "", with_plain_nans(decode(content)))
    text = text.rstrip("\0\x1a")  # Ctrl-Z ends DOS files
    return list(filter(None, map(str.strip, text.splitlines())))


def with_plain_nans(text: str) -> str:
    """Programs on Windows print NaN as `-1.#IND` or `-nan(ind)`, which must not be read as -1."""
    marked = any(mark in text for mark in (".#", ",#", "("))  # far quicker than the pattern
    return _WINDOWS_NAN.sub("nan", text) if marked else text


def with_decimal_points(numbers: str) -> str:
    """Between numbers that spaces separate and that have no points, a comma is decimal."""
    return _DECIMAL_COMMA.sub(".", numbers) if "," in numbers and "." not in numbers else numbers


def by_size(
    lines: Sequence[str], sizes: Int[np.ndarray, " lines"]
) -> Iterator[tuple[int, Int[np.ndarray, " _places"], list[str]]]:
    """For each number of corners, the places of the faces that have it, and their lines."""
    order, table = np.argsort(sizes, kind="stable"), np.array(lines, object)
    distinct, starts = np.unique(sizes[order], return_index=True)
    for size, places in zip(distinct.tolist(), np.split(order, starts)[1:], strict=True):
        yield size, places, table[places].tolist()


def read_columns(
    lines: Sequence[str], columns: range, what: str, kind: type = float
) -> Real[np.ndarray, "lines columns"]:
    """Some columns of numbers from each line. The rest of a line, such as a colour, is ignored."""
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
        raise ShapeError(
            f"the {what} line {line[:60]!r} is cut short or is not {numbers}{hint}"
        ) from None


def has_numbers(line: str, columns: range, kind: type = float) -> bool:
    words = line.split()[columns.start : columns.stop]
    try:
        return len([kind(word) for word in words]) == len(columns)
    except ValueError:
        return False


def check_last_face(content: bytes, raw: RawMesh, first_index: int = 0) -> None:
    """An index that lost its last digits is still a number, but its face reaches far away."""
    ending = re.search(rb"(\d+)(?:/\S*)?[ \t]+(\d+)\Z", content[-80:])
    if ending is None:
        return
    before, last = (int(index) - first_index for index in ending.groups())
    around = sides(raw.faces[(raw.faces == before).any(axis=1)])
    around = around[(around == before).any(axis=1)]
    suspect, lengths = (around == last).any(axis=1), pair_lengths(raw.vertices, around)
    is_open = suspect.sum() == 1 and len(around) > 2
    if is_open and lengths[suspect][0] > _STRETCHED * np.median(lengths[~suspect]):
        raise ShapeError("ends early, in its last index; if it is whole, add a line ending")
