"""Train a deep belief net on visual words of depth images: a plain script to copy from.

    python scripts/train_dbn.py FOLDER_OF_CLASS_FOLDERS [STEPS]

The local features here are histograms of gradient orientations, which need only NumPy. The built-in
method `dbn` uses OpenCV's SIFT, and scores higher. To use its words, replace the lines that compute
`words` and `words_test` by:

    bovf = geojax.ShapeEmbedder("bovf", settings={"rotations": 2, "words": 300}).fit(shapes)
    words, words_test = bovf.transform(shapes), bovf.transform(shapes_test)
"""

import sys
from typing import Any

import numpy as np
import optax
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.cluster import MiniBatchKMeans
from sklearn.model_selection import train_test_split

import geojax
from geojax import learning, nn, training


def local_features(shape: Any) -> np.ndarray:
    """Return a row for each patch of 16 × 16 pixels that is not empty, in 20 depth images."""
    images = geojax.depth_images(geojax.load(shape), geojax.DepthViews(rotations=1, size=64))
    down, right = np.gradient(images.astype(np.float32), axis=(1, 2))
    # Each pixel votes for one of 8 orientations, with the length of its gradient.
    orientations = np.round(np.arctan2(down, right) / (np.pi / 4)).astype(int) % 8
    votes = np.eye(8, dtype=np.float32)[orientations] * np.hypot(down, right)[..., None]
    # Votes are summed in cells of 4 × 4 pixels, and a patch joins 4 × 4 cells.
    cells = votes.reshape(20, 16, 4, 16, 4, 8).sum(axis=(2, 4))
    patches = sliding_window_view(cells, (4, 4), axis=(1, 2))[:, ::2, ::2].reshape(-1, 128)
    patches = patches[patches.any(axis=1)]
    return np.sqrt(patches / patches.sum(axis=1, keepdims=True))


def word_histograms(vocabulary: MiniBatchKMeans, features: list[np.ndarray]) -> np.ndarray:
    """Return the square root of each word's frequency, in a row for each shape's `features`."""
    assignments = map(vocabulary.predict, features)
    counts = np.array([np.bincount(a, minlength=vocabulary.n_clusters) for a in assignments])
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True))


steps, run = int(sys.argv[2]) if sys.argv[2:] else 1000, training.Run(seed=0)

members = geojax.open_collection(sys.argv[1]).members
classes, targets = np.unique([member.label for member in members], return_inverse=True)
shapes, shapes_test, y, y_test = train_test_split(
    [member.shape for member in members], targets, test_size=0.3, stratify=targets, random_state=0
)

# The vocabulary and the scaling are learned from the training shapes alone.
features = [local_features(shape) for shape in shapes]
vocabulary = MiniBatchKMeans(300, random_state=0).fit(np.concatenate(features))
words = word_histograms(vocabulary, features)
words_test = word_histograms(vocabulary, [local_features(shape) for shape in shapes_test])

scaling = learning.Standardise()
state, x = scaling.fit_transform(words, None, run)
x_test = scaling.transform(state, words_test)

optimiser = optax.adam(optax.cosine_decay_schedule(0.003, steps))
layers = [nn.RBM(300, visible="gaussian"), nn.RBM(100)]
stack = training.pretrain_stack(
    layers, nn.ContrastiveDivergence(), x, optimiser, steps=steps, run=run.stage("RBM")
)
trained = training.train(
    nn.Classifier(stack.module, len(classes)),
    nn.CrossEntropy(weight_decay=1e-4),
    (x, y),
    optimiser,
    steps=steps,
    params={"encoder": stack.params},
    callback=lambda progress: print(progress.step, progress.training),
    run=run.stage("fine-tuning"),
)
print(f"Test accuracy: {np.mean(trained.apply(x_test).argmax(axis=1) == y_test):.1%}")
