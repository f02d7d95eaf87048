"""Compare geodesic and biharmonic moments on test shapes with thin handles glued into them.

    python scripts/benchmarks/handles.py DATA [--labels FILE]

`gm` is trained on 70% of the clean shapes. A handle joins two places that are near in space and
far along the surface, as when a scan fuses a hand to a hip.
"""

import argparse
from pathlib import Path

import numpy as np
from reporting import table
from scipy.spatial.distance import cdist

import geojax

# The numbers of handles that are tried.
HANDLES = (0, 1, 3)
# How many random faces are tried as the start of a handle.
CANDIDATES = 64
# The shortest handle, as a share of the shape's size. A shorter one would have hardly any area.
MIN_GAP = 0.03


def with_handles(mesh: geojax.Mesh, count: int, rng: np.random.Generator) -> geojax.Mesh:
    """Return a `mesh` with `count` thin handles added.

    Each handle removes two triangles, and joins their rims by a tube of six.
    """
    for _ in range(count):
        corners = mesh.faces[:, 0]
        starts = rng.choice(len(corners), CANDIDATES, replace=False)
        around = geojax.geodesic_distances(mesh, corners[starts])[:, corners]
        across = cdist(mesh.vertices[corners[starts]], mesh.vertices[corners])
        detours = around / np.maximum(across, MIN_GAP * np.sqrt(mesh.area))
        start, end = np.unravel_index(detours.argmax(), detours.shape)
        near, far = mesh.faces[starts[start]], mesh.faces[end]
        turns = [np.roll(way, shift) for way in (far, far[::-1]) for shift in range(3)]
        far = min(turns, key=lambda t: np.linalg.norm(mesh.vertices[t] - mesh.vertices[near]))
        tube = [
            np.column_stack([near, np.roll(near, -1), far]),
            np.column_stack([np.roll(near, -1), np.roll(far, -1), far]),
        ]
        faces = np.vstack([np.delete(mesh.faces, [starts[start], end], axis=0), *tube])
        mesh = geojax.Mesh(mesh.vertices, faces, mesh.links)
    return mesh


def main() -> None:
    """Train on clean shapes, add handles to the test shapes, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", type=Path)
    arguments = parser.parse_args()
    shapes, rng = geojax.open_collection(arguments.data, arguments.labels), np.random.default_rng(0)

    settings = {"geodesic": {}, "biharmonic": {"distance": "biharmonic"}}
    models = {
        name: geojax.train(shapes, "gm", settings=chosen, train_fraction=0.7)
        for name, chosen in settings.items()
    }
    tested = geojax.evaluate(shapes, "gm", train_fraction=0.7).predictions  # the other 30%
    labels, clean = [p.label for p in tested], [geojax.load(p.path) for p in tested]
    glued = {count: [with_handles(mesh, count, rng) for mesh in clean] for count in HANDLES}

    def row(name: str, count: int) -> list[str]:
        before, after = (
            geojax.describe(meshes, "gm", settings=settings[name]).descriptors
            for meshes in (clean, glued[count])
        )
        errors = [100 * geojax.length_error(*pair) for pair in zip(after, before, strict=True)]
        right = np.equal(models[name].predict(glued[count]).labels, labels)
        figures = (np.median(errors), np.quantile(errors, 0.9), 100 * right.mean())
        return [name, str(count), *(f"{figure:.2f}" for figure in figures)]

    print(f"{len(clean)} test shapes.\n")
    header = ["Distance", "Handles", "Median length error", "Nine in ten", "Accuracy"]
    print(table(header, (row(name, count) for name in settings for count in HANDLES)))


if __name__ == "__main__":
    main()
