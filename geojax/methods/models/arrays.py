"""The result of `describe` for a function that returns more than one array of a fixed shape."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

import numpy as np

from geojax._base.errors import UsageError
from geojax._base.files import PathLike
from geojax._base.outputs import descriptors_output
from geojax._base.settings import leaves
from geojax.data.extraction.results import Descriptors
from geojax.learning.contract import map_arrays


@dataclass(frozen=True, eq=False, repr=False)
class DescriptorArrays(Descriptors[Any]):
    """The result of `describe` if your function returns a dictionary, or arrays of varying length.

    It also has `paths`, `indices`, `repairs`, `notes` and `failures`.

    Attributes:
        descriptors: What the function returned, with the shapes along a new first axis. Arrays that
            differ in length are in a tuple, with one for each path. A dictionary stays one.
        method: The method's name.
        kind: Always `raw`.

    Example:
        >>> import geojax
        >>> def surface(mesh):
        ...     return {"points": mesh.vertices, "area": mesh.area}
        >>> found = geojax.describe(geojax.write_creatures("shapes", poses=4), surface)
        >>> found.descriptors["area"].shape, found.descriptors["points"][0].shape[1]
        ((24,), 3)
    """

    method: str
    kind: Literal["raw"] = "raw"

    @classmethod
    def of(cls, found: Descriptors, values: Any, method: str) -> Self:
        """Build the result from the `values` that `read_rows` gives for the shapes `found`."""
        values = map_arrays(lambda a: tuple(a) if a.dtype == object else a, values)
        return cls(descriptors=values, method=method, **found.shape_fields())

    @property
    def arrays(self) -> Any:
        """The `descriptors`, under the name that `DescriptorRows` has for them too."""
        return self.descriptors

    def __repr__(self) -> str:
        return f"<the arrays of {self.method} for {len(self.paths):,} shapes>"

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a `.npz` at `path`. Another file is replaced only with `overwrite`.

        It holds `paths` and `descriptors`, or for a dictionary `descriptors.KEY`. Arrays that
        differ in length are concatenated, and their lengths are in `counts` or `counts.KEY`.
        """
        if Path(path).suffix.lower() == ".csv":
            raise UsageError(f"{path}: the arrays of {self.method} fit no table: write a .npz")
        arrays = {"paths": np.array(self.paths)}
        for name, values in leaves({"descriptors": self.descriptors}):
            if isinstance(values, tuple):
                arrays[name.replace("descriptors", "counts", 1)] = np.array(list(map(len, values)))
            arrays[name] = np.concatenate(values) if isinstance(values, tuple) else values
        output = descriptors_output(Path(path), overwrite)
        with output.writing() as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def as_file(self) -> NoReturn:
        """Raise `UsageError`, since only rows can stand in for a method."""
        raise UsageError(f"ready features must be rows: pass the function {self.method} itself")
