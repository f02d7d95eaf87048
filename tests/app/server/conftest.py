import pytest
from serving import serving, write_library

import geojax

# The hash of the style `body {}`, which Playwright puts into a page of Firefox for a screenshot.
_SCREENSHOT_STYLE = "sha256-YjaKGiklmzC6wjXA513HAMmzus8VE61XCOT+SmwNZWA="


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


@pytest.fixture
def visit(browser):
    """Nothing may open a dialog, fail, break the content policy, or ask another server."""
    contexts, problems = [], []

    def go(server, view="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        page.on("request", lambda r: r.url.startswith(server.base) or problems.append(r.url))
        page.goto(server.address + view)
        return page

    yield go
    for context in contexts:
        context.close()
    assert not [problem for problem in problems if _SCREENSHOT_STYLE not in str(problem)]
