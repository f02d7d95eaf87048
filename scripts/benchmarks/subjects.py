"""Check that probabilities stay honest when subjects repeat and the labels mean nothing.

    python scripts/benchmarks/subjects.py SHREC11 [METHOD...]

Each study takes 24 figures of SHREC 2011 for subjects, and three poses of each for its scans. The
subjects get two or three labels at random. It prints a table of docs/reference/accuracy.md.
"""

import sys
from pathlib import Path

import flax.linen as nn
import numpy as np
from reporting import table

import geojax
from geojax import learning
from geojax.data.records import Collection, Member

SUBJECTS = 24  # in each study
SCANS = 3  # of each subject
STUDIES = 6  # for each method
REPEATS = 3  # splits of each study
METHODS = {
    "gm": "SVM",
    "shapedna": "SVM",
    "fused": "Kernel ridge",
    "fisher": "SVM on views",
    "deepgm": "Fine-tuned autoencoders",
    "deepsnf": "GraphCNN",
    "own": "A Flax module of your own",
}


def study(shapes: Collection, seed: int) -> Collection:
    """Return the scans of one study, with meaningless labels."""
    rng, members = np.random.default_rng(seed), []
    for number, figure in enumerate(rng.permutation(shapes.classes)[:SUBJECTS]):
        poses = [member.shape for member in shapes.members if member.label == figure]
        label = "abc"[number % (2 + seed % 2)]
        members += [
            Member(poses[n], label, group=figure) for n in rng.permutation(len(poses))[:SCANS]
        ]
    return Collection(tuple(members))


def row(shapes: Collection, name: str) -> list[str]:
    """Return the accuracy and the mean probability of the method of that `name`."""
    head = learning.NetworkClassifier(nn.Sequential((nn.Dense(64), nn.gelu)))
    method = geojax.compose("wks", head=head) if name == "own" else name
    scores = []
    for seed in range(STUDIES):
        result = geojax.evaluate(study(shapes, seed), method, repeats=REPEATS)
        scores.append([result.accuracy, np.mean([p.probability for p in result.predictions])])
    (accuracy, probability), gaps = np.mean(scores, axis=0), np.abs(np.diff(scores))
    numbers = (f"{value:.2f}" for value in (accuracy, probability, gaps.max()))
    return [METHODS.get(name, ""), "" if name == "own" else f"`{name}`", *numbers]


if __name__ == "__main__":
    collection = geojax.open_collection(Path(sys.argv[1]))
    header = ["Head", "Method", "Accuracy", "Mean probability", "Largest gap in one study"]
    print(table(header, [row(collection, name) for name in sys.argv[2:] or METHODS]))
