import os
import subprocess
import sys

import jax
import numpy as np
from shapes import blob, box, descriptor, write_off

import geojax
from geojax.methods import device_moments
from geojax.methods.device_moments import DeviceMoments


def test_jax_agrees_with_the_compiled_kernel_in_one_compilation():
    meshes = [geojax.Mesh(*blob(2, 0)), geojax.Mesh(*blob(3, 1)), geojax.Mesh(*box())]
    settings = DeviceMoments(moments=12, sources=16)
    prepared = [settings(mesh) for mesh in meshes]
    cut_off = prepared[0] | {"neighbours": 0 * prepared[0]["neighbours"]}
    *found, failed = settings.finish([*prepared, cut_off])
    assert "several pieces" in failed
    for mesh, arrays in zip(meshes, found, strict=True):
        expected = geojax.moment_descriptor(mesh, geojax.GeodesicMoments(12, 16))
        np.testing.assert_allclose(arrays["scatter"], expected, rtol=1e-10)
    assert len({device_moments._padded_size(arrays) for arrays in prepared}) == 1
    assert not jax.config.jax_enable_x64


def test_the_command_spreads_meshes_over_devices(tmp_path, empty_cache):
    files = [write_off(tmp_path / "shapes" / f"{seed}.off", blob(1, seed)) for seed in range(3)]
    command = ["describe", "shapes", "--method", "gm", "--set", "sources=8", "--out", "out.npz"]
    machine = os.environ | {"GEOJAX_BACKEND": "jax", "JAX_NUM_CPU_DEVICES": "2"}
    del machine["JAX_COMPILATION_CACHE_DIR"]
    subprocess.run(
        [sys.executable, "-m", "geojax", *command], cwd=tmp_path, env=machine, check=True
    )
    expected = [descriptor(file, sources=8).ravel() for file in files]
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["descriptors"], expected, rtol=1e-10)
    assert any(empty_cache.glob("xla/*"))
