"""On a real Dask cluster, started as the docs say. All of it listens on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from distributed import Client
from networks import write_network
from shapes import blob, descriptor, write_off

import geojax
from geojax._base.processes import cluster as dask_backend

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *LOOPBACK,
            "--scheduler-file",
            scheduler_file,
        ]
        environment = os.environ | {
            "GEOJAX_CACHE": str(tmp_path / "not-shared"),
            "JAX_PLATFORMS": "",
        }
        return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    scheduler_file = tmp_path / "scheduler.json"
    scheduler = start("scheduler", "--port", "0")
    workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with Client(scheduler_file=scheduler_file, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield client, workers
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


def test_a_killed_worker_loses_nothing(cluster, tmp_path, empty_cache):
    client, workers = cluster
    assert build_opener(ProxyHandler({})).open(client.dashboard_link).status == 200
    files = [write_off(tmp_path / "shapes" / f"{n:02}.off", blob(4, n)) for n in range(40)]
    (tmp_path / "shapes" / "bad.off").touch()
    command = [sys.executable, "-m", "geojax", "describe", "shapes", "--method", "gm", "--json"]
    command += ["--out", "out.npz", "--scheduler", client.scheduler.address]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        while len(list(empty_cache.rglob("[!.]*.zip"))) < 5 and process.poll() is None:
            time.sleep(0.01)
        workers[0].kill()
        assert len(list(empty_cache.rglob("[!.]*.zip"))) < 40
        failures = json.loads(process.communicate(timeout=120)[0])["failures"]
    assert failures == [{"path": "shapes/bad.off", "cause": "is empty"}]
    expected = [descriptor(file).ravel() for file in files]
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["descriptors"], expected, rtol=1e-12)
    assert not (tmp_path / "not-shared").exists()


def test_an_absent_scheduler_is_reported(run, tmp_path, empty_cache, monkeypatch):
    monkeypatch.setattr(dask_backend, "_CONNECT_TIMEOUT", "0.2s")
    command = [
        "describe",
        write_off(tmp_path / "a.off", blob()),
        "--method",
        "gm",
        "--out",
        "a.npz",
    ]
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        command += ["--scheduler", f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"]
        assert "no Dask scheduler" in run(*command, status=1).err
    run(*command, "--jobs", 2, status=2)


def test_a_users_function_is_sent_to_the_workers(cluster, empty_cache):
    shapes, factor = [blob(1, seed) for seed in range(3)], 2
    address = cluster[0].scheduler.address

    def describe(mesh):
        return [factor * mesh.area, os.getpid(), os.environ["JAX_PLATFORMS"] == "cpu"]

    areas, processes, on_cpu = geojax.describe(shapes, describe, jobs=address).descriptors.T
    assert on_cpu.all()
    np.testing.assert_allclose(areas, [2 * geojax.load(shape).area for shape in shapes])
    assert set(processes) <= {worker.pid for worker in cluster[1]}


def test_the_image_network_runs_on_the_workers_that_have_its_weights(
    cluster, empty_cache, tmp_path, tmp_path_factory, monkeypatch
):
    shapes, address = [blob(1, seed) for seed in range(3)], cluster[0].scheduler.address
    expected = geojax.describe(shapes, "mvcnn").descriptors
    with monkeypatch.context() as here:
        here.setenv("GEOJAX_CACHE", str(tmp_path / "second"))
        here.setattr("geojax.pretrained.dinov2_inference.load_dinov2", None)
        found = geojax.describe(shapes, "mvcnn", jobs=address)
    np.testing.assert_allclose(found.descriptors, expected, atol=2e-3)
    assert not any("lack" in note for note in found.notes)

    other = write_network(tmp_path_factory.mktemp("other"))
    (other / "model.safetensors").write_bytes(
        (other / "model.safetensors").read_bytes()[:-1] + b"1"
    )
    monkeypatch.setenv("GEOJAX_WEIGHTS", str(other))
    found = geojax.describe(shapes, "mvcnn", jobs=address)
    assert len(found.paths) == 3 and any("3 shapes went through" in note for note in found.notes)
