"""The same networks in PyTorch, on which geojax does not depend."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from transformers import Dinov2Model, SiglipModel, SiglipTokenizer

Loss = tuple[nn.Module, Callable[..., torch.Tensor]]


def image_network(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    """Return the reference DINOv2, as a function from grey images to the class token and mean
    patch.
    """
    model = Dinov2Model.from_pretrained(folder)
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    @torch.inference_mode()
    def features(images: np.ndarray) -> np.ndarray:
        tokens = model((torch.tensor(images)[:, None] / 255 - mean) / spread).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).numpy()

    return features


class Siglip:
    """The reference implementation of SigLIP. Its rows have length 1."""

    def __init__(self, folder: Path, precision: str) -> None:
        self._model = SiglipModel.from_pretrained(folder, dtype=getattr(torch, precision))
        self._tokenizer = SiglipTokenizer(str(folder / "spiece.model"))

    @torch.inference_mode()
    def images(self, grey: np.ndarray) -> np.ndarray:
        """Embed `grey` images."""
        colours = torch.tensor(grey)[:, None].expand(-1, 3, -1, -1) / 127.5 - 1
        return _unit(self._model.vision_model(colours.to(self._model.dtype)).pooler_output)

    @torch.inference_mode()
    def words(self, texts: list[str]) -> np.ndarray:
        """Embed `texts`."""
        tokens = self._tokenizer(texts, padding="max_length", max_length=64).input_ids
        return _unit(self._model.text_model(torch.tensor(tokens)).pooler_output)


def _unit(rows: torch.Tensor) -> np.ndarray:
    """Return the `rows` scaled to length 1, as a NumPy array."""
    return functional.normalize(rows.float()).numpy()


def train(loss: Loss, data: tuple[np.ndarray, ...], epochs: int, batch: int) -> None:
    """Train a network under its `loss` with Adam."""
    optimiser = torch.optim.Adam(loss[0].parameters(), weight_decay=1e-4, fused=True)
    tensors = [torch.tensor(array) for array in data]
    for _ in range(epochs):
        for rows in torch.randperm(len(data[0])).split(batch):
            optimiser.zero_grad()
            loss[1](*(tensor[rows] for tensor in tensors)).backward()
            optimiser.step()


def sparse_autoencoder(inputs: int, units: int) -> Loss:
    """Return a sparse autoencoder with tied weights, and its loss."""
    encoder, bias = nn.Linear(inputs, units), nn.Parameter(torch.zeros(inputs))

    def loss(rows: torch.Tensor) -> torch.Tensor:
        codes = encoder(rows).sigmoid()
        error = (rows - codes @ encoder.weight - bias).square().sum(1).mean() / 2
        activity = codes.mean(0)
        return error - 3 * (0.1 * activity.log() + 0.9 * (1 - activity).log()).sum()

    return nn.ModuleList([encoder, nn.ParameterList([bias])]), loss


def variational_autoencoder(inputs: int, units: int) -> Loss:
    """Return a variational autoencoder, and its loss."""
    encoder, decoder = nn.Linear(inputs, 2 * units), nn.Linear(units, inputs)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        means, logs = encoder(rows).chunk(2, 1)
        decoded = decoder((means + logs.exp() * torch.randn_like(means)).sigmoid())
        divergence = (means.square() + (2 * logs).exp()) / 2 - logs
        return ((rows - decoded).square().sum(1) / 2 + divergence.sum(1)).mean()

    return nn.ModuleList([encoder, decoder]), loss


def classifier(*sizes: int) -> Loss:
    """Return a sigmoid network with layers of these `sizes`, and its loss."""
    layers = [m for pair in itertools.pairwise(sizes) for m in (nn.Linear(*pair), nn.Sigmoid())]
    return _cross_entropy(nn.Sequential(*layers[:-1]))


def lenet(side: int, channels: tuple[int, ...], units: int, classes: int, dropout: float) -> Loss:
    """Return a LeNet of the GraphCNN's size, and its loss. It takes rows of nodes by channels."""
    layers: list[nn.Module] = []
    for pair in itertools.pairwise(channels):
        layers += [nn.Conv2d(*pair, 3, padding=1), nn.LeakyReLU(0.1), nn.MaxPool2d(2)]
    flat = (side >> len(channels) - 1) ** 2 * channels[-1]
    layers += [nn.Flatten(), nn.Dropout(dropout), nn.Linear(flat, units), nn.LeakyReLU(0.1)]
    network, loss = _cross_entropy(nn.Sequential(*layers, nn.Linear(units, classes)))
    return network, lambda rows, labels: loss(rows.mT.unflatten(2, (side, side)), labels)


def _cross_entropy(network: nn.Module) -> Loss:
    """Return a `network` with its cross-entropy loss."""
    return network, lambda rows, labels: functional.cross_entropy(network(rows), labels.long())
