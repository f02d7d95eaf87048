"""Methods that join blocks of features, each of length 1, with shares chosen on the collection."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from geojax.descriptors.contract import Arrays, Rows
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted, Method, Parts, Probabilities, Targets
from geojax.methods.lengths import unit_rows
from geojax.methods.ridge import fit_ridge, ridge_probabilities
from geojax.methods.weighting import Shares, choose_shares
from geojax.neighbours.ranking import Embedded
from geojax.training.run import Run

_DIMENSIONS = 256
_SAMPLE = 4096
_WITHIN_CLASSES = 0.05

Blocks = dict[str, Rows]


@dataclass(frozen=True)
class Joined(Method):
    """With labels, a ridge head gives probabilities, and the features order shapes within a class.

    Without, a collection of over 4,096 shapes keeps 256 principal directions of the features.
    """

    keep_size: bool = False

    @abstractmethod
    def each_shape(self, measured: Measured) -> Iterator[Arrays]:
        """A shape's parts, of which one is its `size`."""

    @abstractmethod
    def fit_blocks(self, inputs: Parts, supervised: bool, run: Run) -> Fitted: ...

    @abstractmethod
    def blocks(self, fitted: Fitted, inputs: Parts, training: bool) -> Blocks: ...

    @abstractmethod
    def options(self, fitted: Fitted) -> list[Shares]:
        """The shares to choose from, the safest first."""

    def prepare(self, measured: Measured) -> Parts:
        return Parts.of(self.each_shape(measured), len(measured))

    def fit(self, inputs: Parts, targets: Targets | None, run: Run) -> Fitted:
        rng = np.random.default_rng(run.stage("shares").seed)
        conditioning = self.fit_blocks(inputs, targets is not None, run)
        if targets is None:
            inputs = inputs[np.sort(rng.permutation(len(inputs))[: _SAMPLE + 1])]
        blocks = self.blocks(conditioning, inputs, training=True)
        shares = choose_shares(blocks, self.options(conditioning), targets, rng)
        fitted: Fitted = {
            "blocks": conditioning,
            "shares": {name: np.array(share) for name, share in shares.items()},
            "size": inputs.arrays["size"].mean(axis=0),
        }
        features = self._joined(fitted, blocks, inputs)
        if targets is not None:
            return fitted | {"head": fit_ridge(features, targets, rng)}
        if len(features) > _SAMPLE and features.shape[1] > _DIMENSIONS:
            fitted["axes"] = randomized_svd(features, _DIMENSIONS, random_state=run.seed)[2].T
        return fitted

    def features(self, fitted: Fitted, inputs: Parts) -> Rows:
        rows = []
        for places in np.array_split(np.arange(len(inputs)), -(-len(inputs) // _SAMPLE)):
            some = inputs[places]
            joined = self._joined(fitted, self.blocks(fitted["blocks"], some, False), some)
            rows.append(joined @ fitted["axes"] if "axes" in fitted else joined)
        return np.concatenate(rows)

    def embed(self, fitted: Fitted, inputs: Parts) -> Embedded:
        features = self.features(fitted, inputs)
        if "head" not in fitted:
            return features
        # At length 1, a doubtful shape is nearer to the sure ones of its likeliest class.
        chances = unit_rows(ridge_probabilities(fitted["head"], features))
        return np.hstack([chances, _WITHIN_CLASSES * features], dtype=np.float32)

    def probabilities(self, fitted: Fitted, inputs: Parts) -> Probabilities:
        return ridge_probabilities(fitted["head"], self.features(fitted, inputs))

    def sizes(self, fitted: Fitted, inputs: Parts) -> Rows:
        """A column if the size is kept, and else none."""
        return (inputs.arrays["size"] - fitted["size"])[:, : self.keep_size].astype(np.float32)

    def _joined(self, fitted: Fitted, blocks: Blocks, inputs: Parts) -> Rows:
        shares = sorted(fitted["shares"].items())
        weighted = [float(share) ** 0.5 * blocks[name] for name, share in shares if share]
        return np.hstack([*weighted, self.sizes(fitted, inputs)], dtype=np.float32)
