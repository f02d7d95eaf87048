import hashlib
import json
import zipfile

import numpy as np
import pytest

from geojax._base.cache import Cache
from geojax._base.errors import StorageError


def test_an_entry_is_found_by_its_kind_identity_and_digest(empty_cache):
    Cache("things", {"sizes": (1, 2)}).put("a", {"values": np.arange(3)}, note=["x"])
    arrays, metadata = Cache("things", {"sizes": (1, 2)}).get("a")
    assert arrays["values"].tolist() == [0, 1, 2] and metadata == {"note": ["x"]}
    assert Cache("things", {"sizes": (1, 2)}).get("b") is None
    assert Cache("things", {"sizes": (1, 3)}).get("a") is None
    assert not Cache("others", {"sizes": (1, 2)}).contains("a")


def test_an_entry_keeps_the_path_and_the_header_of_earlier_releases(empty_cache):
    Cache("descriptors", {"version": 1}).put("a", {"values": np.ones(1)}, repairs={})
    key = {"format": 2, "content": "a", "version": 1}
    name = hashlib.sha256(json.dumps(key).encode()).hexdigest()
    with zipfile.ZipFile(empty_cache / "descriptors" / name[:2] / f"{name[2:]}.zip") as archive:
        assert archive.namelist() == ["about.json", "values.npy"]
        header = json.loads(archive.read("about.json"))
    assert header == {"key": key, "repairs": {}, "arrays": ["values"]}


def test_no_damaged_byte_gives_a_wrong_entry(empty_cache):
    (cache := Cache("things")).put("a", {"values": np.arange(3)}, note="x")
    (path,) = empty_cache.rglob("*.zip")
    whole, misses = path.read_bytes(), 0
    for index, byte in enumerate(whole):
        path.write_bytes(whole[:index] + bytes([byte ^ 0xFF]) + whole[index + 1 :])
        if (entry := cache.get("a")) is None:
            misses += 1
        else:
            assert entry.arrays["values"].tolist() == [0, 1, 2] and entry.metadata == {"note": "x"}
    assert misses > len(whole) / 2


def test_an_array_is_computed_once(empty_cache):
    assert Cache("things").get_or_compute("a", lambda: np.array([1])) == 1
    assert Cache("things").get_or_compute("a", lambda: np.array([2])) == 1


def test_only_put_needs_a_cache_that_can_be_written(empty_cache):
    empty_cache.touch()
    assert Cache("things").get_or_compute("a", lambda: np.array([1])) == 1
    with pytest.raises(StorageError, match="GEOJAX_CACHE"):
        Cache("things").put("a", {})
