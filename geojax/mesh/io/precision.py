"""Estimating how far the encoding of a file may have moved its vertices.

Round coordinates are no sign of rounding, since designers choose them. So the estimate for a text
file comes from the digits that it prints, trailing zeros included, and the estimate for a binary
file comes from its floating-point type.
"""

import re

import numpy as np

from geojax.mesh.records import Points

# The thresholds were set by judgement, from the ways in which programs print numbers.
_SAMPLE_BYTES = 8192  # how much of the start of a file is searched for numbers
_SAMPLE_VERTICES = 200  # how many vertices are examined
_MIN_MATCHES = 6  # a file counts as binary if fewer of the numbers in it match coordinates
_MIN_DIGITS = 6  # the significant digits that are assumed at least: C's %g prints up to six
_MIN_FULL = 3  # distinct numbers that must use all the digits; a box can have two by design
_FLOAT32_DIGITS = 9  # a program that prints no more digits may have computed in float32
_MIN_DECIMALS = 3  # fewer decimals are how programs print a round number, as in 3.0
_MIN_DISTINCT = 100  # so many distinct numbers show that their longest decimals were cut off
# A number without its sign. The groups are the whole part, the decimals and the exponent.
_NUMBER = re.compile(rb"(?<![\w.])(\d+)(?:[.,](\d+))?([eE][-+]?\d+)?")


def binary_rounding(vertices: Points) -> float:
    """Return the float32 rounding error of the `vertices`, or 0 if they are not float32 values."""
    sample = vertices[:: 1 + len(vertices) // _SAMPLE_VERTICES]
    with np.errstate(over="ignore"):
        is_single = np.array_equal(sample, sample.astype(np.float32), equal_nan=True)
    return _float32_error(vertices) if is_single else 0.0


def stored_rounding(content: bytes, vertices: Points) -> float:
    """Estimate the rounding error of `vertices` from the file `content` that they were read from.

    The content may be text or binary. Only its start is examined, together with the first vertices.
    """
    with np.errstate(over="ignore"):
        coordinates = set(np.abs(vertices[:_SAMPLE_VERTICES]).astype(np.float32).ravel().tolist())
        text = content[:_SAMPLE_BYTES].replace(b"\0", b"")
        # In a text with decimal points, commas separate the numbers.
        has_decimal_points = len(re.findall(rb"\d\.\d", text)) > _MIN_MATCHES
        numbers = _NUMBER.findall(text.replace(b",", b" ") if has_decimal_points else text)[:-1]
        values = np.array([float(b"%s.%s%s" % number) for number in numbers]).astype(np.float32)
    printed = [n for n, value in zip(numbers, values.tolist(), strict=True) if value in coordinates]
    if len(printed) < _MIN_MATCHES:
        return binary_rounding(vertices)
    lengths = {float(b"%s.%s%s" % n): len((n[0] + n[1]).lstrip(b"0")) for n in printed}
    digits = max(_MIN_DIGITS, *lengths.values())
    # Only numbers that use all the digits show that any were cut off.
    full = sorted(value for value, length in lengths.items() if length == digits)
    cut = np.minimum(_max_magnitudes(vertices), full[-_MIN_FULL] if len(full) >= _MIN_FULL else 0)
    errors = 0.5 * 10 ** (np.floor(np.log10(cut.clip(min=1e-300))) + 1 - digits)

    # A program may instead print a fixed number of decimals, with or without trailing zeros.
    decimals = {(whole, part): len(part) for whole, part, power in printed if part and not power}
    max_decimals = max(decimals.values(), default=0)
    is_padded = len(set(decimals.values())) == 1 and len(decimals) > 1
    is_padded &= sum(not part for _, part, _ in printed) < len(printed) / 2
    if max_decimals >= _MIN_DECIMALS and is_padded:
        errors = np.full(3, 0.5 * 10.0**-max_decimals)
    elif max_decimals >= _MIN_DECIMALS and len(decimals) >= _MIN_DISTINCT:
        errors = errors.clip(min=0.5 * 10.0**-max_decimals)
    return float(np.linalg.norm(errors)) + _float32_error(vertices) * (digits <= _FLOAT32_DIGITS)


def _max_magnitudes(vertices: Points) -> np.ndarray:
    """Return the largest finite magnitude on each axis, in a sample of the `vertices`."""
    sample = np.abs(vertices[:: 1 + len(vertices) // (10 * _SAMPLE_VERTICES)])
    return sample.max(axis=0, where=np.isfinite(sample), initial=0)


def _float32_error(vertices: Points) -> float:
    """Return twice the largest distance by which float32 rounding can move one of the `vertices`.

    The factor allows for the program having computed in float32 before it stored the result.
    """
    return float(np.finfo(np.float32).eps * np.linalg.norm(_max_magnitudes(vertices)))
