"""The shortcuts of `duplicates`: none may miss a copy, and each must rule something out."""

import numpy as np
import parts
import pytest
import trimesh
from scipy.cluster.hierarchy import DisjointSet
from shapes import blob, subdivided

import geojax
from geojax.copies.bounds import SizeBounds, sizes_with_errors
from geojax.copies.candidates import merge_copies
from geojax.copies.prepared import PreparedShape
from geojax.copies.registration import match_face_by_face
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.symmetries import Symmetries
from geojax.mesh.records import RawMesh
from geojax.mesh.topology import Edges

CURVED = [parts.plate, parts.disc, parts.nut, parts.keyed, parts.cross_drilled, parts.ring]


def washer(inner, outer, height, sides=32):
    mesh = trimesh.creation.annulus(inner, outer, height, sections=sides)
    return np.array(mesh.vertices), np.array(mesh.faces)


def sizes(shape):
    surface = Surface.of(*shape)
    return sizes_with_errors(surface, Edges.of(surface.faces))


@pytest.mark.parametrize("sides", [16, 24, 100])
def test_the_bounds_of_a_washer_hold_its_true_sizes_and_not_its_neighbours(sides):
    def exact(inner, outer, height):
        caps, walls = (
            2 * np.pi * (outer**2 - inner**2),
            2 * np.pi * height * np.array([inner, outer]),
        )
        area = caps + walls.sum()
        along = height**2 * (caps / 4 + walls.sum() / 12) / area
        across = (caps * (outer**2 + inner**2) / 4 + walls @ [inner**2, outer**2] / 2) / area
        return np.sqrt([along, across, across, area])

    found, errors = sizes(washer(2, 5, 1, sides))
    assert np.all(np.abs(found - exact(2, 5, 1)) < errors)
    assert np.any(np.abs(found - exact(2, 5, 1.04)) > errors)
    assert np.any(np.abs(found - exact(2, 5 + 150 / sides**2, 1)) > errors)


@pytest.mark.parametrize("part", [*CURVED, parts.knob, parts.rounded, parts.stamped])
def test_the_bounds_of_two_meshings_overlap(part):
    meshings = part(16), parts.moved(subdivided(part(24))), part(50)
    found, errors = np.array(list(map(sizes, meshings))).swapaxes(0, 1)
    assert np.all((found - errors).max(axis=0) < (found + errors).min(axis=0))


def test_a_copy_is_found_behind_any_number_of_nearer_siblings():
    class Oracle:
        def __init__(self):
            self.matches = {}

        def align(self, pairs):
            self.matches |= {(a, b): b - a == 60 for a, b in pairs}

    keys = np.column_stack([np.arange(120) % 60 * 1e-5, np.arange(120) // 60 * 0.01, np.zeros(120)])
    unbounded = SizeBounds(
        np.full((120, 4), -1.0), np.ones((120, 4)), np.zeros(120, bool), np.arange(120)
    )
    sets = DisjointSet(range(120))
    merge_copies(sets, keys, Oracle(), bool, lambda _: unbounded, 1, 1)
    assert sorted(map(sorted, sets.subsets())) == [[n, n + 60] for n in range(60)]


def test_a_family_in_steps_of_size_is_aligned_only_for_its_listed_pairs(monkeypatch, empty_cache):
    aligned = []

    def here(verify, tasks, _):
        for pair, task in tasks:
            aligned.append(pair)
            yield pair, verify(task)

    monkeypatch.setattr("geojax.copies.alignments.map_in_workers", here)
    found = geojax.duplicates([washer(2, 5, 1 + 0.01 * n, 100) for n in range(12)], jobs=1)
    listed = {tuple(int(path.split()[1]) for path in pair.paths) for pair in found.related}
    assert not found.groups and set(aligned) == listed
    assert listed >= {(n, n + 1) for n in range(11)} and len(listed) <= 30


@pytest.mark.parametrize(
    ("shape", "flips", "axes"),
    [
        (washer(2, 5, 1), 2, 1),
        (parts.knob(32), 1, 1),
        (parts.rounded(32), 8, 3),
        (parts.plate(32), 2, 3),
        (parts.disc(32), 2, 3),
        (blob(), 1, 3),
    ],
)
def test_symmetries_are_found_unless_a_small_feature_breaks_them(shape, flips, axes):
    found = Symmetries.of(Surface.of(*parts.moved(shape)))
    assert (len(found.flips), found.axes.shape[1]) == (flips, axes)


def test_only_a_rigid_motion_matches_face_by_face():
    def matched(shape):
        return match_face_by_face(*(PreparedShape(RawMesh(*own)) for own in (blob(), shape)))

    vertices, faces = blob()
    found = matched(parts.moved(blob()))
    assert found.same and found.radius == pytest.approx(Surface.of(*blob()).radius)
    dented = vertices * np.where(np.arange(len(vertices)) == 7, 0.999, 1)[:, None]
    for other in (dented, vertices * 1.001, vertices * [-1, 1, 1]):
        assert matched((other, faces)) is None
