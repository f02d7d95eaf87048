"""The methods by name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from geojax.errors import UsageError
from geojax.methods.contract import Method
from geojax.settings import configure

DEFAULT_METHOD = "deepgm"

# Imported on demand, so that no method waits for the libraries of another.
METHODS = {
    "deepgm": "geojax.methods.deepgm:DeepGM",
    "gm": "geojax.methods.gm:GM",
}


def make_method(name: str, settings: Mapping[str, Any] | None = None) -> Method:
    if name not in METHODS:
        raise UsageError(f"unknown method {name!r}: the methods are {', '.join(METHODS)}")
    return configure(resolve_name(METHODS[name])(), settings or {})
