"""Telling a sketch from a photo, and redrawing its strokes in black on white."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from geojax._base.optional import LazyModule

cv2 = LazyModule("cv2")

# The longer side of a picture, in pixels, when its strokes are looked for.
_SIZE = 900

# The numbers below were chosen on sketches and photos other than those that the manual scores.

# The smallest difference in grey level, out of 255, that is more than noise.
MIN_CONTRAST = 12
# A pixel is ink if its contrast with the paper is this fraction of the darkest ink's, or more.
_INK_CONTRAST = 0.3
# The most ink that a sketch may have, as a fraction of the square on its longer side.
_MAX_INK = 0.3
# The widest strokes that a sketch may have, as a fraction of its longer side.
_MAX_STROKE = 0.03
# The most that a sketch's paper may depart from even lighting, as a fraction of the ink's contrast.
_MAX_BLOTCHES = 0.2
# Nine tenths of the paper must be within this of its median colour, in the a and b of CIELAB.
_MAX_TINT = 10
# Thinner strokes are widened to this fraction of the sketch's longer side.
_MIN_STROKE = 0.011
# The white margin around a sketch, as a fraction of its longer side.
_MARGIN = 0.08

Grey = UInt8[np.ndarray, "_rows _columns"]
Colours = UInt8[np.ndarray, "_rows _columns 3"]


class Strokes(NamedTuple):
    """The lines of a picture that stand out from what is around them.

    Attributes:
        mask: 1 for ink and 0 for paper, cropped to the ink with a margin.
        extent: The longer side of the ink's bounding box, in pixels.
        width: The mean width of a stroke, in pixels.
        is_sketch: Whether they are thin strokes on an even background, as a sketch has.
    """

    mask: Grey
    extent: int
    width: float
    is_sketch: bool

    def redrawn(self) -> Colours:
        """Return the strokes in black on white. Very thin ones are widened."""
        added = max(round(_MIN_STROKE * self.extent - self.width), 0) + 1
        even = cv2.dilate(self.mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (added, added)))
        return np.repeat(255 - 255 * even[..., None], 3, axis=2).astype(np.uint8)


def find_strokes(pixels: Colours) -> Strokes | None:
    """Return the strokes among some `pixels`, dark or light, or None if there are none."""
    pixels = resize(pixels, _SIZE / max(pixels.shape[:2]))
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if np.median(grey) < (int(grey.min()) + int(grey.max())) / 2:
        grey = 255 - grey  # chalk, or a dark theme
    # A photographed sheet is unevenly lit, so ink is measured against the paper around it.
    window = _square_kernel(_SIZE // 12)  # wider than any stroke
    paper = cv2.morphologyEx(cv2.blur(grey, (3, 3)), cv2.MORPH_CLOSE, window)
    ink = cv2.subtract(paper, grey)
    is_ink = (ink > max(_INK_CONTRAST * ink.max(), MIN_CONTRAST)).view(np.uint8)
    if not is_ink.any():
        return None
    left, top, columns, rows = cv2.boundingRect(is_ink)
    extent = max(columns, rows)
    mask = np.pad(is_ink[top : top + rows, left : left + columns], round(_MARGIN * extent) + 2)
    # Across a stroke, the mean distance to its edge is about a quarter of its width.
    width = float(4 * cv2.distanceTransform(mask, cv2.DIST_L2, 3)[mask > 0].mean() - 2)
    is_thin = is_ink.sum() <= _MAX_INK * extent**2 and width <= _MAX_STROKE * extent
    is_sketch = is_thin and _is_plain_paper(pixels, paper, ink, is_ink)
    return Strokes(mask, extent, width, bool(is_sketch))


def resize(pixels: np.ndarray, factor: float) -> np.ndarray:
    """Scale the `pixels` by a `factor`, averaging to shrink and interpolating to enlarge."""
    size = [max(round(factor * side), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def _is_plain_paper(pixels: Colours, paper: Grey, ink: Grey, is_ink: Grey) -> bool:
    """Return whether the `paper` away from the strokes has one colour, and no texture or edges.

    A small or blurred photo has no texture or edges either, but its objects are blotches of
    colour or of light.
    """
    rest = ink[is_paper := cv2.dilate(is_ink, _square_kernel(9)) == 0]
    edges = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, _square_kernel(3))
    if not len(rest) or max(np.quantile(rest, 0.95), edges.max() / 2) >= 2 * MIN_CONTRAST:
        return False
    chroma = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB)[is_paper][::7, 1:]
    tints = np.linalg.norm(chroma - np.median(chroma, axis=0), axis=1)
    return np.quantile(tints, 0.9) <= _MAX_TINT and _blotches(paper) <= _MAX_BLOTCHES * ink.max()


def _blotches(paper: Grey) -> float:
    """Return how far the `paper` departs from smooth lighting, which a quadratic stands for."""
    levels = cv2.resize(paper, (32, 32), interpolation=cv2.INTER_AREA).ravel().astype(float)
    rows, columns = np.indices((32, 32)).reshape(2, -1) / 32
    terms = np.polynomial.polynomial.polyvander2d(rows, columns, (2, 2))
    return float(np.quantile(np.abs(levels - terms @ np.linalg.lstsq(terms, levels)[0]), 0.95))


def _square_kernel(width: int) -> Grey:
    """Return a square structuring element of `width` pixels, for morphology."""
    return np.ones((width, width), np.uint8)
