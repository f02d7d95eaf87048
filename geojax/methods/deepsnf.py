"""`deepsnf`: a graph convolutional network on fused networks (Luciano 2018, chapter 4)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import Float32
from pydantic import Field
from scipy.special import softmax

from geojax.descriptors.contract import Arrays, Rows
from geojax.descriptors.profiles import PROFILES, profiles
from geojax.descriptors.sampled_moments import SampledMoments
from geojax.errors import UsageError
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted, Method, Probabilities, Targets
from geojax.methods.sizes import log_size, split_size
from geojax.methods.snf import Fusion
from geojax.methods.whitening import Whitening, whiten
from geojax.neighbours.walks import correlation_graph, grid_graph, walk_neighbours
from geojax.settings import WHEN_FITTING, WITH_LABELS, Count, Layers, NonNegative
from geojax.training.batches import Schedule
from geojax.training.run import Run

if TYPE_CHECKING:
    from geojax.nn.graph_cnn import LeNet

Images = Float32[np.ndarray, "_shapes _nodes _channels"]


@dataclass(frozen=True)
class DeepSNF(Method):
    """The nodes are the fused matrix's p² entries. `profiles` adds what it was fused from.

    Without labels, the network learns to give back its whitened input.
    """

    name: ClassVar[str] = "deepsnf"
    calibrates: ClassVar[bool] = False

    descriptor: SampledMoments = SampledMoments()
    fusion: Fusion = Fusion()
    profiles: bool = True
    keep_size: bool = False
    whitening: Whitening = Whitening(floor=0.05, retrieval_floor=0.3)
    graph: Annotated[Literal["grid", "correlation"], WHEN_FITTING] = "grid"
    walk: Annotated[int, Field(ge=1, le=100), WHEN_FITTING] = 1
    field: Annotated[Count, WHEN_FITTING] = 9
    filters: Annotated[Layers, WHEN_FITTING] = (8, 16)
    units: Annotated[Count, WHEN_FITTING] = 100
    dropout: Annotated[float, Field(ge=0, lt=1), WHEN_FITTING] = 0.3
    balance: Annotated[bool, WITH_LABELS] = False
    weight_decay: Annotated[NonNegative, WHEN_FITTING] = 3e-3
    training: Annotated[Schedule, WHEN_FITTING] = Schedule(
        steps=1000, epochs=25, batch_size=32, learning_rate=0.003
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.graph == "grid" and self.descriptor.moments < 2 ** len(self.filters):
            raise UsageError(f"{len(self.filters)} layers of pooling need more moments")

    def prepare(self, measured: Measured) -> Rows:
        return np.array([self._row(arrays) for arrays in measured])

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Fitted:
        from geojax.nn.graph_cnn import LeNetLoss
        from geojax.training.loop import train
        from geojax.training.stacks import initial

        channels, sizes = self._channels(inputs)
        whitenings = {
            name: self.whitening.fit(rows, supervised=targets is not None)
            for name, rows in channels.items()
        }
        white = {name: whiten(whitenings[name], rows) for name, rows in channels.items()}
        fitted: Fitted = {
            "whitening": whitenings,
            "length": {
                name: np.sqrt(rows.var(axis=0).sum()).clip(min=1) for name, rows in white.items()
            },
            "size": sizes.mean(axis=0),
        }
        images = self._images(fitted, inputs)
        fitted["graphs"] = {
            str(depth): table for depth, table in enumerate(self._graphs(channels["fused"]))
        }
        if targets is None:
            wanted = np.hstack([*white.values(), sizes - fitted["size"]]).astype(np.float32)
            outputs = wanted.shape[1]
        else:
            wanted, outputs = targets, int(targets.max()) + 1
        network, stage = self._network(fitted, outputs), run.stage("graph network")
        loss, start = LeNetLoss(network, self.weight_decay), initial(network, stage, images)
        params = train(loss, start, (images, wanted), self.training, stage).params
        if self.balance and targets is not None:
            # Bayes' rule, for classes that are equally likely however many examples each has.
            priors = np.log(np.bincount(targets), dtype=np.float32)
            params["output"]["bias"] = params["output"]["bias"] - priors
        return fitted | {"network": params}

    def embed(self, fitted: Fitted, inputs: Rows) -> Rows:
        return self._apply(fitted, inputs)[0]

    def probabilities(self, fitted: Fitted, inputs: Rows) -> Probabilities:
        return softmax(self._apply(fitted, inputs)[1].astype(float), axis=1)

    def _row(self, arrays: Arrays) -> np.ndarray:
        unfused = np.exp(profiles(arrays["signatures"], arrays["weights"])) if self.profiles else []
        size = [log_size(arrays)] * self.keep_size
        return np.concatenate([self.fusion(arrays), unfused, size], axis=None)

    def _channels(self, inputs: Rows) -> tuple[dict[str, Rows], Rows]:
        rows, sizes = split_size(inputs, self.keep_size)
        names = ("fused", *PROFILES) if self.profiles else ("fused",)
        return dict(zip(names, np.hsplit(rows, len(names)), strict=True)), sizes

    def _images(self, fitted: Fitted, inputs: Rows) -> Images:
        """Whitened and turned back onto the entries, so that the grid holds; of usual size 1."""
        channels, sizes = self._channels(inputs)
        side, images = self.descriptor.moments, []
        for name, rows in channels.items():
            whitening = fitted["whitening"][name]
            images.append(
                whiten(whitening, rows) @ whitening["axes"] * side / fitted["length"][name]
            )
        images += [np.tile(size[:, None], side**2) for size in (sizes - fitted["size"]).T]
        return np.stack(images, axis=2, dtype=np.float32)

    def _graphs(self, fused: Rows) -> list[np.ndarray]:
        if self.graph == "correlation":
            table = walk_neighbours(correlation_graph(np.log(fused)), self.walk, self.field)
            return [table] * len(self.filters)
        sides = (self.descriptor.moments >> depth for depth in range(len(self.filters)))
        return [walk_neighbours(grid_graph(side), self.walk, self.field) for side in sides]

    def _network(self, fitted: Fitted, outputs: int) -> "LeNet":
        from geojax.nn.graph_cnn import LeNet

        tables = (fitted["graphs"][str(depth)].tolist() for depth in range(len(self.filters)))
        graphs = tuple(tuple(map(tuple, table)) for table in tables)
        return LeNet(graphs, self.filters, self.graph == "grid", self.units, outputs, self.dropout)

    def _apply(self, fitted: Fitted, inputs: Rows) -> tuple[Rows, Rows]:
        from geojax.training.stacks import apply_in_blocks

        network = self._network(fitted, len(fitted["network"]["output"]["bias"]))
        return apply_in_blocks(network, fitted["network"], self._images(fitted, inputs))
