"""Measure whether `explain` marks the right regions, and print a Markdown table.

    python scripts/benchmarks/explanations.py bump [--method NAME...]
    python scripts/benchmarks/explanations.py removal FOLDER [--labels FILE] [--method NAME...]

`bump` trains on generated shapes whose two classes differ only in a bump, and finds how much of
what is marked lies on it. `removal` trains on half of a collection, takes the marked regions of
unseen shapes away, and compares the probability with that for random regions of the same area. It
smooths them away, as `explain` does, and also cuts them out, which `explain` never tries.
"""

import argparse
from pathlib import Path

import numpy as np
import trimesh
from reporting import table
from scipy.spatial.transform import Rotation

import geojax
from geojax.geometry.regions import covering_regions, region_smoother
from geojax.methods.models.explanations import Explanation

TRAINING_SHAPES = 20  # the number of generated shapes in each class
BUMP_HEIGHT, BUMP_WIDTH = 0.3, 0.25  # the bump's height, and its deviation, in radii of the shape
RANDOM_DRAWS = 4  # the number of random cuts of each shape


def specimen(rng: np.random.Generator, has_bump: bool) -> tuple[tuple, np.ndarray]:
    """Return a lumpy ellipsoid in a random pose, and whether each vertex is where the bump goes."""
    sphere = trimesh.creation.icosphere(3)
    points = np.array(sphere.vertices)
    angles = np.arccos((points @ [0.6, 0.64, 0.48]).clip(-1, 1))
    radii = 1 + 0.015 * np.sin(points @ rng.normal(0, 2, (3, 4)) + rng.uniform(0, 7, 4)).sum(axis=1)
    radii += has_bump * BUMP_HEIGHT * np.exp(-((angles / BUMP_WIDTH) ** 2) / 2)
    vertices = points * radii[:, None] * rng.normal([1.4, 1, 0.75], 0.015)
    return (Rotation.random(rng=rng).apply(vertices), sphere.faces), angles < 2.5 * BUMP_WIDTH


def bump(method: str, count: int) -> list[str]:
    """Return the row of one `method`, from `count` unseen shapes that have the bump."""
    rng, labels = np.random.default_rng(0), ["plain", "bump"] * TRAINING_SHAPES
    shapes = [specimen(rng, label == "bump")[0] for label in labels]
    model = geojax.train(shapes, method, labels=labels)
    unseen, places = zip(*(specimen(rng, True) for _ in range(count)), strict=True)
    pairs = list(zip(geojax.explain(model, unseen, label="bump").shapes, places, strict=True))
    peaks = sum(place[shape.support.argmax()] for shape, place in pairs)
    on_bump = np.mean([place[shape.marked].mean() for shape, place in pairs if shape.marked.any()])
    probability = np.mean([shape.probability for shape, _ in pairs])
    shares = f"{100 * on_bump:.0f}", f"{100 * places[0].mean():.0f}"
    return [f"`{method}`", f"{probability:.2f}", f"{peaks} of {count}", *shares]


def taken_away(shape: Explanation, rng: np.random.Generator) -> list[tuple]:
    """Return a shape with its marked area smoothed away, then with random areas, then both cut out.

    A random area is as large as the marked one, and comes from a field as smooth as the support.
    """
    mesh, balls = shape.mesh, covering_regions(shape.mesh, 64, 1 / 16)
    fields = rng.normal(size=(RANDOM_DRAWS, len(balls))) @ balls / balls.sum(0).clip(1e-9)
    masks = [
        field
        > np.quantile(
            field, 1 - shape.marked_share, weights=mesh.vertex_areas, method="inverted_cdf"
        )
        for field in (shape.mesh_support, *fields)
    ]
    smoother = region_smoother(mesh)
    smoothed = [(smoother(mask) if mask.any() else mesh.vertices, mesh.faces) for mask in masks]
    return smoothed + [
        (mesh.vertices, mesh.faces[mask[mesh.faces].sum(axis=1) < 2]) for mask in masks
    ]


def removal(method: str, folder: Path, labels: Path | None, count: int) -> list[list[str]]:
    """Return the rows of one `method`, from `count` unseen shapes of a collection."""
    members, rng = geojax.open_collection(folder, labels).members, np.random.default_rng(0)
    members = [members[row] for row in rng.permutation(len(members))]
    training, unseen = members[: len(members) // 2], members[len(members) // 2 :][:count]
    shapes, names = [m.shape for m in training], [m.label for m in training]
    model, found = geojax.train(shapes, method, labels=names), []
    explained = geojax.explain(model, [member.shape for member in unseen]).shapes
    for shape in explained:
        probabilities = model.predict(taken_away(shape, rng)).probabilities
        found.append(probabilities[:, model.classes.index(shape.label)].reshape(2, -1))
    whole = f"{np.mean([shape.probability for shape in explained]):.2f}"
    share, rows = f"{100 * np.mean([shape.marked_share for shape in explained]):.0f}", []
    for way, own in zip(("smoothed", "cut out"), np.swapaxes(found, 0, 1), strict=True):
        marked, random = own[:, 0], own[:, 1:].mean(axis=1)
        figures = (
            f"{marked.mean():.2f}",
            f"{random.mean():.2f}",
            f"{np.sum(marked < random)} of {len(own)}",
        )
        rows.append([f"`{method}`", way, share, whole, *figures])
    return rows


def main() -> None:
    """Print the table that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["bump", "removal"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--method", nargs="+", default=["fused", "deepgm", "diffusionnet"])
    parser.add_argument("--count", type=int, default=12, help="the number of shapes to explain")
    given = parser.parse_args()
    if given.table == "bump":
        header = ["Probability", "Peak on the bump", "Marked area on it, %", "By chance, %"]
        rows = [bump(method, given.count) for method in given.method]
    else:
        header = [
            "Regions are",
            "Area, %",
            "Whole",
            "Without the marked",
            "Without random ones",
            "Marked is lower",
        ]
        rows = [
            row for m in given.method for row in removal(m, given.folder, given.labels, given.count)
        ]
    print(table(["Method", *header], rows))


if __name__ == "__main__":
    main()
