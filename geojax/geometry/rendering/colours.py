"""The colour of each label, which is the same in pictures, pages and written files."""

import colorsys

import numpy as np
from jaxtyping import Int, UInt8

# The first labels have Tableau's ten colours, without its grey, which marks what has no label.
_FIRST = ("4e79a7", "f28e2b", "59a14f", "e15759", "b07aa1", "edc948", "76b7b2", "9c755f", "ff9da7")
_NO_LABEL = (190, 190, 190)
# Later hues advance by this share of the circle, which keeps any run of them well apart.
_GOLDEN_STEP = (5**0.5 - 1) / 2


def label_colours(labels: Int[np.ndarray, "*shape"], count: int) -> UInt8[np.ndarray, "*shape 3"]:
    """Return the RGB colour of each of the `labels`, which run from 0 below `count`, or are −1."""
    later = [
        np.multiply(255, colorsys.hsv_to_rgb(n * _GOLDEN_STEP % 1, 0.7, 0.9 - 0.2 * (n % 3)))
        for n in range(count - len(_FIRST))
    ]
    first = [tuple(bytes.fromhex(code)) for code in _FIRST]
    return np.array([*first, *later, _NO_LABEL]).astype(np.uint8)[labels]
