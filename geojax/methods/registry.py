"""The methods by name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from geojax.errors import UsageError
from geojax.methods.contract import Method
from geojax.settings import configure

DEFAULT_METHOD = "fused"

# Imported on demand, so that no method waits for the libraries of another.
METHODS = {
    "fused": "geojax.methods.fused:Fused",
    "mvcnn": "geojax.methods.mvcnn:MVCNN",
    "deepgm": "geojax.methods.deepgm:DeepGM",
    "gm": "geojax.methods.gm:GM",
    "deepsnf": "geojax.methods.deepsnf:DeepSNF",
    "snf": "geojax.methods.snf:SNF",
    "bovf": "geojax.methods.bovf:BagOfWords",
    "dbn": "geojax.methods.dbn:DBN",
    "fisher": "geojax.methods.fisher:Fisher",
    "shapedna": "geojax.methods.eigenvalues:ShapeDNA",
    "cshapedna": "geojax.methods.eigenvalues:CompactShapeDNA",
    "gps": "geojax.methods.eigenvalues:GPS",
    "f1": "geojax.methods.eigenvalues:F1",
    "f2": "geojax.methods.eigenvalues:F2",
    "f3": "geojax.methods.eigenvalues:F3",
    "evd": "geojax.methods.eigenvalues:EVD",
    "hks": "geojax.methods.pooled:HKS",
    "sihks": "geojax.methods.pooled:SIHKS",
    "wks": "geojax.methods.pooled:WKS",
    "sgws": "geojax.methods.pooled:SGWS",
}


def make_method(name: str, settings: Mapping[str, Any] | None = None) -> Method:
    if name not in METHODS:
        raise UsageError(f"unknown method {name!r}: the methods are {', '.join(METHODS)}")
    return configure(resolve_name(METHODS[name])(), settings or {})
