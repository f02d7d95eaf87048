"""Turning numbers, labels or RGB at a mesh's vertices or faces into colours and their key."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Float, Int
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize, to_hex
from scipy.spatial import KDTree

from geojax._base.errors import ShapeError, UsageError
from geojax.geometry.rendering.colours import label_colours
from geojax.geometry.vertex_values import Order, Per, in_mesh_order, nearest_faces
from geojax.mesh.loading import Shape, errors_name_shape, load, read_shape
from geojax.mesh.records import Mesh, face_areas
from geojax.mesh.repair.simplification import simplify
from geojax.mesh.topology import drop_unused, unique_rows

Kind = Literal["numbers", "labels", "rgb"]

# These were set by judgement.
MAX_FACES = 40_000  # a larger surface is simplified to this, which keeps a view under a megabyte
_MAX_GUESSED_LABELS = 32  # integers with more distinct values are taken for numbers
_MAX_FIXED_LABEL = 999  # integer labels up to this have the same colour in every painting
_MAX_LEGEND_ENTRIES = 40  # a legend lists only this many labels
_MAX_LISTED_COLOURS = 20  # a colour map with more colours is continuous, and labels spread over it
_MISSING = (0.75, 0.75, 0.75)  # the colour of a value that is not a finite number


class Style(NamedTuple):
    """How values are read and coloured. `geojax.show` explains each of these."""

    kind: Kind | None = None
    per: Per | None = None
    order: Order | None = None
    cmap: str | Colormap | None = None
    limits: tuple[float, float] | None = None


class Painting(NamedTuple):
    """A surface with its colours, from 0 to 1.

    Attributes:
        mesh: The surface, which may be in several pieces.
        corners: The colour at each corner of each face, or None if there were no values.
        scale: What maps numbers to colours, if the values were numbers.
        legend: The name and hexadecimal colour of each label, if they were labels.
    """

    mesh: Mesh
    corners: Float[np.ndarray, "_faces 3 3"] | None = None
    scale: ScalarMappable | None = None
    legend: tuple[tuple[str, str], ...] = ()


def paint(
    shape: Shape, values: Any, style: Style, *, refine: bool = False, bound: bool = True
) -> Painting:
    """Colour a shape by some values.

    Args:
        shape: A `Mesh`, or any other shape, whose values are then in its own order.
        values: Numbers, labels or RGB for its vertices or faces, or None.
        style: How to read and colour them.
        refine: Whether a shape that is not yet a `Mesh` is repaired, which divides long faces.
        bound: Whether a surface of over `MAX_FACES` faces is simplified to that many.
    """
    with errors_name_shape(shape):
        source = read_shape(shape)
        if not isinstance(source, Mesh) and (refine or not len(source.faces)):
            source, style = load(source), style._replace(order="file")
        is_kept = face_areas(source.vertices, source.faces) > 0
        if not is_kept.any():
            raise ShapeError("has no area: all its faces are lines or points")
    whole = Mesh(*drop_unused(source.vertices, source.faces[is_kept]))
    mesh = _bounded(whole) if bound else whole
    if values is None:
        return Painting(mesh)

    values, kind = _read_values(values, style.kind)
    names, codes = np.unique(values, return_inverse=True) if kind == "labels" else (values, values)
    ordered, per = in_mesh_order(
        source, codes.astype(float), style.order, style.per, kind != "labels"
    )
    if per == "face":
        ordered = ordered[is_kept]
        if mesh is not whole:
            ordered = ordered[nearest_faces(whole, mesh.vertices[mesh.faces].mean(axis=1))]
        at_corners = np.repeat(ordered[:, None], 3, axis=1)
    elif mesh is whole:
        at_corners = ordered[source.faces[is_kept]]
    else:
        nearest = KDTree(whole.vertices, balanced_tree=False).query(mesh.vertices)[1]
        at_corners = ordered[np.unique(source.faces[is_kept])][nearest][mesh.faces]

    if kind == "rgb":
        return Painting(mesh, np.where(np.isnan(at_corners), _MISSING, at_corners))
    if kind == "labels":
        return _paint_labels(mesh, at_corners.astype(int), names, style)
    scale = ScalarMappable(_range_of(ordered, style.limits), _colour_map(style.cmap or "viridis"))
    colours = np.asarray(scale.cmap(scale.norm(np.ma.masked_invalid(at_corners))))
    return Painting(mesh, colours[..., :3], scale)


def _bounded(mesh: Mesh) -> Mesh:
    """Return the `mesh` itself, or a simplified copy if it has over `MAX_FACES` faces."""
    if len(mesh.faces) <= MAX_FACES:
        return mesh
    # Edges can collapse only where faces share their vertices, which those of an STL file do not.
    distinct, renumbered = unique_rows(mesh.vertices)
    vertices, faces = simplify(mesh.vertices[distinct], renumbered[mesh.faces], MAX_FACES)
    return Mesh(*drop_unused(vertices, faces[face_areas(vertices, faces) > 0]))


def _read_values(values: Any, kind: Kind | None) -> tuple[np.ndarray, Kind]:
    """Check the `values`, and guess their `kind` if it is not given. RGB is scaled to 0 to 1."""
    if kind not in (None, *get_args(Kind)):
        raise UsageError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
    values = np.asarray(values)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    is_integer, is_numeric = (
        values.dtype.kind in "iu",
        np.can_cast(values.dtype, float, "same_kind"),
    )
    if values.shape[1:] in ((3,), (4,)) and is_numeric and kind in (None, "rgb"):
        colours = values[:, :3] / (255 if is_integer and values.max(initial=0) > 1 else 1)
        if (colours < 0).any() or (colours > 1).any():
            raise UsageError(
                "RGB must be from 0 to 1, or integers up to 255. To paint one column of these "
                "values, pass values[:, 0]"
            )
        return colours, "rgb"
    if values.ndim != 1 or kind == "rgb":
        raise UsageError(
            f"values of shape {values.shape} cannot paint a shape: give a number, a label or "
            "RGB for each vertex or face, such as values[:, 0]"
        )
    if values.dtype.kind == "c" or (kind == "numbers" and not is_numeric):
        raise UsageError(f"values of type {values.dtype} are not real numbers")
    if not is_numeric:
        return values.astype(str), "labels"
    has_few = (is_integer or values.dtype == bool) and len(np.unique(values)) <= _MAX_GUESSED_LABELS
    return values, kind or ("labels" if has_few else "numbers")


def _paint_labels(
    mesh: Mesh, codes: Int[np.ndarray, "faces 3"], names: np.ndarray, style: Style
) -> Painting:
    """Give each face the colour of the commonest of its corners' `codes`, which index `names`."""
    is_fixed = names.dtype.kind in "iub" and names[0] >= -1 and names[-1] <= _MAX_FIXED_LABEL
    indices = names.astype(int) if is_fixed else np.arange(len(names))
    if style.cmap is None:
        palette = label_colours(indices, int(indices.max()) + 1) / 255
    else:
        cmap = _colour_map(style.cmap)
        is_listed = cmap.N <= _MAX_LISTED_COLOURS
        palette = cmap(indices % cmap.N if is_listed else indices / max(indices.max(), 1))[:, :3]
        palette[indices < 0] = _MISSING
    majority = np.where(codes[:, 1] == codes[:, 2], codes[:, 1], codes[:, 0])
    legend = [
        (str(n), to_hex(c)) for n, c in zip(names[:_MAX_LEGEND_ENTRIES], palette, strict=False)
    ]
    if len(names) > len(legend):
        legend.append((f"and {len(names) - len(legend):,} more", "#ffffff"))
    return Painting(mesh, np.repeat(palette[majority, None], 3, axis=1), legend=tuple(legend))


def _range_of(values: np.ndarray, limits: tuple[float, float] | None) -> Normalize:
    """Return the range that a colour map spans: the `limits`, or that of the finite `values`."""
    if limits is not None:
        if np.shape(limits) != (2,) or not -np.inf < limits[0] < limits[1] < np.inf:
            raise UsageError(f"limits must be two numbers, the lower first, not {limits!r}")
        return Normalize(*limits)
    if not len(finite := values[np.isfinite(values)]):
        raise UsageError("none of the values is a finite number")
    return Normalize(finite.min(), finite.max())


def _colour_map(cmap: str | Colormap) -> Colormap:
    """Return the Matplotlib colour map that `cmap` is or names, with grey for missing values."""
    if isinstance(cmap, str) and cmap not in colormaps:
        raise UsageError(f"Matplotlib has no colour map {cmap!r}: try viridis, coolwarm or tab10")
    return colormaps.get_cmap(cmap).with_extremes(bad=_MISSING)
