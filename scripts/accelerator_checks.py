"""The checks that check_accelerator.py runs, in groups.

Each group yields a name, a function without arguments that returns arrays, and a tolerance. The
arrays of an accelerator must agree with the CPU's to within that share of their largest entry.
"""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import optax
import trimesh

import geojax
from geojax import learning, nn, ops, training
from geojax._base.arrays import map_in_batches
from geojax.learning import scaling, stacks
from geojax.learning.adversarial import AdversarialFeatures
from geojax.learning.graph_network import GraphNetwork
from geojax.learning.ring import OrderedViews
from geojax.learning.svm import MultiViewSVM
from geojax.learning.views import WhitenedViews
from geojax.nn.transformer import TransformerBlock
from geojax.pretrained.running import batch_factor, compile_network

# The tolerance for one pass in float32. Products in TF32 or bfloat16, which accelerators use unless
# they are told otherwise, round each operand by up to 5e-4 or 4e-3.
ROUNDING = 1e-4
# The tolerance where rounding is amplified: by whitening, by differences of nearly equal lengths,
# or by many updates. Both tolerances are set by judgement, and have not been tried on accelerators.
AMPLIFIED = 2e-2

Checks = Iterator[tuple[str, Callable[[], Any], float]]


class Workspace(NamedTuple):
    """The `folder` that the two processes share, and whether they are to be `quick`."""

    folder: Path
    quick: bool

    def size(self, full: Any, quick: Any) -> Any:
        """Choose between a `full` size and a `quick` one."""
        return quick if self.quick else full

    def shared(self, name: str, compute: Callable[[], Any]) -> Any:
        """Return what the first process computes, so that both apply the same fitted state."""
        if not (file := self.folder / f"{name}.pickle").exists():
            file.write_bytes(pickle.dumps(compute()))
        return pickle.loads(file.read_bytes())


def with_gradient(function: Callable[..., Any], first: Any, *others: Any) -> Callable[[], Any]:
    """Return a jitted call that gives a `function`'s value, and a gradient by its `first` input."""

    def both(first: Any, *others: Any) -> Any:
        value, pull_back = jax.vjp(lambda x: function(x, *others), first)
        return value, pull_back(jax.tree.map(lambda v: noise(v.shape, seed=1), value))

    return partial(jax.jit(both), *jax.device_put((first, *others)))


