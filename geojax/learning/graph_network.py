"""A GraphCNN on square images whose pixels are its nodes (Luciano 2018, section 4.2)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from geojax import nn
from geojax._base.arrays import compact, is_jax, matmul, namespace, softmax
from geojax.learning.contract import Head, Probabilities, Rows, Targets
from geojax.learning.networks import Variables, apply_module, train_stage
from geojax.learning.whitening import Whitening, WhiteningState
from geojax.nn.graphs import as_neighbours
from geojax.training.run import Run
from geojax.training.schedule import Schedule

# The number of rows that go through the network at once. It is small because a graph convolution
# gathers many times its input.
_BATCH = 64

Images = Float[Any, "_shapes _nodes _channels"]


class GraphNetworkState(NamedTuple):
    """A fitted graph network.

    Attributes:
        whitenings: The fitted whitening of each channel.
        row_norms: The typical length of each channel after whitening.
        graphs: For each layer, a table of the neighbours that each node gathers.
        params: The network's parameters.
    """

    whitenings: tuple[WhiteningState, ...]
    row_norms: tuple[float, ...]
    graphs: tuple[np.ndarray, ...]
    params: Variables


@dataclass(frozen=True)
class GraphNetwork(Head[GraphNetworkState]):
    """A GraphCNN that classifies or, without labels, learns to reconstruct its whitened input.

    A row holds `channels` images of `side`² positive numbers, one after another. Each further
    column, such as a size, becomes a constant image. The hidden layer is the embedding.

    Attributes:
        side: The number of pixels across an image.
        channels: The number of images.
        whitening: How each image is whitened. It is then rotated back onto its pixels.
        graph: `grid` joins neighbouring pixels, and pools. `correlation` joins the pixels
            that are correlated in the first image.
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
        """Fit the whitenings, build the graphs, and train the network."""
        *channels, constants = self._split_channels(inputs)
        fits = [self.whitening.fit_transform(channel, targets, run) for channel in channels]
        whitenings, white = zip(*fits, strict=True)
        row_norms = tuple(max(float(np.sqrt(rows.var(axis=0).sum())), 1.0) for rows in white)
        state = GraphNetworkState(whitenings, row_norms, self._neighbour_tables(channels[0]), {})
        loss: Any
        if targets is None:
            wanted = np.hstack([*white, constants]).astype(np.float32)
            loss, outputs = nn.SquaredError(self.weight_decay), wanted.shape[1]
        else:
            wanted = targets
            loss, outputs = nn.CrossEntropy(self.weight_decay), int(targets.max()) + 1
        module, data = self._module(state, outputs), (self._images(state, inputs), wanted)
        stage = run.stage("graph network")
        held = None if targets is None else run.validation(inputs, partial(self._images, state))
        params = train_stage(module, loss, data, self.schedule, stage, validation=held)["params"]
        if self.balance and targets is not None:
            # Bayes' rule, for classes that are equally likely however many examples each has.
            priors = np.log(np.bincount(targets), dtype=np.float32)
            params["output"]["bias"] = params["output"]["bias"] - priors
        return state._replace(params=params)

    def transform(self, state: GraphNetworkState, inputs: Rows) -> Rows:
        """Return the activations of the hidden layer."""
        return self._run_network(state, inputs, "embed")

    def probabilities(self, state: GraphNetworkState, inputs: Rows) -> Probabilities:
        """Return the softmax of the network's logits."""
        return softmax(self._run_network(state, inputs, None))

    def novelty_features(self, state: GraphNetworkState, inputs: Rows) -> Rows:
        """Return the hidden layer, since the `inputs` are not yet whitened."""
        return self.transform(state, inputs)

    def _split_channels(self, inputs: Rows) -> list[Rows]:
        """Split rows into the columns of each image, followed by the remaining columns."""
        return namespace(inputs).hsplit(inputs, self.side**2 * np.arange(1, self.channels + 1))

    def _images(self, state: GraphNetworkState, inputs: Rows) -> Images:
        """Turn rows into whitened images with several channels, of typical size 1 at each pixel."""
        *channels, constants = self._split_channels(inputs)
        images = [
            matmul(self.whitening.transform(fitted, rows), fitted.axes) * self.side / norm
            for rows, fitted, norm in zip(channels, state.whitenings, state.row_norms, strict=True)
        ]
        xp = namespace(*images)
        images += [xp.tile(column[:, None], self.side**2) for column in constants.T]
        return xp.stack(list(map(compact, images)), axis=2)

    def _neighbour_tables(self, first: Rows) -> tuple[np.ndarray, ...]:
        """Return, for each layer, the neighbours that each node's convolution gathers.

        `first` holds the first image of each training shape, for the `correlation` graph.
        """
        depths = range(len(self.filters))
        if self.graph == "correlation":
            graphs = [nn.correlation_graph(np.log(first))] * len(depths)
        else:
            graphs = [nn.grid_graph(self.side >> depth) for depth in depths]
        return tuple(np.array(nn.walk_neighbours(graph, self.walk, self.field)) for graph in graphs)

    def _module(self, state: GraphNetworkState, outputs: int) -> Any:
        """Build the Flax module on the `state`'s graphs, with this many `outputs`."""
        # Tables become tuples, so that equal modules share a compilation. Traced ones cannot.
        graphs: Any = tuple(t if is_jax(t) else as_neighbours(t) for t in state.graphs)
        pooling = self.graph == "grid"
        return nn.GraphCNN(graphs, self.filters, outputs, self.units, pooling, self.dropout)

    def _run_network(self, state: GraphNetworkState, inputs: Rows, method: str | None) -> Rows:
        """Return the trained network's output for the `inputs`, or that of its named `method`."""
        module = self._module(state, len(state.params["output"]["bias"]))
        images = self._images(state, inputs)
        return apply_module(module, {"params": state.params}, images, method, _BATCH)
