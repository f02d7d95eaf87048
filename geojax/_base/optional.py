"""Import the libraries that only some features need.

The research core must run where only JAX and the scientific Python libraries are installed. So
a library of the application is imported when its feature is used, and its absence is an error
that gives the install command.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from geojax._base.errors import MissingLibraryError, one_line

# For each importable name: the feature that needs it, and what pip calls it.
OPTIONAL_LIBRARIES = {
    "DracoPy": ("reading Draco-compressed glTF", "dracopy"),
    "PIL": ("reading and drawing pictures", "pillow"),
    "cascadio": ("reading STEP and IGES", "cascadio"),
    "cv2": ("working with rendered views and pictures", "opencv-python-headless"),
    "distributed": ("--scheduler", "'dask[distributed]'"),
    "faiss": ("searching a large collection", "faiss-cpu"),
    "fastapi": ("the web app", "fastapi uvicorn"),
    "huggingface_hub": ("finding pretrained weights", "huggingface-hub"),
    "jinja2": ("writing a report", "jinja2"),
    "laspy": ("reading LAS and LAZ", "'laspy[lazrs]'"),
    "lazrs": ("reading LAZ", "lazrs"),
    "lzf": ("reading compressed PCD", "python-neo-lzf"),
    "matplotlib": ("drawing plots and reports", "matplotlib"),
    "nibabel": ("reading NIfTI, GIFTI and FreeSurfer files", "nibabel"),
    "pillow_heif": ("reading HEIC photos", "'geojax[heic]'"),
    "pooch": ("downloading a data set", "pooch"),
    "pyproj": ("reading the units of LAS and LAZ", "pyproj"),
    "python_calamine": ("reading workbooks", "python-calamine"),
    "safetensors": ("running a pretrained network", "safetensors"),
    "sentencepiece": ("searching by words", "sentencepiece"),
    "skimage": ("meshing a segmentation mask", "scikit-image"),
    "tensorboardX": ("logging to TensorBoard", "'geojax[tensorboard]'"),
    "tifffile": ("reading TIFF pictures", "tifffile"),
    "ufbx": ("reading FBX", "ufbx"),
    "uvicorn": ("the web app", "fastapi uvicorn"),
    "vtkmodules": ("reading VTK files", "vtk"),
}


def require(name: str) -> ModuleType:
    """Import an optional library now.

    Args:
        name: One of the `OPTIONAL_LIBRARIES`, or a module in one, such as `skimage.measure`.

    Returns:
        The module.

    Raises:
        MissingLibraryError: It cannot be imported.
    """
    try:
        return importlib.import_module(name)
    except ImportError as error:
        if (library := name.partition(".")[0]) not in OPTIONAL_LIBRARIES:
            raise
        raise _missing_library(library, error) from error


@contextmanager
def explain_missing_libraries() -> Iterator[None]:
    """Give the install command if the block fails to import an optional library.

    It serves the modules that import such a library at their top, as those of the plots do.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in OPTIONAL_LIBRARIES:
            raise
        raise _missing_library(library, error) from error


def _missing_library(library: str, cause: ImportError) -> MissingLibraryError:
    """Return the error that names the feature of an optional `library` and its install command."""
    feature, package = OPTIONAL_LIBRARIES[library]
    return MissingLibraryError(
        f"{feature} needs a library that is missing ({one_line(cause)}): run pip install {package}"
    )


class LazyModule:
    """A stand-in for an optional or a slow library, which imports it when it is first used.

    >>> cv2 = LazyModule("cv2")
    >>> callable(cv2.resize)
    True
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # inspection tools probe such names on every global
            raise AttributeError(attribute)
        return getattr(require(self._name), attribute)
