"""Train a deep belief net on visual words of depth images: a plain script to copy from.

    python scripts/train_dbn.py FOLDER_OF_CLASS_FOLDERS [STEPS]

The local features here are histograms of gradient orientations, which need only NumPy. The built-in
method `dbn` uses OpenCV's SIFT instead. To use those words, replace the four lines from `features`
to `words_test` by:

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
    """Return a histogram of gradients for each patch of 16 × 16 pixels, in 20 depth images."""
    images = geojax.depth_images(geojax.load(shape), geojax.DepthViews(rotations=1, size=64))
    down, right = np.gradient(images.astype(float), axis=(1, 2))
    windows = sliding_window_view(right + 1j * down, (16, 16), axis=(1, 2))[:, ::4, ::4]
    patches = windows[windows[..., 6:10, 6:10].any(axis=(3, 4))].reshape(-1, 256)  # on the shape
    # A pixel's bin is set by its distance from the patch's centre, and by the angle between its
    # gradient and that radius. Neither changes when the image is rotated or mirrored.
    offsets = np.add.outer(1j * np.arange(-7.5, 8), np.arange(-7.5, 8)).ravel()
    rings = np.digitize(np.abs(offsets), [2, 4, 6, 8])
    angles = np.digitize(np.abs(np.angle(patches / offsets, deg=True)), [30, 60, 90, 120, 150])
    votes = zip(6 * rings + angles, np.abs(patches), strict=True)
    histograms = np.array([np.bincount(bins, weights, 30) for bins, weights in votes])
    return np.sqrt(histograms / histograms.sum(axis=1, keepdims=True))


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
