"""Measure searches by a sentence on one shape's details, among shapes of its own class.

    python scripts/benchmarks/sentences.py MODELNET10

A language model wrote the sentences of model_written_sentences.csv from renders of ModelNet10's
training shapes. The defaults were chosen on them. File names play no part in the search.
"""

import argparse
import csv
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import geojax
from geojax.data.records import Collection
from geojax.retrieval.rules import PLAIN_RULES

PER_CLASS = 90  # the number of training shapes of each class, among which the sentences' are
OPTIONS = {"text": True, "parts": False, "settings": {"upright": "z"}}


def sample_by_class(shapes: Collection, count: int | None) -> Iterator[tuple[str, list[int]]]:
    """Yield the name of each class, and the rows of up to `count` of its shapes, seeded."""
    labels, rng = np.array([member.label for member in shapes.members]), np.random.default_rng(1)
    for label in shapes.classes:
        yield label, rng.permutation(np.flatnonzero(labels == label))[:count].tolist()


def ranks(index: geojax.Index, sentences: dict[str, str]) -> list[int]:
    """Return the rank from 0 of each shape in a search by its sentence."""
    found = index.search(text=list(sentences.values()), k=len(index), names=False)
    stems = ([Path(path).stem for path in ranking.paths] for ranking in found)
    return [own.index(stem) for own, stem in zip(stems, sentences, strict=True)]


def main() -> None:
    """Print how often a sentence's shape comes first, and among the first ten."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modelnet", type=Path)
    logging.getLogger("geojax").setLevel(logging.ERROR)
    with Path(__file__).with_name("model_written_sentences.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    default, averaged = [], []
    training = geojax.open_collection(parser.parse_args().modelnet.resolve()).part("train")
    for label, chosen in sample_by_class(training, PER_CLASS):
        if own := {row["shape"]: row["sentence"] for row in rows if row["shape"].startswith(label)}:
            with tempfile.TemporaryDirectory() as scratch:
                index = geojax.index(training.select(chosen), out=scratch, **OPTIONS)
            default += ranks(index, own)
            averaged += ranks(
                replace(index, gallery=replace(index.gallery, rules=PLAIN_RULES)), own
            )
    for title, found in ("The default", default), ("Without the step for details", averaged):
        first, among_ten = (100 * np.mean(np.less(found, count)) for count in (1, 10))
        print(f"{title}, for {len(found)} sentences: first {first:.1f}, among ten {among_ten:.1f}")


if __name__ == "__main__":
    main()
