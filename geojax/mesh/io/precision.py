"""How far the encoding of a file may have moved its vertices.

Round numbers are no sign of rounding, since designers choose them. So text counts by the digits
that it prints, with its trailing zeros, and binary by its type.
"""

import re

import numpy as np

from geojax.mesh.records import Points

_SAMPLE_BYTES, _SAMPLE_VERTICES = 8192, 200
_MIN_MATCHES = 6  # of the text's numbers must be coordinates, or the file is binary
_MIN_DIGITS = 6  # C's %g prints six, and leaves out trailing zeros
_MIN_FULL = 3  # different numbers of that many digits; a box may have two on an axis by design
_FLOAT32_DIGITS = 9  # a program that prints no more may have held its numbers in float32
_MIN_DECIMALS = 3  # fewer are what programs print of a round number, as in 3.0
_MANY = 100  # so many different numbers do not end at the same decimal by design
_NUMBER = re.compile(rb"(?<![\w.])(\d+)(?:[.,](\d+))?([eE][-+]?\d+)?")


def binary_rounding(vertices: Points) -> float:
    """Return the error of float32 at these `vertices`, or 0 if they are more precise than that."""
    sample = vertices[:: 1 + len(vertices) // _SAMPLE_VERTICES]
    with np.errstate(over="ignore"):
        is_single = np.array_equal(sample, sample.astype(np.float32), equal_nan=True)
    return _float32_error(vertices) if is_single else 0.0


def stored_rounding(content: bytes, vertices: Points) -> float:
    """Return how far the `vertices` may be from the true ones, given the `content` that holds them.

    The content may be text or binary. Only its start is looked at, with the first vertices.
    """
    with np.errstate(over="ignore"):
        wanted = set(np.abs(vertices[:_SAMPLE_VERTICES]).astype(np.float32).ravel().tolist())
        text = content[:_SAMPLE_BYTES].replace(b"\0", b"")
        # Where there are points, commas separate the numbers.
        numbers = _NUMBER.findall(text.replace(b",", b" ") if _has_points(text) else text)[:-1]
        values = np.array([float(b"%s.%s%s" % number) for number in numbers]).astype(np.float32)
    printed = [n for n, value in zip(numbers, values.tolist(), strict=True) if value in wanted]
    if len(printed) < _MIN_MATCHES:
        return binary_rounding(vertices)
    lengths = {float(b"%s.%s%s" % n): len((n[0] + n[1]).lstrip(b"0")) for n in printed}
    digits = max(_MIN_DIGITS, *lengths.values())
    # Only numbers that use all the digits show that any were cut off.
    full = sorted(value for value, length in lengths.items() if length == digits)
    cut = np.minimum(_largest(vertices), full[-_MIN_FULL] if len(full) >= _MIN_FULL else 0)
    errors = 0.5 * 10 ** (np.floor(np.log10(cut.clip(min=1e-300))) + 1 - digits)

    decimals = {(whole, part): len(part) for whole, part, power in printed if part and not power}
    most = max(decimals.values(), default=0)
    is_padded = len(set(decimals.values())) == 1 and len(decimals) > 1
    is_padded &= sum(not part for _, part, _ in printed) < len(printed) / 2
    if most >= _MIN_DECIMALS and is_padded:
        errors = np.full(3, 0.5 * 10.0**-most)
    elif most >= _MIN_DECIMALS and len(decimals) >= _MANY:
        errors = errors.clip(min=0.5 * 10.0**-most)
    return float(np.linalg.norm(errors)) + _float32_error(vertices) * (digits <= _FLOAT32_DIGITS)


def _has_points(text: bytes) -> bool:
    """Return whether a `text` writes its decimals with points, and not with commas."""
    return len(re.findall(rb"\d\.\d", text)) > _MIN_MATCHES


def _largest(vertices: Points) -> np.ndarray:
    """Return the largest finite magnitude on each axis, in a sample of the `vertices`."""
    sample = np.abs(vertices[:: 1 + len(vertices) // (10 * _SAMPLE_VERTICES)])
    return sample.max(axis=0, where=np.isfinite(sample), initial=0)


def _float32_error(vertices: Points) -> float:
    """Return twice the error of float32, since a program computes with it before it stores it."""
    return float(np.finfo(np.float32).eps * np.linalg.norm(_largest(vertices)))
