"""Finding things on the pages of the web app."""

import re

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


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
