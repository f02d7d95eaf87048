"""What pages and views share: the templates, which escape all text, and pictures as data URIs."""

import base64
import io

import jinja2
import numpy as np
from jaxtyping import UInt8
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import imsave

Pixels = UInt8[np.ndarray, "_rows _columns _channels"]

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("geojax.api.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def data_uri(kind: str, content: bytes | memoryview) -> str:
    """Return the data URI of an image file whose format is `kind`, such as `png`."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def as_png(pixels: Pixels) -> bytes:
    """Encode RGB or RGBA `pixels` as a PNG file."""
    imsave(file := io.BytesIO(), pixels, format="png")
    return file.getvalue()


def png_uri(pixels: Pixels) -> str:
    """Return RGB or RGBA `pixels` as the data URI of a PNG image."""
    return data_uri("png", as_png(pixels))


def figure_uri(figure: Figure) -> str:
    """Return a Matplotlib `figure` as the data URI of a PNG image."""
    figure.savefig(file := io.BytesIO(), format="png", dpi=150)
    return data_uri("png", file.getbuffer())


def css_ramp(colour_map: str) -> str:
    """Return the stops of a CSS gradient that follows Matplotlib's `colour_map`."""
    return ", ".join(map(to_hex, colormaps[colour_map](np.linspace(0, 1, 7))))
