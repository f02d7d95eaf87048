"""Reading a photo, a sketch or a depth image, as people save them."""

import io
import re
import warnings
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import UInt8

from geojax._base.errors import ShapeError, one_line
from geojax._base.optional import LazyModule
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.loading import Shape, is_path

cv2 = LazyModule("cv2")

_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|webp|bmp|gif|tiff?|hei[cf]|avif)", re.IGNORECASE)
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "HEIF", "AVIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MAX_DECODED_PIXELS = 64_000_000  # a JPEG is decoded at a fraction of its size
_WORKING_SIZE, _DRAWING_SIZE = 1200, 900
_MIDDLE = 0.85  # of a photo's shorter side
_LEAST_CONTRAST, _INK_CONTRAST = 12, 0.3  # of 255; and of the darkest ink's
_MOST_INK, _WIDEST_STROKE = 0.3, 0.03  # shares of the drawing's area and width
_STROKE, _MARGIN = 0.011, 0.08  # of the drawing's width, as it is shown to the network

Grey = UInt8[np.ndarray, "_rows _columns"]
Colours = UInt8[np.ndarray, "_rows _columns 3"]


class Picture(NamedTuple):
    """The `pixels` of a `photo` or a `sketch` in colour, or those of a `depth` image."""

    kind: Literal["photo", "sketch", "depth"]
    pixels: np.ndarray


def is_picture(query: Shape) -> bool:
    """Whether a `query` is a picture: a file by its extension, or an image of Pillow's."""
    if is_path(query):
        return bool(_SUFFIX.fullmatch(PurePath(query).suffix))
    return hasattr(query, "getbands")


def read_picture(source: Any) -> Picture:
    """Read the picture that a `source` is or names, upright and without transparency.

    Raises:
        ShapeError: It is damaged, blank or too large.
    """
    image = _opened(read_bytes(Path(source))) if is_path(source) else source
    if image.mode.startswith("I") or image.mode == "F":
        return Picture("depth", np.nan_to_num(np.asarray(image), posinf=0))
    image = image.convert("RGBA")
    image.thumbnail((_WORKING_SIZE, _WORKING_SIZE))
    colours, alpha = np.split(np.asarray(image, np.float32), [3], axis=2)
    is_light_ink = alpha.any() and np.average(colours.min(axis=2), weights=alpha[..., 0]) > 200
    # What is transparent goes on the background that it can be seen against.
    pixels = (colours * alpha / 255 + (0 if is_light_ink else 255 - alpha)).round().astype(np.uint8)
    if np.ptp(cv2.blur(pixels, (3, 3)), axis=(0, 1)).max() < _LEAST_CONTRAST:
        raise ShapeError("is a blank picture")
    drawing = _as_drawing(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    return Picture("photo", pixels) if drawing is None else Picture("sketch", drawing)


def squared(pixels: Colours, size: int) -> UInt8[np.ndarray, "size size 3"]:
    """All the `pixels` in a square of that `size`, filled out with the colour of their border."""
    small = _resized(pixels, size / max(pixels.shape[:2]))
    border = np.median(np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]]), axis=0)
    square = np.full((size, size, 3), border, np.uint8)
    top, left = (size - np.array(small.shape[:2])) // 2
    square[top : top + small.shape[0], left : left + small.shape[1]] = small
    return square


def network_images(picture: Picture, size: int) -> UInt8[np.ndarray, "2 size size 3"]:
    """Two images of that `size` of a `picture`. The second is mirrored, and of a photo's middle."""
    pixels = picture.pixels
    if picture.kind == "photo":
        top, left = ((np.array(pixels.shape[:2]) - _MIDDLE * min(pixels.shape[:2])) // 2).astype(
            int
        )
        pixels = pixels[top : -top or None, left : -left or None]
    return np.array([squared(picture.pixels, size), squared(pixels[:, ::-1], size)])


def _opened(content: bytes) -> Any:
    import pi_heif
    from PIL import Image, ImageOps

    pi_heif.register_heif_opener()
    Image.init()
    too_large = ShapeError(
        f"has more pixels than the limit: {_MAX_DECODED_PIXELS:,}, or for a JPEG 175 million"
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(
                io.BytesIO(content), formats=[f for f in _FORMATS if f in Image.OPEN]
            )
            image.draft("RGB", (_WORKING_SIZE, _WORKING_SIZE))
            if image.width * image.height > _MAX_DECODED_PIXELS:
                raise too_large
            return ImageOps.exif_transpose(image)
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        if (
            content.startswith(_TIFF_STARTS)
            and (depths := _wide_tiff(content, too_large)) is not None
        ):
            return Image.fromarray(depths)
        raise ShapeError("is not a picture, or is damaged" if content else "is empty") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise ShapeError(f"is a damaged picture ({one_line(error)})") from error


def _wide_tiff(content: bytes, too_large: ShapeError) -> np.ndarray | None:
    """Return the values of a TIFF of one channel that Pillow cannot open, such as float64."""
    import tifffile

    with suppress(ValueError, IndexError), tifffile.TiffFile(io.BytesIO(content)) as file:
        if (page := file.pages.first).size > _MAX_DECODED_PIXELS:
            raise too_large
        # OpenCV has the decompressors that tifffile needs a further package for.
        values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
        values = np.squeeze(page.asarray() if values is None else values)
        return values.astype(np.float32) if values.ndim == 2 else None
    return None


def _as_drawing(grey: Grey) -> Colours | None:
    """Thin strokes on an even ground, as black on white at one weight and cropped. Else None."""
    grey = _resized(grey, _DRAWING_SIZE / max(grey.shape))
    if np.median(grey) < (int(grey.min()) + int(grey.max())) / 2:
        grey = 255 - grey  # chalk, or a dark theme
    # A photographed sheet is unevenly lit, so each stroke is held against the paper around it.
    paper = cv2.morphologyEx(cv2.blur(grey, (3, 3)), cv2.MORPH_CLOSE, _square(_DRAWING_SIZE // 12))
    ink = cv2.subtract(paper, grey)
    is_ink = (ink > max(_INK_CONTRAST * ink.max(), _LEAST_CONTRAST)).view(np.uint8)
    rest = ink[cv2.dilate(is_ink, _square(9)) == 0]
    edges = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, _square(3))
    is_even = len(rest) and max(np.quantile(rest, 0.95), edges.max() / 2) < 2 * _LEAST_CONTRAST
    if not (is_ink.any() and is_even):
        return None
    left, top, width, height = cv2.boundingRect(is_ink)
    extent = max(width, height)
    strokes = np.pad(is_ink[top : top + height, left : left + width], round(_MARGIN * extent) + 2)
    stroke = 4 * cv2.distanceTransform(strokes, cv2.DIST_L2, 3)[strokes > 0].mean() - 2
    if is_ink.sum() > _MOST_INK * extent**2 or stroke > _WIDEST_STROKE * extent:
        return None
    added = max(round(_STROKE * extent - stroke), 0) + 1
    even = cv2.dilate(strokes, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (added, added)))
    return np.repeat(255 - 255 * even[..., None], 3, axis=2).astype(np.uint8)


def _resized(pixels: np.ndarray, factor: float) -> np.ndarray:
    size = [max(round(factor * side), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def _square(width: int) -> Grey:
    return np.ones((width, width), np.uint8)
