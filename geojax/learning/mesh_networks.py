"""Any Flax module on batches of meshes, as the head of a classifier or of a segmenter.

JAX is imported where a network is needed, so that describing shapes does not wait for it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from geojax import nn, training
from geojax._base.errors import check_instance
from geojax.descriptors.contract import Arrays
from geojax.descriptors.deformations import Deformations
from geojax.descriptors.mesh_operators import pooled_features
from geojax.learning.contract import Head, Probabilities, Rows, Targets
from geojax.learning.networks import Variables, apply_module, train_stage
from geojax.training.run import Run
from geojax.training.schedule import Schedule

# Training keeps this many bytes of meshes in memory, and reads the others from the cache each time.
_MAX_BYTES_IN_MEMORY = 2**30
# A feature that varies less than this over the training shapes is constant but for rounding, and is
# not scaled up. The features are of a size near one.
_MIN_DEVIATION = 1e-3

PerFeature = Float[np.ndarray, " _features"]


class CachedMeshes(Protocol):
    """A sequence of the arrays that `MeshOperators` gives, which are read one mesh at a time."""

    @property
    def descriptor(self) -> Any:
        """The `MeshOperators` that gave the arrays."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Arrays]: ...

    def __getitem__(self, indices: Iterable[int]) -> Self: ...


# Meshes, with a class or the labelled points for each.
LabelledMeshes = tuple[CachedMeshes, Any]


class MeshNetworkState(NamedTuple):
    """A module's variables, and the mean and the deviation by which its features are scaled."""

    variables: Variables
    feature_means: PerFeature
    feature_deviations: PerFeature


@dataclass(frozen=True)
class MeshNetwork(Head[MeshNetworkState]):
    """A head that trains your Flax module on meshes, to classify them or to segment them.

    Compose it with `geojax.MeshOperators`. The meshes are streamed in batches of like sizes, so
    they need not fit in memory. Their `features` are standardised over the training shapes.

    Attributes:
        module: Maps a `geojax.nn.MeshBatch` to `[meshes, vertices, channels]`, which are averaged
            over the area to classify a shape. It may also pool them itself, to
            `[meshes, channels]`, but then it cannot segment. If its `__call__` takes `train`, it
            may have dropout.
        optimiser: Any Optax optimiser. By default it is the schedule's Adam.
        schedule: The number of steps, and the number of meshes in a batch.
        augment: A random change to each mesh in training, such as `geojax.nn.random_rotation`.
        smoothing: The share of each label's probability that is spread over all the classes.
        deformations: A `geojax.Deformations`, which adds deformed copies of the training meshes.
            Meshes that keep their files' own faces get none.

    Example:
        >>> import geojax
        >>> from geojax import learning, nn, training
        >>> module, schedule = nn.DiffusionNet(width=8, blocks=1), training.Schedule(50, 1, 4, 0.02)
        >>> head = learning.MeshNetwork(module, schedule=schedule)
        >>> method = geojax.compose(geojax.MeshOperators(faces=200), head=head)
        >>> geojax.evaluate(geojax.write_creatures("shapes", poses=4), method).accuracy > 0.5
        True
    """

    takes_meshes: ClassVar[bool] = True

    module: Any
    optimiser: Any = None
    schedule: Schedule = Schedule(steps=1000, epochs=20, batch_size=8)
    augment: Any = None
    smoothing: float = 0.0
    deformations: Deformations = Deformations(copies=0)

    def __post_init__(self) -> None:
        check_instance("a module", self.module)

    def fit(self, inputs: CachedMeshes, targets: Any, run: Run) -> MeshNetworkState:
        """Train the module and a softmax layer on the meshes `inputs` and their classes."""
        network, loss = (
            self._network(int(targets.max()) + 1),
            nn.CrossEntropy(smoothing=self.smoothing),
        )
        data, held_out = (inputs, targets), run.validation(inputs)
        return self._train(network, loss, data, held_out, run.stage("classifier"))

    def fit_parts(
        self, data: LabelledMeshes, held_out: LabelledMeshes | None, parts: int, run: Run
    ) -> MeshNetworkState:
        """Train the module to tell so many `parts` apart, and validate it on any `held_out` meshes.

        The `data` is the meshes, and a `SurfaceLabels` for each without the axis of meshes.
        """
        network, loss = self._network(parts, segments=True), nn.SegmentationLoss(self.smoothing)
        return self._train(network, loss, data, held_out, run.stage("segmenter"))

    def transform(self, state: MeshNetworkState, inputs: CachedMeshes) -> Rows:
        """Return the module's output for each mesh, from before the softmax layer."""
        return np.stack([self._apply(state, mesh, "embed") for mesh in inputs])

    def probabilities(self, state: MeshNetworkState, inputs: CachedMeshes) -> Probabilities:
        """Return the softmax of the network's logits for each mesh."""
        return softmax(np.array([self._apply(state, mesh) for mesh in inputs], float), axis=1)

    def vertex_logits(
        self, state: MeshNetworkState, mesh: Arrays
    ) -> Float[np.ndarray, "_vertices _parts"]:
        """Return the logit of each part at each vertex of one `mesh`, after `fit_parts`."""
        return self._apply(state, mesh, segments=True)[: len(mesh["mass"])]

    def apply(
        self,
        state: MeshNetworkState,
        meshes: Any,
        method: str | None = None,
        segments: bool = False,
    ) -> Any:
        """Run the trained network on a batch. This can be jitted and differentiated.

        Args:
            state: What `fit` or `fit_parts` returned.
            meshes: A `geojax.nn.MeshBatch`, whose features are not yet standardised.
            method: `"embed"` for the module's pooled output, or None for the logits.
            segments: Whether the logits are for each vertex, and not for each mesh.

        Returns:
            An array with a row for each mesh.
        """
        network = self._network(len(state.variables["params"]["softmax"]["bias"]), segments)
        return apply_module(network, state.variables, _standardised(state, meshes), method)

    def novelty_features(self, state: MeshNetworkState, inputs: CachedMeshes) -> Rows:
        """Return the pooled input features, in which a training shape is not unduly typical."""
        rows = np.array(list(map(pooled_features, inputs)))
        return rows / (np.tile(state.feature_deviations, 2) if len(state.feature_means) else 1)

    def _network(self, classes: int, segments: bool = False) -> Any:
        """Build the module with its softmax layer."""
        from geojax.nn.mesh_heads import MeshClassifier

        return MeshClassifier(self.module, classes, segments)

    def _train(
        self, network: Any, loss: Any, data: LabelledMeshes, held: LabelledMeshes | None, run: Run
    ) -> MeshNetworkState:
        """Train a `network` on a stream of the `data`, and validate it on what is `held` out."""
        moments = [[m["mass"] @ m["features"].astype(float) ** k for k in (1, 2)] for m in data[0]]
        means, squares = np.mean(moments, axis=0)
        deviations = np.sqrt((squares - means**2).clip(min=_MIN_DEVIATION**2))
        state = MeshNetworkState({}, means.astype(np.float32), deviations.astype(np.float32))
        stream = _stream(state, *data, self._deformed_copies(data[0], run))
        variables = train_stage(
            network,
            loss,
            stream,
            self.schedule,
            run,
            self.optimiser,
            augment=self.augment,
            validation=held and _stream(state, *held),
        )
        return state._replace(variables=variables)

    def _deformed_copies(self, meshes: CachedMeshes, run: Run) -> list[Arrays]:
        """Return randomly deformed copies of the `meshes`, for augmentation.

        The copy at index i is of the mesh at `i % len(meshes)`. The list may be empty.
        """
        rounds = self.deformations.copies_of_each(sum(len(mesh["mass"]) for mesh in meshes))
        if not rounds or meshes.descriptor.faces == "own":
            return []
        seeds = run.generator("deformations").integers(2**63, size=rounds * len(meshes))
        return self.deformations(list(meshes) * rounds, meshes.descriptor, seeds.tolist())

    def _apply(
        self,
        state: MeshNetworkState,
        mesh: Arrays,
        method: str | None = None,
        segments: bool = False,
    ) -> np.ndarray:
        """Run the trained network, or its named `method`, on a single `mesh`."""
        return self.apply(state, nn.MeshBatch.of([mesh]), method, segments)[0]


