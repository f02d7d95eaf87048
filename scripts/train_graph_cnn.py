"""Train a GraphCNN over the entries of a descriptor, as `deepsnf` does: a script to copy from.

python scripts/train_graph_cnn.py FOLDER_OF_CLASS_FOLDERS [STEPS]
"""

import sys
from pathlib import Path

import numpy as np
import optax
from sklearn.model_selection import train_test_split

import geojax
from geojax import learning, nn, training

steps, run = int(sys.argv[2]) if sys.argv[2:] else 1000, training.Run(seed=0)

networks = geojax.describe(sys.argv[1], "snf")
classes, targets = np.unique([Path(p).parent.name for p in networks.paths], return_inverse=True)
x, x_test, y, y_test = train_test_split(
    networks.descriptors, targets, test_size=0.3, stratify=targets, random_state=0
)

scaling = learning.Standardise()
state, x = scaling.fit_transform(np.log(x), None, run)
x_test = scaling.transform(state, np.log(x_test))

# Each entry is a node with one channel. Its neighbours are the entries most correlated with it.
neighbours = nn.walk_neighbours(nn.correlation_graph(x), steps=1, count=6)
trained = training.train(
    nn.GraphCNN((neighbours,), filters=(8,), outputs=len(classes), dropout=0.3),
    nn.CrossEntropy(weight_decay=1e-4),
    (x[..., None], y),
    optax.adam(optax.cosine_decay_schedule(0.003, steps)),
    steps=steps,
    callback=lambda progress: print(progress.step, progress.training),
    run=run,
)
predicted = trained.apply(x_test[..., None]).argmax(axis=1)
print(f"Test accuracy: {np.mean(predicted == y_test):.1%}")