def noise(shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """Return normal noise of a `shape`, which is the same in every process."""
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def pebble(subdivisions: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return a smooth mesh without symmetries, so that no eigenvalues or paths are tied."""
    sphere = trimesh.creation.icosphere(subdivisions)
    waves = np.sin(2 * sphere.vertices @ noise((3, 3), seed)).sum(axis=1, keepdims=True)
    return sphere.vertices * (1 + 0.15 * waves) * [1.5, 1, 0.7], np.array(sphere.faces)


def geometry(workspace: Workspace) -> Checks:
    """Check the values and the gradients of `geojax.ops`, on 10,242 vertices."""
    vertices, faces = pebble(workspace.size(5, 1))
    count, signal = workspace.size(64, 8), noise((len(vertices), 4))
    local = {
        "areas": lambda v, f: (ops.face_areas(v, f), ops.vertex_areas(v, f)),
        "normals": lambda v, f: (ops.face_normals(v, f), ops.vertex_normals(v, f)),
        "face_gradients": lambda v, f: ops.face_gradients(v, f, signal),
        "matrices": lambda v, f: [
            m(v, f) @ signal for m in (ops.cotangent_matrix, ops.mass_matrix)
        ],
    }
    for name, function in local.items():
        yield f"ops: {name}", with_gradient(function, vertices, faces), ROUNDING
    solved = {
        "eigenvalues": partial(ops.eigenvalues, count=count),
        "eigenpairs": lambda v, f: ops.eigenpairs(v, f, count).functions ** 2,
        "heat_kernel_signature": partial(ops.heat_kernel_signature, count=count),
        "wave_kernel_signature": partial(ops.wave_kernel_signature, count=count),
        "geodesic_distances": partial(ops.geodesic_distances, sources=np.arange(8)),
        "log_moment_descriptor": partial(ops.log_moment_descriptor, moments=workspace.size(20, 3)),
    }
    for name, function in solved.items():
        yield f"ops: {name}", with_gradient(function, vertices, faces), AMPLIFIED

    def centroid(vertices: Any, faces: Any) -> Any:
        # Rounding can move single samples to other faces, so their mean is compared.
        return abs(ops.sample_points(vertices, faces, 10_000, jax.random.key(0)).points).mean(0)

    yield "ops: sample_points", partial(jax.jit(centroid), vertices, faces), AMPLIFIED
    distances = np.abs(noise((3, 20, 1)) - noise((3, 20, 1)).mT)
    fuse = jax.jit(lambda d: nn.fuse_networks(jax.vmap(partial(nn.affinity, neighbours=5))(d), 5))
    yield "nn: fuse_networks", partial(fuse, distances), ROUNDING
    moments = partial(nn.geodesic_moments, areas=np.ones(20, np.float32), moments=5)
    yield "nn: geodesic_moments", with_gradient(moments, distances[0]), ROUNDING


def transforms_and_heads(workspace: Workspace) -> Checks:
    """Check the outputs and the gradients of fitted parts, which both sides get from the CPU."""
    count, side = workspace.size((600, 20), (24, 4))
    targets = np.arange(count) % 4
    views = noise((count, 4, side**2)) + np.eye(side**2, dtype=np.float32)[targets, None]
    rows, brief = np.exp(views[:, 0] / 4), training.Schedule(steps=20, epochs=0)
    whitening, layers = learning.Whitening(components=4 * side), (10 * side, 5 * side)
    stack = stacks.Autoencoders(layers, 1e-4, brief, "sparse", 0.1, 1.0)
    graph = GraphNetwork(side, 1, whitening, "grid", 1, 9, (8,), 32, 0.0, True, 1e-4, brief)
    on_rows = [learning.Standardise(), learning.Normalise(), learning.PCA(side), whitening]
    on_rows += [
        learning.SVM(penalty_grid=10, gamma_grid=0.3),
        learning.KernelRidge(kernel_gamma=0.01),
    ]
    on_rows += [stacks.FineTuned(stack, brief, brief), graph]
    on_rows += [stacks.DeepBeliefNet(layers, 1e-4, brief, "gaussian", 1)]
    on_rows += [AdversarialFeatures(whitening, (8,), 16, brief)]
    on_views = [WhitenedViews(), OrderedViews(side), scaling.NormaliseGroups(), MultiViewSVM()]
    parts = [(part, rows) for part in on_rows] + [(part, views) for part in on_views]
    for part, inputs in parts[: workspace.size(None, 6)]:
        name = type(part).__name__
        state = workspace.shared(name, partial(part.fit, inputs, targets, training.Run()))
        method = part.probabilities if isinstance(part, learning.Head) else part.transform
        call = with_gradient(lambda x, fitted, method=method: method(fitted, x), inputs, state)
        yield f"learning: {name}", call, ROUNDING


def models(workspace: Workspace) -> Checks:
    """Check `Model.predict`, and the gradient of a model's probabilities by a mesh's vertices."""
    shapes = [geojax.Mesh(*pebble(workspace.size(3, 1), seed)) for seed in range(12)]
    for name in workspace.size(["deepgm", "shapedna"], ["gm"]):
        if not (folder := workspace.folder / name).exists():
            geojax.train(shapes, name, labels=list("abc" * 4), jobs=1).save(folder)
        model = geojax.load_model(folder)
        yield f"{name}: predict", lambda m=model: m.predict(shapes, jobs=1).probabilities, ROUNDING
        call = with_gradient(model.to_jax().mesh_probabilities, *pebble(workspace.size(3, 1), 99))
        yield f"{name}: gradient by the mesh", call, AMPLIFIED


def training_loop(workspace: Workspace) -> Checks:
    """Check the losses of training, on all the devices, for each kind of network and of data."""
    count, side, steps = workspace.size((4096, 20, 100), (32, 4, 5))
    rows, targets = noise((count, side**2)), np.arange(count) % 10
    classifier = nn.Classifier(nn.SigmoidEncoder((200, 100)), 10)
    graphs = (nn.walk_neighbours(nn.grid_graph(side), 1, 9),)

    stream = training.Stream(lambda chosen: (rows[chosen], targets[chosen]), count)
    runs = {
        "classifier": (classifier, nn.CrossEntropy(), (rows, targets), None),
        "stream with augmentation": (classifier, nn.CrossEntropy(), stream, _Jitter()),
        "sparse autoencoder": (
            nn.SparseAutoencoder(200, True),
            nn.SparseReconstruction(),
            rows,
            None,
        ),
        "variational autoencoder": (nn.VariationalAutoencoder(200), nn.NegativeELBO(), rows, None),
        "RBM": (nn.RBM(200, "gaussian"), nn.ContrastiveDivergence(), rows, None),
        "GAN": (
            nn.ConvolutionalGAN(side, (8, 16), 16),
            nn.AdversarialLoss(),
            rows.reshape(-1, side, side),
            None,
        ),
        "GraphCNN": (
            nn.GraphCNN(graphs, (8,), 10),
            nn.CrossEntropy(),
            (rows[..., None], targets),
            None,
        ),
    }
    for name, (module, loss, data, augment) in list(runs.items())[: workspace.size(None, 2)]:
        yield f"train: {name}", _losses(module, loss, data, steps=steps, augment=augment), AMPLIFIED


def mesh_networks(workspace: Workspace) -> Checks:
    """Check DiffusionNet's gradient and its training, on a batch of meshes of several sizes."""
    count, width, steps = workspace.size((8, 96, 20), (2, 8, 3))
    shapes = [trimesh.creation.capsule(1 + n, count=[8 + n, 8]) for n in range(count)]
    faces = workspace.size(2000, 200)
    meshes = workspace.shared("meshes", partial(geojax.batch_meshes, shapes, faces=faces, jobs=1))
    network = nn.DiffusionNet(2, width, blocks=workspace.size(4, 1))
    variables = jax.jit(network.init)(jax.random.key(0), meshes)

    def outputs(features: jax.Array, variables: Any, meshes: nn.MeshBatch) -> jax.Array:
        return network.apply(variables, meshes, features)

    yield "DiffusionNet", with_gradient(outputs, meshes.features, variables, meshes), AMPLIFIED
    data = meshes, (abs(meshes.vertices[..., 2]) > 0.15).astype(int)
    losses = _losses(network, nn.SegmentationLoss(), data, steps=steps)
    yield "train: DiffusionNet", losses, AMPLIFIED


def image_networks(workspace: Workspace) -> Checks:
    """Check DINOv2 and SigLIP at their published sizes, in the batches that the devices get."""
    sizes, images = workspace.size(((768, 12, 12, 3072), 16), ((16, 2, 2, 32), 4))
    vision, siglip = nn.VisionTransformer(*sizes, 14), nn.SiglipImage(*sizes, 16)
    text = nn.SiglipText(*sizes, 1000, 64)
    words = np.random.default_rng(0).integers(1000, size=(4, 64))
    networks = {
        "DINOv2": (vision, abs(noise((4 * images, 98, 98, 3))) / 4, 12),
        "SigLIP's images": (siglip, abs(noise((images, 224, 224, 3))) / 4, 2),
        "SigLIP's texts": (text, words, 2),
    }
    for name, (module, inputs, unit) in networks.items():
        network = _random_network(module, inputs[:1])
        yield name, partial(map_in_batches, network, inputs, unit, batch_factor()), ROUNDING


@dataclass(frozen=True)
class _Jitter:
    """Adds noise to an example. Unlike a plain function, a dataclass is compiled only once."""

    def __call__(self, key: jax.Array, inputs: Any, target: Any) -> Any:
        return inputs + 0.1 * jax.random.normal(key, inputs.shape), target


def _losses(module: flax.linen.Module, loss: Any, data: Any, **options: Any) -> Callable[[], Any]:
    """Return a call that trains a `module`, and gives the loss at each step."""
    optimiser = optax.adam(1e-3)  # one object, so that a second call does not compile again
    return lambda: training.train(module, loss, data, optimiser, **options).metrics["loss"]


def _random_network(module: Any, inputs: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Compile a transformer as geojax does its pretrained ones, but with random weights."""
    rng = np.random.default_rng(0)

    def draw(kind: jax.ShapeDtypeStruct) -> np.ndarray:
        fan_in = kind.shape[0] if len(kind.shape) > 1 else 1
        return rng.standard_normal(kind.shape, np.float32) / fan_in**0.5

    params = jax.tree.map(draw, jax.eval_shape(module.init, jax.random.key(0), inputs)["params"])
    if isinstance(module, nn.VisionTransformer):
        block, last = TransformerBlock(module.heads, module.hidden, jnp.float32), "normalise"
    else:
        block, last = module.block(parent=None), "pool"
    return compile_network(
        block,
        params,
        lambda own, batch: module.apply({"params": own}, batch, method="embed"),
        lambda own, tokens: module.apply({"params": own}, tokens[-1], method=last),
    )


GROUPS = (geometry, transforms_and_heads, models, training_loop, mesh_networks, image_networks)