def _stream(
    state: MeshNetworkState, meshes: CachedMeshes, targets: Any, copies: Sequence[Arrays] = ()
) -> Any:
    """Return a `Stream` of the standardised `meshes` and their `targets`, bucketed by padded size.

    The deformed `copies` come after the originals. The copy at index i has the size and the target
    of the mesh at `i % len(meshes)`.
    """
    from geojax.nn.meshes import padded_vertex_count

    sizes, largest, count = [], 1, len(meshes)
    for mesh in meshes:
        sizes.append(padded_vertex_count(mesh))
        largest = max(largest, sum(array.nbytes for array in mesh.values()))

    @lru_cache(maxsize=_MAX_BYTES_IN_MEMORY // largest)
    def original(index: int) -> Arrays:
        return next(iter(meshes[[index]]))

    def read(indices: Targets) -> tuple[Any, Any]:
        chosen = [original(i) if i < count else copies[i - count] for i in indices.tolist()]
        rows = indices % count
        batch = _standardised(state, nn.MeshBatch.of(chosen, sizes[rows[0]]))
        if isinstance(targets, np.ndarray):
            return batch, targets[rows]
        return batch, nn.SurfaceLabels.of([targets[row] for row in rows], sizes[rows[0]])

    total = count + len(copies)
    return training.Stream(read, total, np.resize(sizes, total))


def _standardised(state: MeshNetworkState, meshes: Any) -> Any:
    """Return a batch of `meshes` with its features scaled as those of the training shapes were."""
    features = (meshes.features - state.feature_means) / state.feature_deviations
    return meshes.replace(features=features * meshes.mask[..., None])
