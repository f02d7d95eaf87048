"""Two processes of two simulated devices each, on loopback, against one device."""

import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import flax.linen as linen
import jax
import numpy as np
import optax
import pytest
import trimesh
from jaxlib import _jax

import geojax
from geojax import nn, training
from geojax._base.errors import UsageError

RNG = np.random.default_rng(0)
POINTS, LABELS = RNG.normal(size=(23, 6, 3)), np.arange(23) % 3
COUNTS = np.where(np.arange(23) % 5, 4, 6)  # the number of points that an example keeps
DESCENT = optax.sgd(0.1)  # Adam would hide a gradient of the wrong size


class Pooled(linen.Module):
    @linen.compact
    def __call__(self, points):
        return linen.Dense(3)(points).max(axis=1)


@dataclass(frozen=True)  # so that the runs share their compilations
class Jitter:
    def __call__(self, key, points, label):
        return points + 0.1 * jax.random.normal(key, points.shape), label


def fit(data, steps=20, **options):
    options |= {"steps": steps, "batch_size": 7, "check_every": 10, "validation": data}
    return training.train(Pooled(), nn.CrossEntropy(), data, DESCENT, augment=Jitter(), **options)


def stream(reads):
    def read(indices):
        reads.append(len(indices))
        return POINTS[indices, : COUNTS[indices[0]]], LABELS[indices]

    return training.Stream(read, 23, COUNTS)


def fit_meshes():
    """Train DiffusionNet with dropout and rotations, on a batch of meshes of several sizes."""
    shapes = [trimesh.creation.capsule(1 + n, count=[4 + n, 4]) for n in range(5)]
    meshes = geojax.batch_meshes(shapes, faces="own", eigenpairs=8, features="intrinsic", jobs=1)
    data = meshes, (abs(meshes.vertices[..., 2]) > 0.15).astype(int)
    network = nn.DiffusionNet(2, width=4, blocks=1, hidden=1, dropout=0.2)
    options = {"steps": 5, "batch_size": 3, "augment": nn.random_rotation}
    return training.train(network, nn.SegmentationLoss(), data, DESCENT, **options)


def numbers(*results):
    records = [(each.variables, each.metrics, each.validation) for each in results]
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(records)])


def take_part(port, process, folder):
    address = f"127.0.0.1:{port}"
    # Gloo would listen on the address of the host's name, and JAX has no option for another.
    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    jax.config.update("jax_cpu_collectives_implementation", "gloo")
    jax.distributed.initialize(address, 2, process, coordinator_bind_address=address)
    assert (jax.device_count(), jax.local_device_count()) == (4, 2)
    reads, calls, run = [], [], training.Run(checkpoints=folder / "run")
    stopped = fit(stream(reads), run=run, callback=lambda report: calls.append(report) or True)
    resumed = fit(stream(reads), run=run)
    assert stopped.step == resumed.resumed_from == 10 and len(calls) == (process == 0)
    assert max(reads) == 4  # half of a batch that is padded to 8 rows
    assert training.load(folder / "run").step == 20
    with pytest.raises(UsageError, match="the processes differ in the seed:"):
        fit((POINTS, LABELS), run=training.Run(seed=process))
    np.save(folder / f"{process}.npy", numbers(resumed, fit((POINTS, LABELS)), fit_meshes()))


@pytest.mark.slow
def test_two_processes_give_the_result_of_one_device(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    commands = ([sys.executable, __file__, f"{port}", f"{n}", tmp_path] for n in (0, 1))
    processes = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        expected = numbers(fit(stream([])), fit((POINTS, LABELS)), fit_meshes())
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    first, second = (np.load(tmp_path / f"{n}.npy") for n in (0, 1))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, expected, atol=1e-5)


if __name__ == "__main__":
    take_part(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
