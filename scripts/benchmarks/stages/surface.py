"""The stage that times DiffusionNet and its operators beside the authors' PyTorch code."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import optax

import geojax
from geojax import nn, training
from stages.timing import against, blob, timed

# The number of channels and of eigenpairs of each network that is timed.
_SIZES = ((96, 64), (128, 128))
# The number of updates in one timed run, and the number of parts that the faces belong to.
_STEPS, _PARTS = 50, 8


def diffusionnet(counts: list[int]) -> Iterator[list[str]]:
    """Yield the rows for the operators and for training, on meshes of so many vertices."""
    peer = None
    if find_spec("diffusion_net") and find_spec("torch"):
        from stages import torch_diffusion_net as peer
    name = "PyTorch" if peer else "PyTorch, not installed"
    for count in counts:
        shape = blob(count).apply_scale(blob(count).area ** -0.5)
        mesh, faces = geojax.Mesh(shape.vertices, shape.faces), np.array(shape.faces)
        labels = (np.argsort(np.argsort(shape.triangles_center[:, 0])) * _PARTS) // len(faces)
        for width, eigenpairs in _SIZES:
            own = timed(partial(geojax.MeshOperators("own", eigenpairs, "none"), mesh))
            theirs = peer and timed(partial(peer.operators, mesh.vertices, faces, eigenpairs), 3)
            ratios = theirs and own.result["eigenvalues"][1:] / theirs.result[2][1:].numpy()
            agreement = f"Eigenvalues within {np.abs(ratios - 1).max():.0e}" if theirs else ""
            stage = f"{count:,} vertices, {eigenpairs} eigenpairs"
            yield against(f"Operators: {stage}", own, name, theirs, agreement)

            batch = nn.MeshBatch.of([geojax.MeshOperators("own", eigenpairs, "intrinsic")(mesh)])
            if peer and theirs:
                train = peer.trainer(theirs.result, faces, batch.features[0, :count], labels, width)
                theirs = timed(partial(train, _STEPS), 3)
            own = timed(_trainer(batch, labels, width), 3)
            yield against(f"Training: {stage}, {width} channels", own, name, theirs)


def _trainer(batch: nn.MeshBatch, labels: np.ndarray, width: int) -> partial:
    """Return a function that trains a new network on the `labels` of the faces of one mesh."""
    padded = np.full(batch.face_mask.shape, -1)
    padded[batch.face_mask] = labels
    targets = nn.SurfaceLabels(batch.faces, np.full(batch.faces.shape, 1 / 3, np.float32), padded)
    network, loss = nn.DiffusionNet(_PARTS, width), nn.SegmentationLoss()
    return partial(training.train, network, loss, (batch, targets), optax.adam(1e-3), steps=_STEPS)
