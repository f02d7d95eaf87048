"""A GraphCNN on square images whose pixels are its nodes (Luciano 2018, section 4.2)."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float32
from scipy.special import softmax

from geojax import nn
from geojax.learning.contract import Head, Probabilities, Rows, Targets
from geojax.learning.networks import Variables, apply_module, train_stage
from geojax.learning.whitening import Whitening, WhiteningState
from geojax.training.run import Run
from geojax.training.schedule import Schedule

_BLOCK = 64  # rows at once: a convolution gathers many times its input

Images = Float32[np.ndarray, "_shapes _nodes _channels"]


class GraphNetworkState(NamedTuple):
    """Each channel's whitening and its usual length after that; each layer's graph; the weights."""

    whitenings: tuple[WhiteningState, ...]
    lengths: tuple[float, ...]
    graphs: tuple[np.ndarray, ...]
    params: Variables


@dataclass(frozen=True)
class GraphNetwork(Head[GraphNetworkState]):
    """Classifies or, without labels, learns to give back its whitened input.

    A row holds `channels` images of `side`² positive numbers, one after another. Each further
    column, such as a size, becomes a constant image. The hidden layer is the embedding.

    Attributes:
        side: The number of pixels across an image.
        channels: The number of images.
        whitening: Is applied to each image, which is then rotated back onto its pixels.
        graph: `grid` joins neighbouring pixels, and pools. `correlation` joins those that vary
            alike in the first image.
        walk: The length of the random walk that finds a node's neighbours.
        field: How many neighbours a convolution gathers.
        filters: The number of channels of each convolution.
        units: The size of the hidden layer.
        dropout: The share of that layer's inputs that is dropped in training.
        balance: Whether all classes are taken to be equally likely, whatever their sizes.
        weight_decay: λ of the penalty (λ/2)‖W‖².
        schedule: How it is trained.
    """

    side: int
    channels: int
    whitening: Whitening
    graph: Literal["grid", "correlation"]
    walk: int
    field: int
    filters: tuple[int, ...]
    units: int
    dropout: float
    balance: bool
    weight_decay: float
    schedule: Schedule

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> GraphNetworkState:
        *channels, constants = self._split(inputs)
        fits = [self.whitening.fit_transform(channel, targets, run) for channel in channels]
        whitenings, white = zip(*fits, strict=True)
        lengths = tuple(max(float(np.sqrt(rows.var(axis=0).sum())), 1.0) for rows in white)
        state = GraphNetworkState(whitenings, lengths, self._graphs(channels[0]), {})
        loss: Any
        if targets is None:
            wanted = np.hstack([*white, constants]).astype(np.float32)
            loss, outputs = nn.SquaredError(self.weight_decay), wanted.shape[1]
        else:
            wanted = targets
            loss, outputs = nn.CrossEntropy(self.weight_decay), int(targets.max()) + 1
        module, data = self._module(state, outputs), (self._images(state, inputs), wanted)
        params = train_stage(module, loss, data, self.schedule, run.stage("graph network"))[
            "params"
        ]
        if self.balance and targets is not None:
            # Bayes' rule, for classes that are equally likely however many examples each has.
            priors = np.log(np.bincount(targets), dtype=np.float32)
            params["output"]["bias"] = params["output"]["bias"] - priors
        return state._replace(params=params)

    def transform(self, state: GraphNetworkState, inputs: Rows) -> Rows:
        return self._apply(state, inputs, "embed")

    def probabilities(self, state: GraphNetworkState, inputs: Rows) -> Probabilities:
        return softmax(self._apply(state, inputs, None).astype(float), axis=1)

    def novelty_features(self, state: GraphNetworkState, inputs: Rows) -> Rows:
        return self.transform(state, inputs)

    def _split(self, inputs: Rows) -> list[Rows]:
        return np.hsplit(inputs, self.side**2 * np.arange(1, self.channels + 1))

    def _images(self, state: GraphNetworkState, inputs: Rows) -> Images:
        """Whitened, and of usual size 1 at each pixel."""
        *channels, constants = self._split(inputs)
        images = [
            self.whitening.transform(fitted, rows) @ fitted.axes * self.side / length
            for rows, fitted, length in zip(channels, state.whitenings, state.lengths, strict=True)
        ]
        images += [np.tile(column[:, None], self.side**2) for column in constants.T]
        return np.stack(images, axis=2, dtype=np.float32)

    def _graphs(self, first: Rows) -> tuple[np.ndarray, ...]:
        depths = range(len(self.filters))
        if self.graph == "correlation":
            graphs = [nn.correlation_graph(np.log(first))] * len(depths)
        else:
            graphs = [nn.grid_graph(self.side >> depth) for depth in depths]
        return tuple(np.array(nn.walk_neighbours(graph, self.walk, self.field)) for graph in graphs)

    def _module(self, state: GraphNetworkState, outputs: int) -> Any:
        graphs = tuple(tuple(map(tuple, table.tolist())) for table in state.graphs)
        pooling = self.graph == "grid"
        return nn.GraphCNN(graphs, self.filters, outputs, self.units, pooling, self.dropout)

    def _apply(self, state: GraphNetworkState, inputs: Rows, method: str | None) -> Rows:
        module = self._module(state, len(state.params["output"]["bias"]))
        images = self._images(state, inputs)
        return apply_module(module, {"params": state.params}, images, method, _BLOCK)
