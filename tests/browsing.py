"""Finding things on the pages of the web app."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def open_view(page, view):
    """Go to a view as a link does. With `goto`, Firefox's driver would wait for a page to load."""
    page.evaluate("view => location.hash = `#/${view}`", view)


def save_download(download, path):
    """Firefox's driver does not fetch the file, so it is taken from where Firefox has put it."""
    download.value.save_as(path)
    if folder := os.environ.get("FIREFOX_DOWNLOADS"):
        max(Path(folder).iterdir(), key=os.path.getmtime).replace(path)


def double_click(target):
    """Pause between the clicks as a person does, unless the driver then counts single clicks."""
    is_firefox = "Firefox" in target.page.evaluate("navigator.userAgent")
    target.dblclick(delay=0 if is_firefox else 150)


def names(page):
    return page.locator(".card b")


def card(page, name):
    return page.locator(
        ".card", has=page.locator("b").filter(has_text=re.compile(f"^{re.escape(name)}$"))
    )


def button(scope, name):
    return scope.get_by_role("button", name=name)


def field(page, name):
    return card(page, name).locator("input")


def type_label(page, name, text, *, enter=True):
    field(page, name).fill(text)
    if enter:
        page.keyboard.press("Enter")
        expect(card(page, name).locator("button")).to_have_text("✓ Saved")


def settle(page):
    """Wait until the page shows the server's present state."""
    page.evaluate("import('/actions.js').then(m => m.inTurn(() => {}))")
    page.evaluate("import('/store.js').then(m => m.refreshStatus())")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
