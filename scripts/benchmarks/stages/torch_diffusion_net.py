"""The authors' DiffusionNet in PyTorch, from the folder `src` of nmwsharp/diffusion-net."""

from collections.abc import Callable

import diffusion_net
import numpy as np
import torch


def operators(vertices: np.ndarray, faces: np.ndarray, eigenpairs: int) -> tuple:
    """Return the mass, the Laplacian, the eigenpairs and the two gradient matrices of a mesh."""
    arrays = torch.tensor(vertices, dtype=torch.float32), torch.tensor(faces)
    return diffusion_net.geometry.compute_operators(*arrays, eigenpairs)[1:]


def trainer(
    mesh: tuple, faces: np.ndarray, features: np.ndarray, labels: np.ndarray, width: int
) -> Callable[[int], None]:
    """Return a function that makes so many Adam updates on the `labels` of one `mesh`'s faces."""
    network = diffusion_net.layers.DiffusionNet(
        features.shape[1], int(labels.max()) + 1, width, outputs_at="faces", dropout=False
    )
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    inputs, corners, targets = map(torch.tensor, (features, faces, labels))

    def train(steps: int) -> None:
        for _ in range(steps):
            optimiser.zero_grad()
            logits = network(inputs, *mesh, faces=corners)
            torch.nn.functional.cross_entropy(logits, targets).backward()
            optimiser.step()

    return train
