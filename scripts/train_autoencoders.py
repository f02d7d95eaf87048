"""Train stacked sparse autoencoders on geodesic moments, as `deepgm` does: a script to copy from.

python scripts/train_autoencoders.py FOLDER_OF_CLASS_FOLDERS [STEPS]
"""

import sys
from pathlib import Path

import numpy as np
import optax
from sklearn.model_selection import train_test_split

import geojax
from geojax import learning, nn, training

steps, run = int(sys.argv[2]) if sys.argv[2:] else 1000, training.Run(seed=0)

moments = geojax.describe(sys.argv[1], "gm")
classes, targets = np.unique([Path(p).parent.name for p in moments.paths], return_inverse=True)
x, x_test, y, y_test = train_test_split(
    moments.descriptors, targets, test_size=0.3, stratify=targets, random_state=0
)

# Raw moments span twenty orders of magnitude, so they are whitened, on the training shapes alone.
whitening = learning.Whitening()
state, x = whitening.fit_transform(x, y, run)
x_test = whitening.transform(state, x_test)

optimiser = optax.adam(optax.cosine_decay_schedule(0.003, steps))
layers = [nn.SparseAutoencoder(200), nn.SparseAutoencoder(100, linear_decoder=False)]
stack = training.pretrain_stack(
    layers, nn.SparseReconstruction(), x, optimiser, steps=steps, run=run.stage("autoencoder")
)
trained = training.train(
    nn.Classifier(stack.module, len(classes)),
    nn.CrossEntropy(weight_decay=1e-4, noise=0.15),
    (x, y),
    optimiser,
    steps=steps,
    params={"encoder": stack.params},
    callback=lambda progress: print(progress.step, progress.training),
    run=run.stage("fine-tuning"),
)
print(f"Test accuracy: {np.mean(trained.apply(x_test).argmax(axis=1) == y_test):.1%}")
