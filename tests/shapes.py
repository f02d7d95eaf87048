"""Small test shapes as `(vertices, faces)`, and helpers that compare and write them."""

import csv

import numpy as np
import trimesh
from scipy.spatial import KDTree

import geojax
from geojax.methods.registry import METHODS

# The settings of a small visual vocabulary.
_FEW_WORDS = {"rotations": 2, "words": 100, "sample": 5000}
# For each method, settings that make it quick enough for a test.
QUICK = {name: {} for name in METHODS} | {
    "deepgm": {
        "layers": (24, 12),
        "retrieval_layers": (32, 16),
        "pretraining.steps": 150,
        "softmax.steps": 100,
        "fine_tuning": {"steps": 250, "epochs": 0},
        "retrieval_training.steps": 150,
    },
    "deepsnf": {"steps": 150, "filters": (4,), "units": 24},
    "diffusionnet": {"faces": 400, "eigenpairs": 24, "width": 16, "blocks": 1, "copies": 1}
    | {"training": {"steps": 200, "epochs": 0, "learning_rate": 0.02}},
    "gan": {"steps": 60, "filters": (4, 4)},
    "lfd": {"fields": 2, "size": 128},
    "shd": {"spheres": 8, "degrees": 8},
    "fused": {"size": 56},
    "mvcnn": {"size": 56},
    "morpho": {"size": 56, "spheres": 8, "degrees": 8},
    "bovf": _FEW_WORDS,
    "dbn": _FEW_WORDS | {"layers": (60, 40), "pretraining.learning_rate": 0.005},
    "fisher": {"components": 8, "sift_dimensions": 32, "view_dimensions": 32, "sample": 3000},
}


def blob(subdivisions=2, seed=0):
    """Return a closed, smooth and asymmetric mesh, whose bumps depend on the `seed`."""
    sphere = trimesh.creation.icosphere(subdivisions)
    waves = np.sin(sphere.vertices @ np.random.default_rng(seed).normal(0, 2, (3, 3))).sum(axis=1)
    vertices = sphere.vertices * (1 + 0.15 * waves)[:, None] * [1.5, 1, 0.7]
    return np.round(vertices, 6), np.array(sphere.faces)


def box(extents=(1, 1, 1), at=(0, 0, 0)):
    """Return a box of these `extents`, centred `at` a point."""
    mesh = trimesh.creation.box(extents)
    return mesh.vertices + at, np.array(mesh.faces)


def grid(points, wrap=False):
    """Triangulate a [rows, columns, 3] array. `wrap` joins the last column to the first."""
    index = np.arange(points.shape[0] * points.shape[1]).reshape(points.shape[:2])
    index = np.column_stack([index, index[:, 0]]) if wrap else index
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return points.reshape(-1, 3), faces


def horseshoe(gap):
    """Return a closed tube bent into a ring, whose two flat ends face each other `gap` apart."""
    along = np.linspace(gap / 2, 2 * np.pi - gap / 2, 80)[:, None]
    around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    radius = 1 + 0.2 * np.cos(around)
    points = np.stack(
        [radius * np.cos(along), radius * np.sin(along), 0.2 * np.sin(around) + 0 * along], axis=-1
    )
    vertices, faces = grid(points, wrap=True)
    fan = np.array([(0, i, i + 1) for i in range(1, 15)])
    return vertices, np.concatenate([faces, fan, fan + len(vertices) - 16])


def together(*parts):
    """Return one mesh that holds all the `parts`, without joining their vertices."""
    return trimesh.util.append_faces([v for v, _ in parts], [f for _, f in parts])


def furniture(kind, seed):
    """Return a table or a chair made of boxes, upright on z. A chair has a back on one side."""
    w, d, h = np.random.default_rng(seed).uniform(0.8, 1.2, 3)
    legs = [box((0.1, 0.1, h), (x * w / 2, y * d / 2, -h / 2)) for x in (-1, 1) for y in (-1, 1)]
    back = [box((w, 0.1, h), (0, d / 2, h / 2))] * (kind == "chair")
    return together(box((w + 0.2, d + 0.2, 0.1)), *legs, *back)


def unwelded(vertices, faces):
    """Return the mesh with three vertices of its own for each triangle, as STL stores it."""
    return vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)


def subdivided(shape, times=1):
    """Return the same surface with each triangle split into four, so many `times`."""
    for _ in range(times):
        shape = trimesh.remesh.subdivide(*shape)
    return shape


def reordered(vertices, faces, rng):
    """Return the same mesh with its vertices and faces shuffled."""
    order = rng.permutation(len(vertices))
    return vertices[order], rng.permutation(np.argsort(order)[faces])


def descriptor(shape, **settings):
    """Return the geodesic moment descriptor of a shape."""
    return geojax.moment_descriptor(geojax.load(shape), geojax.GeodesicMoments(**settings))


def difference(first, second):
    """Return the length error between the geodesic moment descriptors of two shapes."""
    return geojax.length_error(descriptor(first), descriptor(second))


def rows(array, prefix=""):
    """Return an array as text, with a line for each row that starts with `prefix`."""
    return "".join(f"{prefix}{' '.join(map(str, row))}\n" for row in np.asarray(array).tolist())


def off_text(vertices, faces):
    """Return the text of an OFF file for a mesh."""
    polygons = "".join(f"{len(face)} {' '.join(map(str, face))}\n" for face in faces)
    return f"OFF\n{len(vertices)} {len(faces)} 0\n{rows(vertices)}{polygons}"


def write_off(path, shape):
    """Write a mesh as an OFF file, creating its folder, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(off_text(*shape))
    return path


def table(path):
    """Return the rows of a CSV file."""
    with path.open(newline="") as file:
        return list(csv.reader(file))


def write(path, content):
    """Write text or bytes to a file, creating its folder, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_same_triangles(raw, shape, tolerance=1e-5):
    """Assert that two meshes have the same triangles, in any order of faces and corners."""
    found, expected = (v[np.asarray(f)].mean(axis=1) for v, f in ((raw.vertices, raw.faces), shape))
    assert len(found) == len(expected)
    assert KDTree(found).query(expected)[0].max() < tolerance
