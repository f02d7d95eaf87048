import gc
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest
from networks import write_network
from siglip import write_siglip

import geojax
from geojax.cli import main
from geojax.pretrained.weights import SIGLIP, find_weights


def pytest_configure(config):
    """Make compiling cheap, since it takes longer than most tests' training.

    All processes of a run share what is compiled, and XLA does not optimise its machine code.
    """
    gc.set_threshold(100_000)  # tracing makes many objects, and scanning them often is slow
    if not os.environ.get("PYTEST_XDIST_WORKER"):
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
        if version("jaxlib").startswith("0.10."):  # newer releases refuse the first flag
            flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
            os.environ.setdefault("XLA_FLAGS", flags)
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"


@pytest.fixture(autouse=True, scope="session")
def shared_cache(tmp_path_factory):
    """No test touches the user's cache. The processes of one run share theirs."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if os.environ.get("PYTEST_XDIST_WORKER") else own) / "shared-cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEOJAX_CACHE", str(folder))
        yield


@pytest.fixture(autouse=True, scope="session")
def small_network(tmp_path_factory):
    """Random weights, so that the tests are quick and need no download."""
    folder = write_network(tmp_path_factory.mktemp("weights"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEOJAX_WEIGHTS", str(folder))
        yield folder


@pytest.fixture(autouse=True, scope="session")
def small_siglip(tmp_path_factory):
    folder = write_siglip(tmp_path_factory.mktemp("words"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(SIGLIP.variable, str(folder))
        yield folder


@pytest.fixture
def optimised():
    """XLA optimises as it does for users, for a test that computes more than it compiles."""
    import jax  # it reads the variables of `pytest_configure` when it is imported

    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def real_network(monkeypatch, optimised):
    monkeypatch.delenv("GEOJAX_WEIGHTS")
    try:
        return find_weights(geojax.Dinov2.weights)
    except geojax.GeojaxError:
        pytest.skip("the pretrained weights cannot be downloaded")


@pytest.fixture
def real_siglip(monkeypatch, optimised):
    monkeypatch.delenv(SIGLIP.variable)
    try:
        return find_weights(SIGLIP.usual, SIGLIP)
    except geojax.GeojaxError:
        pytest.skip("the pretrained weights cannot be downloaded")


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


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from playwright.sync_api import sync_playwright

    if program := os.environ.get("GEOJAX_TEST_FIREFOX"):
        with sync_playwright() as driver:
            # Without a screen, Firefox has no WebGL and its window never has the focus.
            options = {"executable_path": program, "headless": "DISPLAY" not in os.environ}
            # Its driver cannot choose a colour scheme for one page, so all are dark.
            prefs = {"webgl.force-enabled": True, "ui.systemUsesDarkTheme": 1}
            downloads = tmp_path_factory.getbasetemp() / "downloads"
            prefs |= {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
            downloads.mkdir(exist_ok=True)
            os.environ["FIREFOX_DOWNLOADS"] = str(downloads)
            yield driver.firefox.launch(channel="moz-firefox", firefox_user_prefs=prefs, **options)
        return
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed, so the pages are not tested")
    with sync_playwright() as driver:
        # Without a graphics card, WebGL is drawn in software.
        yield driver.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return command
