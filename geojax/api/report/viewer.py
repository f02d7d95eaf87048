"""A painted mesh as a view that can be turned, for notebooks. It uses the web app's 3D viewer."""

import base64
import re
import zlib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from jaxtyping import UInt8
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap

from geojax.api.report.colouring import Kind, Style, paint
from geojax.api.report.markup import TEMPLATES, as_png, png_uri
from geojax.api.report.portraits import DEFAULT_CAMERA, Angles, draw_painting, stand_upright
from geojax.api.report.surfaces import surface_bytes
from geojax.geometry.rendering.cameras import Axis
from geojax.geometry.vertex_values import Order, Per
from geojax.mesh.loading import Shape

_SIZE = 400  # the width and height of a view, in CSS pixels
_BAR_SIZE = (200, 16)  # the height and width of its colour bar
_SCRIPTS = ("components.js", "scatter.js", "viewer.js", "view-frame.js")  # each after its imports


@dataclass(frozen=True, eq=False, repr=False)
class MeshView:
    """What `show` returns. A notebook displays it if it ends a cell, or is passed to `display`.

    Attributes:
        html: The view as a piece of HTML, which needs no other file and no connection.
        picture: A still RGB picture, for programs that cannot run the view.
    """

    html: str
    picture: UInt8[np.ndarray, "size size 3"]

    def __repr__(self) -> str:
        return "<a view of a mesh, which a notebook displays>"

    def _repr_html_(self) -> str:
        """Return the view, for IPython."""
        return self.html

    def _repr_png_(self) -> bytes:
        """Return the still picture as a PNG file, for IPython."""
        return as_png(self.picture)


def show(
    shape: Shape,
    values: Any = None,
    *,
    camera: Angles = DEFAULT_CAMERA,
    up: Axis | None = None,
    cmap: str | Colormap | None = None,
    limits: tuple[float, float] | None = None,
    kind: Kind | None = None,
    per: Per | None = None,
    order: Order | None = None,
) -> MeshView:
    """Show a shape in a notebook, as a view that can be turned, painted by some values.

    Drag to turn it. After a click, the wheel zooms and the arrow keys turn. The view is stored in
    the notebook, and works offline. A shape of over 40,000 faces is simplified to that many.

    Args:
        shape: A `Mesh`, a path, a trimesh object, `(vertices, faces)` or an array of points. It is
            not repaired, and may be padded as for `geojax.ops`.
        values: A number, a label or an RGB row for each vertex or each face. RGB is from 0 to 1, or
            integers up to 255. NaN and the label −1 are grey.
        camera: The azimuth and elevation from which the shape is first seen, in degrees.
        up: The axis that points up: `"x"`, `"y"` or `"z"`. By default it is guessed from the shape.
        cmap: A Matplotlib colour map or its name. By default numbers have `"viridis"`, and each
            integer label has a colour that is the same in every picture.
        limits: The numbers at the two ends of the colour map. By default they span the values.
        kind: `"numbers"`, `"labels"` or `"rgb"`. By default, text, booleans, and integers with up
            to 32 distinct values are labels.
        per: `"vertex"` or `"face"`. By default the number of values decides.
        order: For a mesh from `load`, `"mesh"` or `"file"`, to say in whose order the values are.
            By default their number decides. If both orders have the same number, the one in which
            the values vary smoothly is used, with a warning if there is no such order.

    Returns:
        The view. Its `html` is the same as text, and its `picture` is a still RGB array.

    Example:
        >>> import geojax, trimesh
        >>> mesh = geojax.load(trimesh.creation.capsule())
        >>> geojax.show(mesh, geojax.point_signatures(mesh, "hks")[:, 0])
        <a view of a mesh, which a notebook displays>
    """
    painting = paint(shape, values, Style(kind, per, order, cmap, limits))
    vertices, corners = stand_upright(painting.mesh, up), painting.corners
    picture = draw_painting(painting, vertices, camera, _SIZE)
    azimuth, elevation = np.radians(camera).tolist()
    data = {
        "surface": _packed(surface_bytes(vertices, painting.mesh.faces)),
        "colours": None
        if corners is None
        else _packed(np.rint(255 * corners).astype("u1").tobytes()),
        "view": {"azimuth": azimuth, "elevation": elevation, "zoom": 1},
    }
    html = TEMPLATES.get_template("view.html").render(
        frame=TEMPLATES.get_template("view-frame.html").render(data=data, script=_script()),
        picture=png_uri(picture),
        size=_SIZE,
        bar=painting.scale and _colour_bar(painting.scale),
        legend=painting.legend,
    )
    return MeshView(html, picture)


def _script() -> str:
    """Return the view's JavaScript modules as one, without their imports of each other."""
    folder = files("geojax.api.report") / "templates"
    text = "".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    return re.sub(r"(?m)^import .*\n", "", text)


def _colour_bar(scale: ScalarMappable) -> dict[str, str]:
    """Return the picture of a colour `scale` as a URI, and the numbers at its two ends as text."""
    height, width = _BAR_SIZE
    colours = scale.cmap(np.linspace(np.ones(width), 0, height), bytes=True)
    low, high = (f"{end:.4g}" for end in scale.get_clim())
    return {"picture": png_uri(np.asarray(colours)), "low": low, "high": high}


def _packed(content: bytes) -> str:
    """Return the `content` compressed with zlib, in base 64."""
    return base64.b64encode(zlib.compress(content)).decode()
