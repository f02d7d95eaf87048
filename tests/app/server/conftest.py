import pytest
from serving import serving, write_library

import geojax


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("GEOJAX_TOKEN", raising=False)


def indexed(folder):
    geojax.index(write_library(folder / "parts"), "wks", out=folder / "index")
    return folder


@pytest.fixture
def library(tmp_path):
    """A folder with `parts` and their `index`, for a test that changes them."""
    return indexed(tmp_path)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """For the tests that only look."""
    with serving(indexed(tmp_path_factory.mktemp("library")) / "index") as running:
        yield running
