"""Measure queries by words, sketches and depth images. File names play no part.

    python scripts/benchmarks/queries.py ROOT [--only names,words] [--sketches FOLDER] [--half 0]

ROOT holds `everyday` and `modelnet10`, as for `results.py`. FOLDER has a folder of TU Berlin's
sketches for each class. The defaults were chosen on `--half 0`, and on other sketches.
"""

import argparse
import logging
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from depth_camera import INTRINSICS, depth_image
from PIL import Image
from scipy.spatial.transform import Rotation
from sklearn.metrics import average_precision_score

import geojax
from geojax.data.collection import open_collection
from geojax.data.records import Collection
from geojax.mesh.loading import read_shape
from geojax.pretrained.words import split_into_words

SIGLIP = {"network": "siglip"}
SKETCHED = {"ant": "Insect", "dog": "Quadruped", "eyeglasses": "Glasses", "wine-bottle": "Bottle"}
TURNED_STEP = 4  # one shape in so many is turned


class Gallery:
    """An index of labelled shapes, with the scoring of its rankings."""

    def __init__(self, shapes: Collection, folder: Path) -> None:
        self.index = geojax.index(shapes, out=folder, text=True, parts=False)
        self.labels = dict(zip(shapes.names, (m.label for m in shapes.members), strict=True))

    def scores(self, classes: Sequence[str], shapes: object = None, **query: object) -> str:
        """Return the NN and the mAP of a search whose queries belong to these `classes`."""
        found, firsts, precisions = self.index.search(shapes, len(self.index), **query), [], []
        for label, ranking in zip(classes, found.rankings, strict=True):
            hits = [self.labels[path] == label for path in ranking.paths]
            firsts.append(hits[0])
            precisions.append(average_precision_score(hits, -np.arange(len(hits))))
        return f"NN {100 * np.mean(firsts):.1f}, mAP {100 * np.mean(precisions):.1f}"

    def by_names(self) -> str:
        """Return the scores with each class's name as a query."""
        classes = sorted(set(map(str, self.labels.values())))
        return self.scores(classes, text=list(map(split_into_words, classes)), names=False)


