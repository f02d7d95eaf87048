"""Finding a method by its name: built in, installed as an entry point, or in a user's module."""

import importlib
import sys
from importlib.metadata import entry_points
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from geojax._base.errors import GeojaxError, UsageError, one_line
from geojax._base.files import real_path
from geojax.methods.contract import Method

# The method that is used unless another is named.
DEFAULT_METHOD = "fused"
# The default for regression and statistics, whose features keep the variance between shapes.
DEFAULT_FOR_STATISTICS = "morpho"
# The default for segmentation, which needs an answer at every point of a surface.
DEFAULT_FOR_SEGMENTATION = "diffusionnet"
# The group of entry points under which installed packages offer methods.
ENTRY_POINTS = "geojax.methods"

# The class of each built-in method. It is imported on demand, so that no method waits for the
# libraries of another.
METHODS = {
    "fused": "geojax.methods.recipes.fused:Fused",
    "mvcnn": "geojax.methods.recipes.mvcnn:MVCNN",
    "morpho": "geojax.methods.recipes.morpho:Morpho",
    "diffusionnet": "geojax.methods.recipes.surface:SurfaceNetwork",
    "deepgm": "geojax.methods.recipes.moments:DeepGM",
    "gm": "geojax.methods.recipes.moments:GM",
    "gan": "geojax.methods.recipes.moments:GAN",
    "deepsnf": "geojax.methods.recipes.snf:DeepSNF",
    "snf": "geojax.methods.recipes.snf:SNF",
    "bovf": "geojax.methods.recipes.words:BagOfWords",
    "dbn": "geojax.methods.recipes.words:DBN",
    "fisher": "geojax.methods.recipes.fisher:Fisher",
    "shapedna": "geojax.methods.recipes.eigenvalues:ShapeDNA",
    "cshapedna": "geojax.methods.recipes.eigenvalues:CompactShapeDNA",
    "gps": "geojax.methods.recipes.eigenvalues:GPS",
    "f1": "geojax.methods.recipes.eigenvalues:F1",
    "f2": "geojax.methods.recipes.eigenvalues:F2",
    "f3": "geojax.methods.recipes.eigenvalues:F3",
    "evd": "geojax.methods.recipes.eigenvalues:EVD",
    "rbihdm": "geojax.methods.recipes.eigenvalues:RBiHDM",
    "hks": "geojax.methods.recipes.signatures:HKS",
    "sihks": "geojax.methods.recipes.signatures:SIHKS",
    "wks": "geojax.methods.recipes.signatures:WKS",
    "sgws": "geojax.methods.recipes.signatures:SGWS",
    "lfd": "geojax.methods.recipes.extrinsic:LFD",
    "shd": "geojax.methods.recipes.extrinsic:SHD",
    "hapt": "geojax.methods.recipes.extrinsic:HAPT",
}


def built_in(name: str) -> Method:
    """Build the built-in method of that `name`, with its default settings."""
    if name not in METHODS:
        known = ", ".join([*METHODS, *installed_names()])
        raise UsageError(
            f"unknown method {name!r}: the methods are {known}; "
            "or give your own as module:name, or a file of features"
        )
    return resolve_name(METHODS[name])()


def is_built_in(method: Method) -> bool:
    """Return whether a `method` holds no user's code, so that its name and settings rebuild it."""
    if method.name not in METHODS:
        return False
    default = built_in(method.name)
    return type(method) is type(default) and method.settings.keys() == default.settings.keys()


def installed_names() -> list[str]:
    """Return the names of the methods that installed packages offer, except built-in names."""
    return sorted(entry_points(group=ENTRY_POINTS).names - METHODS.keys())


def load_installed(name: str) -> Any:
    """Import and return the object behind the installed entry point of that `name`."""
    try:
        return entry_points(group=ENTRY_POINTS)[name].load()
    except Exception as error:  # it runs another package's code
        raise UsageError(
            f"the installed method {name!r} does not load: {_describe_error(error)}"
        ) from error


def load_named(text: str) -> Any:
    """Import and return the object that `module:name` or `file.py:name` names.

    The module may lie in the working folder.
    """
    location, _, name = text.rpartition(":")
    file = real_path(location) if location.endswith(".py") else None
    # Last on the path, so that no file there hides a library.
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(file.stem if file else location)
        if file and real_path(module.__file__ or "") != file:
            raise ImportError(f"another module is named {file.stem}: rename the file")
        return attrgetter(name)(module)
    except Exception as error:  # it runs the user's code
        raise UsageError(f"the method {text} does not load: {_describe_error(error)}") from error


def _describe_error(error: Exception) -> str:
    """Return an `error`'s message on one line, after its type unless it is one of geojax's."""
    kind = "" if isinstance(error, GeojaxError) else f"{type(error).__name__}: "
    return f"{kind}{one_line(error)}"
