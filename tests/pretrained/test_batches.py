"""The image networks' batches grow with the device, and change no result."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from shapes import blob

import geojax
from geojax.pretrained import running


@pytest.mark.parametrize(
    ("platform", "count", "gibibytes", "factor"),
    [("cpu", 4, 64, 1), ("gpu", 1, 1, 1), ("gpu", 1, 11, 4), ("gpu", 2, 60, 32), ("tpu", 8, 0, 8)],
)
def test_the_batch_follows_the_devices(platform, count, gibibytes, factor, monkeypatch):
    stats = {"bytes_limit": gibibytes * 2**30} if gibibytes else None
    device = SimpleNamespace(platform=platform, memory_stats=lambda: stats)
    monkeypatch.setattr(jax, "local_devices", lambda: [device] * count)
    assert running.batch_factor() == factor


@pytest.mark.parametrize("settings", [{"size": 56}, {"network": "siglip"}])
def test_the_features_do_not_depend_on_the_batch(settings, monkeypatch, tmp_path):
    shapes, rows = [blob(1, seed) for seed in range(5)], []
    settings = settings | {"precision": "float32", "pooling": "both"}
    for factor in (1, 4):
        monkeypatch.setattr(running, "batch_factor", lambda factor=factor: factor)
        monkeypatch.setenv("GEOJAX_CACHE", str(tmp_path / str(factor)))
        rows.append(geojax.describe(shapes, "mvcnn", settings=settings, jobs=1).descriptors)
    np.testing.assert_allclose(*rows, atol=5e-4)
