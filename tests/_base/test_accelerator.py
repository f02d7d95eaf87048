"""Only one process may open an accelerator. `JAX_PLATFORMS` says which may."""

import os
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from shapes import blob, write_off

import geojax
from geojax._base.processes import pool
from geojax.app.library.library import Library
from geojax.app.library.updates import IndexOptions

ANY = ""  # under this value JAX takes the best device that it finds


@pytest.fixture(autouse=True)
def any_platform(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", ANY)
    monkeypatch.setattr(pool, "holds_accelerator", lambda: False)


def platforms_in(workers):
    return workers.submit(os.getenv, "JAX_PLATFORMS").result()


def test_a_worker_gets_the_accelerator_only_if_its_parent_does_not_hold_it(monkeypatch):
    monkeypatch.setattr(pool, "holds_accelerator", lambda: True)
    with closing(pool.ProcessPool(1, accelerator=True)) as workers:
        assert platforms_in(workers) == "cpu"


def test_in_the_app_it_goes_to_the_indexing_job_or_else_to_the_searcher(tmp_path):
    class Record(geojax.learning.Transform):
        def fit(self, inputs, targets, run):
            (tmp_path / "job").write_text(f"{os.getpid()}:{os.environ['JAX_PLATFORMS']}")
            (tmp_path / "workers").write_text(str(inputs[:, 1].all()))

        def transform(self, state, inputs):
            return inputs

    method = geojax.compose(
        lambda mesh: [mesh.area, os.environ["JAX_PLATFORMS"] == "cpu"], Record()
    )
    for seed in range(2):
        write_off(tmp_path / "shapes" / f"{seed}.off", blob(1, seed))
    options, deadline = IndexOptions(method, (), False, None, 1), time.monotonic() + 300
    with closing(Library(tmp_path / "shapes", tmp_path / "index", options)) as library:
        while library.job_status("index").state == "running" and time.monotonic() < deadline:
            library.refresh()
            time.sleep(0.05)
        job, platforms = (tmp_path / "job").read_text().split(":")
        assert platforms == ANY and not psutil.pid_exists(int(job))
        assert (tmp_path / "workers").read_text() == "True"
        assert platforms_in(library.workers) == platforms_in(library._searcher) == "cpu"
    with closing(Library(tmp_path / "index", None, options)) as library:
        assert platforms_in(library._searcher) == ANY


def test_a_running_process_is_kept_to_the_cpu_even_after_importing_jax():
    program = """
import jax
from geojax._base.processes.accelerator import has_started_jax, keep_to_cpu
assert not has_started_jax()
keep_to_cpu()
assert jax.default_backend() == "cpu" and has_started_jax()
"""
    subprocess.run(
        [sys.executable, "-c", program], check=True, env=os.environ | {"JAX_PLATFORMS": "absent"}
    )
