import os
from pathlib import Path

import pytest

import geojax


@pytest.fixture(autouse=True, scope="session")
def shared_cache(tmp_path_factory):
    """No test touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEOJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GEOJAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def creatures(tmp_path_factory):
    return geojax.write_creatures(tmp_path_factory.mktemp("creatures"), poses=6)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("GEOJAX_TEST_DATA"):
        pytest.skip("GEOJAX_TEST_DATA is not set")
    return Path(os.environ["GEOJAX_TEST_DATA"])