class Figures:
    """The measurements. Each public method prints one group of figures."""

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self._arguments, self._scratch = arguments, scratch
        shapes, half = open_collection((arguments.root / "everyday").resolve()), arguments.half
        shapes = shapes if half is None else _every(shapes, 2, half)
        self._everyday = _every(shapes, arguments.step, 0)

    def names(self) -> None:
        """Print the accuracy of labelling by the classes' names, alone and with a few examples."""
        print(f"Everyday, by names alone: {_accuracy(self._everyday)}")
        for shots in (1, 4):
            print(
                f"Everyday, with {shots} of each labelled: {_accuracy(self._everyday, shots=shots)}"
            )

    def modelnet(self) -> None:
        """Print the accuracy by names alone on ModelNet10's test part, and its retrieval scores."""
        test = open_collection((self._arguments.root / "modelnet10").resolve()).part("test")
        print(f"ModelNet10's test part, by names alone: {_accuracy(test)}")
        print(f"ModelNet10's test part, no labels: {_retrieval(test)}")

    def words(self) -> None:
        """Print the scores of queries in words, and the time that one takes."""
        print(f"A class's name as the query: {self._gallery.by_names()}")
        ask = partial(self._gallery.index.search, text="a chair with armrests")
        print(f"A query in words: {np.median(timeit.repeat(ask, number=1)):.2f} s")

    def sketches(self) -> None:
        """Print the scores of sketches as queries."""
        files = sorted(self._arguments.sketches.glob("*/*.png"))
        classes = [SKETCHED.get(f.parent.name, f.parent.name.title()) for f in files]
        print(f"{len(files)} sketches: {self._gallery.scores(classes, files)}")

    def depth(self) -> None:
        """Print how often a simulated depth image finds its own shape."""
        index, names, ranks, seconds = self._gallery.index, self._everyday.names, [], []
        chosen = np.random.default_rng(1).permutation(len(names))[: self._arguments.images]
        for number in chosen:
            shape = read_shape(names[number])
            image = Image.fromarray(depth_image(shape.vertices, shape.faces, 10_000 + number))
            start = time.perf_counter()
            found = index.search(image, intrinsics=INTRINSICS).rankings
            seconds.append(time.perf_counter() - start)
            ranks.append(
                [*(found[0].paths if found else [None] * 10), names[number]].index(names[number])
            )
        first, among_ten = (100 * np.mean(np.less(ranks, count)) for count in (1, 10))
        print(
            f"{len(ranks)} depth images: first {first:.1f}, among ten {among_ten:.1f}, "
            f"{np.median(seconds):.1f} s each"
        )

    def turned(self) -> None:
        """Print the scores by names for a sample, as it is stored and turned at random."""
        for number, (title, every) in enumerate(self._sets.items()):
            shapes = _every(every, TURNED_STEP, self._arguments.half is None)
            stored = enumerate(map(read_shape, shapes.names))
            turned = [(Rotation.random(rng=n).apply(s.vertices), s.faces) for n, s in stored]
            labels = [member.label for member in shapes.members]
            for how, own in ("as stored", shapes), ("turned", open_collection(turned, labels)):
                words = Gallery(own, self._scratch / f"{number} {how}").by_names()
                print(
                    f"{len(labels)} of {title}, {how}: {_accuracy(own)} by names; queries {words}"
                )

    def retrieval(self) -> None:
        """Print the retrieval scores of `fused` with SigLIP."""
        print(f"Everyday, no labels: {_retrieval(self._everyday)}")

    def trained(self) -> None:
        """Print the accuracy of `fused` with SigLIP on ModelNet10."""
        shapes = open_collection((self._arguments.root / "modelnet10").resolve())
        found = geojax.evaluate(shapes, settings=SIGLIP)
        print(f"ModelNet10, trained: {100 * found.accuracy:.2f}")

    @cached_property
    def _sets(self) -> dict[str, Collection]:
        """The collections that are scored, by their titles."""
        if self._arguments.half is not None:
            return {"Everyday": self._everyday}
        test = open_collection((self._arguments.root / "modelnet10").resolve()).part("test")
        return {"Everyday": self._everyday, "ModelNet10's test part": test}

    @cached_property
    def _gallery(self) -> Gallery:
        """The index of the everyday objects."""
        return Gallery(self._everyday, self._scratch / "everyday")


def _every(shapes: Collection, step: int, start: int) -> Collection:
    """Return every `step`th shape, from `start` on."""
    return shapes.select(range(start, len(shapes.members), step))


def _accuracy(shapes: Collection, **options: int) -> str:
    """Return the accuracy of labelling by the classes' names, in percent."""
    return f"{100 * geojax.evaluate(shapes, zero_shot=True, **options).accuracy:.2f}"


def _retrieval(shapes: Collection) -> str:
    """Return the NN and the FT of `fused` with SigLIP, in percent."""
    scores = geojax.evaluate(shapes, settings=SIGLIP, task="retrieve").micro
    return f"NN {100 * scores.nn:.2f}, FT {100 * scores.ft:.2f}"


def main() -> None:
    """Print the chosen groups of figures."""
    stages: dict[str, Callable] = {n: f for n, f in vars(Figures).items() if n[0] != "_"}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--only", default=",".join(stages), help="default: %(default)s")
    parser.add_argument("--sketches", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), help="every other everyday object")
    parser.add_argument("--step", type=int, default=1, help="one in so many of those that are left")
    parser.add_argument("--images", type=int, default=300, help="the number of depth images")
    arguments = parser.parse_args()
    logging.getLogger("geojax").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        figures = Figures(arguments, Path(scratch))
        for name in arguments.only.split(","):
            if name != "sketches" or arguments.sketches:
                stages[name](figures)


if __name__ == "__main__":
    main()
