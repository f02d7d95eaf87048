"""Two shapes in one 3D scene, painted with their difference or their match. Workers run this."""

from base64 import b64encode
from collections import Counter
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from geojax.api.matching import match
from geojax.api.report.differences import View, paint_surfaces
from geojax.api.report.surfaces import surface_bytes
from geojax.app.library.shape_tasks import MAX_FACES, ShapeSpec
from geojax.copies.difference import Difference, Region, find_difference
from geojax.mesh.records import Faces, Points
from geojax.mesh.repair.report import without_repairs
from geojax.mesh.repair.simplification import simplify
from geojax.mesh.units import unit_change

# The gap between two shapes that stand side by side, as a share of the first one's width.
_GAP = 0.25
# The camera that sees two shapes beside each other, from a little above.
_FROM_THE_FRONT = np.array([[1, 0, 0], [0, 0.6, 0.8], [0, -0.8, 0.6]])


def difference_scene(first: ShapeSpec, second: ShapeSpec) -> dict[str, Any]:
    """Return the scene of what the `second` shape adds to the `first` and removes from it.

    The shapes lie on each other, unless they are mirror images or different things. They then stand
    side by side, each with its own handedness.
    """
    found = find_difference((first.shape, second.shape), first.loading, None)
    pair = paint_surfaces(found)
    vertices = [side.vertices for side in pair.sides]
    is_beside = found.relation == "different" or (found.mirrored and not found.scan)
    if is_beside:
        vertices = _side_by_side(vertices[0], vertices[1] * [-1 if found.mirrored else 1, 1, 1])
        pair = pair._replace(whole=pair.whole._replace(camera=_FROM_THE_FRONT))
    every = np.vstack(vertices)
    centre = (every.min(axis=0) + every.max(axis=0)) / 2
    radius = np.linalg.norm(every - centre, axis=1).max()

    def camera(view: View, zoom: float) -> dict[str, Any]:
        x, y, z = view.camera[2]
        angles = {"azimuth": np.arctan2(y, x), "elevation": np.arcsin(z)}
        middle = (view.centre - centre) / radius if zoom else np.zeros(3)
        return angles | {"zoom": zoom or 0.95, "centre": middle.tolist(), "isCut": view.is_cut}

    # A close-up is wide enough to show where on the shape it is.
    changes = [
        {"kind": region.change, "text": _describe_region(region)}
        | {"view": camera(view, max(radius / view.width / 2.5, 1))}
        for region, view in zip(found.regions, pair.close_ups, strict=False)
    ]
    return {
        "sentence": _describe_difference(found),
        "summary": found.summary(),
        "notes": found.notes,
        "surfaces": [
            _packed((own - centre) / radius, side.faces, side.colours.repeat(3, axis=0))
            for own, side in zip(vertices, pair.sides, strict=True)
        ],
        "is_beside": is_beside,
        "view": camera(pair.whole, 0),
        "changes": [] if found.relation == "different" else changes,
        "change_count": 0 if found.relation == "different" else len(found.regions),
    }


def match_scene(first: ShapeSpec, second: ShapeSpec) -> dict[str, Any]:
    """Return the scene of two shapes side by side, on which matching points have one colour."""
    from geojax.api.report.correspondence import painted_alike  # these need Matplotlib
    from geojax.api.report.portraits import within_unit_ball

    found = match(first.shape, second.shape)
    painted = painted_alike(found, first.up)
    vertices = _side_by_side(*(within_unit_ball(own) for own, _ in painted))
    vertices = np.split(within_unit_ball(np.vstack(vertices)), [len(vertices[0])])
    surfaces = []
    for own, shape, (_, colours) in zip(vertices, found.shapes, painted, strict=True):
        fewer, faces = simplify(own, shape.mesh.faces, MAX_FACES)
        corners = colours[KDTree(own).query(fewer)[1]][faces.ravel()]
        surfaces.append(_packed(fewer, faces, 255 * corners))
    view = {"azimuth": -np.pi / 2, "elevation": 0.25, "zoom": 0.95}
    about = {
        "sentence": found.sentence.replace(found.paths[0], "A").replace(found.paths[1], "B"),
        "verdict": found.verdict,
        "notes": without_repairs(found.notes),  # each shape's own page lists those
    }
    return about | {"surfaces": surfaces, "is_beside": True, "view": view}


def _side_by_side(first: Points, second: Points) -> list[Points]:
    """Return two sets of points, with the `second` moved along x to stand beside the `first`."""
    shift = first[:, 0].max() + _GAP * np.ptp(first, axis=0).max() - second[:, 0].min()
    return [first, second + np.array([shift, 0, 0])]


def _packed(vertices: Points, faces: Faces, colours: np.ndarray) -> dict[str, str]:
    """Return a surface and the `colours` of its faces' corners as the 3D viewer takes them."""
    parts = surface_bytes(vertices, faces), colours.round().astype(np.uint8).tobytes()
    return dict(zip(("bytes", "colours"), (b64encode(p).decode() for p in parts), strict=True))


def _describe_difference(found: Difference) -> str:
    """Say in a plain sentence or two how the second shape differs from the first."""
    if found.relation == "different":
        return "A and B are different things: most of each lies far from the other."
    unit = f" (a change of unit, {change})" if (change := unit_change(found.scale)) else ""
    traits = [f"{found.scale:.4g} times its size{unit}"] * (found.scale != 1)
    traits = ["its mirror image"] * found.mirrored + traits
    if found.relation != "variant":
        return f"B is the same shape as A{', but ' * bool(traits)}{' and '.join(traits)}."
    counts = Counter(region.change for region in found.regions)
    places = [f"{kind} in {n:,} place{'s' * (n > 1)}" for kind, n in sorted(counts.items())]
    lead = f"B is like A, but {' and '.join(traits)}. " * bool(traits)
    if not places:
        where = "where it was scanned" if found.scan else "in any one place"
        return f"{lead}No change stands out {where}."
    largest = max(region.deviation for region in found.regions)
    return f"{lead}B has material {' and '.join(places)}, by up to {largest:.3g} mm."


def _describe_region(region: Region) -> str:
    """Say what changed in a `region`, how deep and over what size, without its coordinates."""
    sides = " × ".join(f"{round(side, 2):.3g}" for side in sorted(region.extent, reverse=True)[:2])
    return f"{region.change.capitalize()}, up to {region.deviation:.3g} mm, over {sides} mm"
