"""What the text formats share."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Real

from geojax.errors import ShapeError
from geojax.files import decode


def content_lines(content: bytes) -> list[str]:
    """The lines that hold something, without comments and indentation."""
    # NUL pads some files, and Ctrl-Z ends DOS ones.
    text = re.sub(r"#[^\r\n]*", "", decode(content)).rstrip("\0\x1a")
    return list(filter(None, map(str.strip, text.splitlines())))


def read_columns(
    lines: Sequence[str], columns: range, what: str, kind: type = float
) -> Real[np.ndarray, "lines columns"]:
    """Some columns of numbers from each line. The rest of a line, such as a colour, is ignored."""
    if not lines:
        return np.empty((0, len(columns)), kind)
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
