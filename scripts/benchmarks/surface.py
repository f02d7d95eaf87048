"""Score `diffusionnet` with its default settings, and print Markdown tables.

    python scripts/benchmarks/surface.py segment FOLDER...
    python scripts/benchmarks/surface.py few FOLDER...
    python scripts/benchmarks/surface.py classify FOLDER [--repeats N]

`segment` takes collections with a label for each face and their own split. It trains on each, and
scores the test shapes as they are, divided, turned, and as STL soups. `few` trains on 12 shapes
that are divided to over 20,000 vertices. `classify` trains on 10 shapes of each class.

The minutes are processor time, for the whole training from an empty cache. They include
describing the shapes, which is done in this process.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import trimesh
from reporting import table
from scipy.spatial.transform import Rotation

import geojax
from geojax.data.collection import CollectionReader
from geojax.data.segments.opening import open_segmented
from geojax.data.segments.reading import read_part_labels
from geojax.evaluation.part_scores import PartScores
from geojax.mesh.file_faces import FileFaces
from geojax.mesh.loading import read_shape

# A mesh's vertices, its faces, and the name of each face's part.
Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]

FEW_SHAPES = 12  # the number of training shapes in a class of Princeton's segmentation benchmark
MIN_VERTICES = 20_000  # those shapes are divided until they have this many vertices
PER_CLASS = 10  # the number of training shapes of each class, for classification


def labelled_shapes(folder: Path, split: str) -> Iterator[Labelled]:
    """Yield the triangle meshes of one `split` of a collection, with their labels."""
    for member in (
        open_segmented(CollectionReader.of("train", None, {}), folder).part(split).members
    ):
        shape = read_shape(member.shape)
        indices, names = read_part_labels(member.face_labels, FileFaces.of(shape))
        yield shape.vertices, shape.faces, np.array([*names, ""])[indices]


def divided(shape: Labelled) -> Labelled:
    """Split each triangle into four, which keep its label."""
    vertices, faces, children = trimesh.remesh.subdivide(*shape[:2], return_index=True)
    labels = np.empty(len(faces), shape[2].dtype)
    labels[np.array(list(children.values()))] = shape[2][list(children), None]
    return vertices, faces, labels


def turned(shape: Labelled, rng: np.random.Generator) -> Labelled:
    """Turn a shape at random, and scale it."""
    return Rotation.random(rng=rng).apply(shape[0]) * 25.4, *shape[1:]


def soup(shape: Labelled) -> Labelled:
    """Give each triangle its own three vertices in float32, as an STL file does."""
    vertices, faces, labels = shape
    corners = vertices[faces].reshape(-1, 3).astype(np.float32)
    return corners, np.arange(faces.size).reshape(-1, 3), labels


def score(model: geojax.Model, shapes: list[Labelled]) -> PartScores:
    """Score a `model` on these `shapes`."""
    return geojax.evaluate(
        [s[:2] for s in shapes], labels=[s[2] for s in shapes], model=model, jobs=1
    )


def with_minutes(work: Callable[[], geojax.Model]) -> tuple[geojax.Model, str]:
    """Return the model that some `work` trains, and the processor minutes that it took."""
    start = time.process_time()
    return work(), f"{(time.process_time() - start) / 60:.1f}"


def percent(*shares: float) -> list[str]:
    """Format `shares` as percentages."""
    return [f"{100 * share:.2f}" for share in shares]


def segment(folder: Path) -> list[str]:
    """Return the row of a collection's scores on its own split."""
    model, minutes = with_minutes(lambda: geojax.train(folder, task="segment", jobs=1))
    shapes, rng = list(labelled_shapes(folder, "test")), np.random.default_rng(0)
    plain = score(model, shapes)
    changes = lambda s: divided(divided(s)), lambda s: turned(s, rng), soup
    changed = [score(model, list(map(change, shapes))).accuracy for change in changes]
    scores = percent(plain.accuracy, plain.area_accuracy, plain.miou, *changed)
    return [folder.name, f"{len(model.seen)} / {len(plain.outcomes)}", *scores, minutes]


def few(folder: Path) -> list[str]:
    """Return the row of a collection's scores after training on a few large shapes."""
    shapes = list(labelled_shapes(folder, "train"))
    shapes = [shapes[row] for row in np.random.default_rng(0).permutation(len(shapes))[:FEW_SHAPES]]
    while min(len(shape[0]) for shape in shapes) < MIN_VERTICES:
        shapes = list(map(divided, shapes))
    data, labels = [shape[:2] for shape in shapes], [shape[2] for shape in shapes]
    model, minutes = with_minutes(lambda: geojax.train(data, labels=labels, task="segment", jobs=1))
    result = score(model, list(labelled_shapes(folder, "test")))
    vertices = f"{max(len(shape[0]) for shape in shapes):,}"
    return [folder.name, vertices, *percent(result.accuracy, result.area_accuracy), minutes]


def classify(folder: Path, repeats: int) -> list[str]:
    """Return the row of the accuracies from a few shapes of each class."""
    start = time.process_time()
    result = geojax.evaluate(
        folder, "diffusionnet", train_per_class=PER_CLASS, repeats=repeats, jobs=1
    )
    minutes = f"{(time.process_time() - start) / 60 / repeats:.1f}"
    return [folder.name, *percent(result.accuracy), ", ".join(percent(*result.accuracies)), minutes]


def main() -> None:
    """Print the table that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["segment", "few", "classify"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    scores = ["Faces right", "Area right"]
    row, header = {
        "segment": (segment, ["Train / test", *scores, "mIoU", "Divided", "Turned", "Soup"]),
        "few": (few, ["Vertices", *scores]),
        "classify": (lambda folder: classify(folder, given.repeats), ["Accuracy", "Each split"]),
    }[given.table]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GEOJAX_CACHE"] = scratch
        print(table(["Data set", *header, "Minutes"], map(row, given.folders)))


if __name__ == "__main__":
    main()
