"""Describe, classify and search 3D shapes.

The names below load on first use, so that workers and `geojax --help` do not wait for JAX.
"""

import sys

import lazy_loader

from geojax._base.optional import explain_missing_libraries as _explain_missing_libraries

__version__ = "0.2.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = _explain_missing_libraries()(_load)


def _mesh_as_html(mesh: object) -> str | None:
    """Return the view of a `mesh` that `show` gives, or None if Matplotlib or Jinja is missing."""
    try:
        return str(__getattr__("show")(mesh).html)
    except ImportError:
        return None


# In a notebook, a `Mesh` that ends a cell is displayed as a view. That is registered here, because
# `Mesh` lies below the code that draws it.
if _shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)():
    _shell.display_formatter.formatters["text/html"].for_type_by_name(
        "geojax.mesh.records", "Mesh", _mesh_as_html
    )
