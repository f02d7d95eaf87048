"""The steps of repair, in order: from a `RawMesh` to one connected `Mesh`.

Tolerances are shares of the shape's size, which is the square root of its area.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.records import Faces, Mesh, Points, RawMesh, face_areas, no_pairs
from geojax.mesh.repair import coarsening, debris, joining, overlaps, refinement, soups, welding
from geojax.mesh.repair.options import RepairOptions, SoupRule
from geojax.mesh.repair.report import Repairs
from geojax.mesh.topology import Edges, components, drop_unused, unique_pairs, vertex_components

# No tuning of these values is on record. Linking soups within `SOUP_REACH` was checked on a
# validation part of ModelNet10's training set, where it gained about nine points of accuracy.
GAP = 0.0025  # boundary edges, or separate pieces, that are closer than this are joined
HAIRLINE_SHARE = 0.04  # cracks narrower than this share of `GAP` are closed first
LONGEST_EDGE = 0.04  # longer edges are divided
SOUP_REACH = 0.08  # the widest space that a link may cross in a polygon soup

# The number of repairs of each kind, by the names of the fields of `Repairs`.
Counts = dict[str, int]


class Repaired(NamedTuple):
    """A repaired mesh, and the counts of the repairs that were made."""

    mesh: Mesh
    repairs: Repairs


class _CleanMesh(NamedTuple):
    """Welded triangles without repeats or debris, which may still be in several pieces."""

    vertices: Points
    faces: Faces
    edges: Edges
    counts: Counts


def repairer(raw: RawMesh) -> Callable[[RepairOptions], Repaired]:
    """Return a function that repairs `raw` with any options, sharing work between its calls.

    Args:
        raw: The shape as it was stored.

    Returns:
        A function from options to the repaired surface. It welds and cleans once for all options,
        and remembers each result.
    """
    is_cloud, clean = not len(raw.faces), cache(partial(_clean, raw))
    return cache(lambda o: _connect(clean(is_cloud and o.opaque, o.remove_debris), o))


def looks_like_soup(mesh: Mesh) -> bool:
    """Return whether a repaired mesh is a CAD soup, by the rule that `soups="auto"` applies."""
    edges = Edges.of(mesh.faces)
    junctions = joining.find_junctions(mesh.vertices, edges, GAP * np.sqrt(mesh.area))
    return soups.is_soup(mesh.vertices, mesh.faces, edges, junctions)


def resample(mesh: Mesh, face_count: int) -> Mesh:
    """Bring a repaired mesh to about `face_count` faces, whether it has more or fewer.

    A fine mesh is simplified, and long edges are divided. So a surface ends at about one
    resolution, however its file was meshed.
    """
    size = np.sqrt(mesh.area)
    vertices, faces = coarsening.remesh(mesh.vertices, mesh.faces, size, face_count)
    return _join(vertices, faces, Edges.of(faces), size, "never")[0]


def _clean(raw: RawMesh, opaque: bool, remove_debris: bool) -> _CleanMesh:
    """Do the first half of repair: triangulate a cloud, weld vertices, and drop useless faces.

    Debris is dropped too if `remove_debris` is set. `opaque` is passed to `triangulate_cloud`.
    """
    vertices, faces = raw.vertices, raw.faces
    from_reader = ("polygons", "slicer_volumes", "unmeshed_faces", "non_finite_faces")
    counts = {name: getattr(raw, name) for name in from_reader}
    if len(faces):
        vertices, faces = drop_unused(vertices, faces)
        counts["unused_vertices"] = len(raw.vertices) - len(vertices)
    else:
        from geojax.mesh.repair.clouds import triangulate_cloud

        counts["points"] = len(vertices)
        vertices, faces = triangulate_cloud(vertices, opaque=opaque)

    vertices, faces, edges, welded = _weld(vertices, faces)
    welded["zero_area_faces"] -= raw.non_finite_faces
    if remove_debris:
        stray, counts["debris"] = debris.find_debris(vertices, faces)
        if stray.any():
            vertices, faces = drop_unused(vertices, faces[~stray])
            edges = Edges.of(faces)
    return _CleanMesh(vertices, faces, edges, counts | welded)


def _connect(cleaned: _CleanMesh, options: RepairOptions) -> Repaired:
    """Do the second half of repair: refine or coarsen as the `options` ask, and link the pieces."""
    vertices, faces, edges, counts = cleaned
    size, rule, divided = _shape_size(vertices, faces), options.soups, 0
    if rule == "auto" and "points" in counts:  # a cloud's patches come from its reconstruction
        rule = "never"
    if options.coarse:
        vertices, faces = coarsening.coarse_surface(vertices, faces, size, options.simplifier)
        edges = Edges.of(faces)
    elif options.refine:
        vertices, faces, divided = refinement.refine(vertices, faces, LONGEST_EDGE * size)
        edges = Edges.of(faces) if divided else edges
    mesh, joined = _join(vertices, faces, edges, size, rule)
    return Repaired(mesh, Repairs(**counts, **joined, refined_faces=divided))


def _shape_size(vertices: Points, faces: Faces) -> float:
    """Return the square root of the surface area. Raise `ShapeError` if that overflows."""
    with np.errstate(over="ignore", invalid="ignore"):
        size = float(np.sqrt(face_areas(vertices, faces).sum()))
    if not np.isfinite(size):
        raise ShapeError("has coordinates too large to compute with")
    return size


def _weld(vertices: Points, faces: Faces) -> tuple[Points, Faces, Edges, Counts]:
    """Weld vertices, close cracks and drop repeated faces, counting each repair."""
    steps = [welding.weld_coincident(vertices, faces, _shape_size(vertices, faces))]
    vertices, faces = steps[0].vertices, steps[0].faces
    edges = Edges.of(faces)
    # Close hairline cracks first, so that their vertices are not welded across a real gap nearby.
    for width in GAP * _shape_size(vertices, faces) * np.array([HAIRLINE_SHARE, 1]):
        if step := welding.close_cracks(vertices, faces, edges, width):
            steps.append(step)
            vertices, faces, edges = step.vertices, step.faces, Edges.of(step.faces)
    backs = overlaps.find_back_faces(vertices, faces, edges)
    if backs.any():
        faces = faces[~backs]
        edges = Edges.of(faces)
    counts = {
        "welded_vertices": steps[0].merged_vertices,
        "crack_vertices": sum(step.merged_vertices for step in steps[1:]),
        "zero_area_faces": sum(step.zero_area_faces for step in steps),
        "repeated_faces": sum(step.repeated_faces for step in steps) + int(backs.sum()),
        "non_manifold_edges": edges.non_manifold_count,
        "open_edges": int(edges.is_open.sum()),
    }
    return vertices, faces, edges, counts


def _join(
    vertices: Points, faces: Faces, edges: Edges, size: float, rule: SoupRule
) -> tuple[Mesh, Counts]:
    """Link T-junctions and touching pieces, drop specks, and bridge the gaps that remain."""
    junctions = joining.find_junctions(vertices, edges, GAP * size)
    piece = vertex_components(len(vertices), faces)
    if rule == "auto" and soups.is_soup(vertices, faces, edges, junctions):
        rule = "always"
    if rule == "always":
        touches = near = soups.near_links(vertices, SOUP_REACH * size)
    else:
        touches, near = joining.contact_links(vertices, faces, piece, GAP * size), no_pairs()
    links = np.concatenate([joining.stitch_links(edges, junctions), touches])
    clusters = components(piece.max() + 1, piece[links])[piece]
    specks = joining.find_specks(np.bincount(clusters[faces[:, 0]], face_areas(vertices, faces)))
    counts = {
        "stitches": len(junctions),
        "soup_links": len(near),
        "touching_pieces": int(piece.max() - clusters.max()),
        "specks": int(specks.sum()),
        "bridged_pieces": int((~specks).sum()) - 1,
    }

    kept = ~specks[clusters]
    renumbered = np.cumsum(kept) - 1
    vertices, clusters = vertices[kept], (np.cumsum(~specks) - 1)[clusters[kept]]
    faces, links = renumbered[faces[kept[faces[:, 0]]]], renumbered[links[kept[links[:, 0]]]]
    bridges = joining.bridge_links(vertices, clusters, slack=LONGEST_EDGE * size / 2)
    return Mesh(vertices, faces, unique_pairs(np.concatenate([links, bridges]))), counts
