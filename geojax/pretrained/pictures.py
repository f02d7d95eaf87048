"""Reading a photo, a sketch or a depth image, and preparing it for an image network."""

import io
import re
import warnings
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import UInt8

from geojax._base.errors import MissingLibraryError, ShapeError, TransientError, one_line
from geojax._base.optional import LazyModule, require
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.loading import Shape, is_path
from geojax.pretrained.sketches import MIN_CONTRAST, Colours, find_strokes, resize

cv2 = LazyModule("cv2")
Image = LazyModule("PIL.Image")
tifffile = LazyModule("tifffile")

# The extensions of files that are taken for pictures.
_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|webp|bmp|gif|tiff?|hei[cf]|avif)", re.IGNORECASE)
# The formats that Pillow may try, by its names for them.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
# The first bytes of a TIFF or a BigTIFF, in either byte order.
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# The start of a HEIC file: a box that lists an HEVC brand, such as `heic`.
_HEIC_START = re.compile(rb"....ftyp(....){0,15}?(hei[cxms]|hev[cxms])", re.DOTALL)
# The most pixels that are decoded. A JPEG may have more, as it is decoded at a reduced size.
_MAX_PIXELS = 64_000_000
# The message for a larger picture. The limit for a JPEG is Pillow's own.
_TOO_LARGE = f"has more pixels than the limit: {_MAX_PIXELS:,}, or for a JPEG 175 million"
# A picture is shrunk until its longer side has at most this many pixels.
_WORKING_SIZE = 1200
# The side of a photo's central crop, as a fraction of the photo's shorter side. No tuning is on
# record.
_CROP = 0.85

PictureKind = Literal["photo", "sketch"]


class Picture(NamedTuple):
    """A decoded picture.

    Attributes:
        kind: What the picture was recognised as.
        pixels: RGB bytes for a photo or a sketch, and the measured values for a depth image.
    """

    kind: Literal["photo", "sketch", "depth"]
    pixels: np.ndarray


def is_picture(query: Shape) -> bool:
    """Return whether a `query` is a path with a picture's extension, or a Pillow image."""
    if is_path(query):
        return bool(_SUFFIX.fullmatch(PurePath(query).suffix))
    return hasattr(query, "getbands")


def read_picture(source: Any, kind: PictureKind | None = None) -> Picture:
    """Read a picture from a path or a Pillow image, and decide its `kind` if that is None.

    A picture of one channel with more than 8 bits is a depth image. Any other is made opaque, and a
    sketch is also cropped and redrawn in black on white.

    Raises:
        ShapeError: The picture is damaged, blank or too large, or is a HEIC file whose reader is
            not installed.
    """
    image = _decode(read_bytes(Path(source))) if is_path(source) else source
    if image.mode.startswith("I") or image.mode == "F":
        values = np.nan_to_num(np.asarray(image), posinf=0)
        if kind is None:
            return Picture("depth", values)
        image = Image.fromarray(
            cv2.normalize(values.astype(float), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        )
    image = image.convert("RGBA")
    image.thumbnail((_WORKING_SIZE, _WORKING_SIZE))
    colours, alpha = np.split(np.asarray(image, np.float32), [3], axis=2)
    # Transparent areas become black if what is opaque is nearly white, and white otherwise.
    is_light_ink = alpha.any() and np.average(colours.min(axis=2), weights=alpha[..., 0]) > 200
    pixels = (colours * alpha / 255 + (0 if is_light_ink else 255 - alpha)).round().astype(np.uint8)
    if np.ptp(cv2.blur(pixels, (3, 3)), axis=(0, 1)).max() < MIN_CONTRAST:
        raise ShapeError("is a blank picture")
    strokes = None if kind == "photo" else find_strokes(pixels)
    if kind == "sketch" and strokes is None:
        raise ShapeError("has no strokes, so it cannot be taken for a sketch")
    if strokes and (kind == "sketch" or strokes.is_sketch):
        return Picture("sketch", strokes.redrawn())
    return Picture("photo", pixels)


def squared(pixels: Colours, size: int) -> UInt8[np.ndarray, "size size 3"]:
    """Scale the `pixels` to fit a square of `size`, and pad them with their border's colour."""
    small = resize(pixels, size / max(pixels.shape[:2]))
    border = np.median(np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]]), axis=0)
    square = np.full((size, size, 3), border, np.uint8)
    top, left = (size - np.array(small.shape[:2])) // 2
    square[top : top + small.shape[0], left : left + small.shape[1]] = small
    return square


def network_images(picture: Picture, size: int) -> UInt8[np.ndarray, "2 size size 3"]:
    """Return two square images of a `picture` for the network: the whole, and a mirrored copy.

    For a photo, the mirrored copy is also cropped to the centre.
    """
    pixels = picture.pixels
    if picture.kind == "photo":
        sides = np.array(pixels.shape[:2])
        top, left = ((sides - _CROP * sides.min()) // 2).astype(int)
        pixels = pixels[top : -top or None, left : -left or None]
    return np.array([squared(picture.pixels, size), squared(pixels[:, ::-1], size)])


def _decode(content: bytes) -> Any:
    """Decode a file's `content` into a Pillow image, turned upright as its EXIF data says."""
    if _HEIC_START.match(content):
        try:
            require("pillow_heif").register_heif_opener()
        except MissingLibraryError as error:  # it fails this picture, and not the other queries
            raise TransientError(str(error)) from error
    Image.init()
    formats = [name for name in _FORMATS if name in Image.OPEN]
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content), formats=formats)
            image.draft("RGB", (_WORKING_SIZE, _WORKING_SIZE))
            if image.width * image.height > _MAX_PIXELS:
                raise ShapeError(_TOO_LARGE)
            return require("PIL.ImageOps").exif_transpose(image)
    except Image.DecompressionBombError:
        raise ShapeError(_TOO_LARGE) from None
    except Image.UnidentifiedImageError:
        if content.startswith(_TIFF_STARTS) and (depths := _decode_tiff(content)) is not None:
            return Image.fromarray(depths)
        raise ShapeError("is not a picture, or is damaged" if content else "is empty") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise ShapeError(f"is a damaged picture ({one_line(error)})") from error


def _decode_tiff(content: bytes) -> np.ndarray | None:
    """Decode a one-channel TIFF that Pillow cannot open, such as one of float64, or return None."""
    with suppress(ValueError, IndexError), tifffile.TiffFile(io.BytesIO(content)) as file:
        if (page := file.pages.first).size > _MAX_PIXELS:
            raise ShapeError(_TOO_LARGE)
        # OpenCV has the decompressors that tifffile needs a further package for.
        values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
        values = np.squeeze(page.asarray() if values is None else values)
        return values.astype(np.float32) if values.ndim == 2 else None
    return None
