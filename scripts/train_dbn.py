"""A deep belief net on words in depth images, as in `dbn`: a plain script to copy from.

python scripts/train_dbn.py FOLDER_OF_CLASS_FOLDERS [STEPS]
"""

import sys

import numpy as np
import optax
from sklearn.model_selection import train_test_split

import geojax
from geojax import learning, nn, training

steps, run = int(sys.argv[2]) if sys.argv[2:] else 1000, training.Run(seed=0)

members = geojax.open_collection(sys.argv[1]).members
classes, targets = np.unique([member.label for member in members], return_inverse=True)
shapes, shapes_test, y, y_test = train_test_split(
    [member.shape for member in members], targets, test_size=0.3, stratify=targets, random_state=0
)

# The vocabulary and the scaling are learned from the training shapes alone.
words = geojax.ShapeEmbedder("bovf", settings={"rotations": 2, "words": 300}).fit(shapes)
scaling = learning.Standardise()
state, x = scaling.fit_transform(words.transform(shapes), None, run)
x_test = scaling.transform(state, words.transform(shapes_test))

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
