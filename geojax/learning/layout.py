"""The steps that bring what a user's descriptor returns into the form that the next part takes.

A descriptor may return an array of any shape or a dictionary of arrays, whose lengths may differ
between shapes. The user's own parts get those stacked, and padded where necessary. The parts that
need a matrix get them flattened.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geojax._base.arrays import namespace, padded_size
from geojax._base.errors import DataError
from geojax._base.settings import leaves, nest
from geojax.learning.contract import Targets, Transform, arrays_in, is_matrix
from geojax.learning.scaling import Scaling, Standardise
from geojax.training.run import Run

# The key of the truth values that are False for padding.
MASK = "mask"
# The key under which a lone array is put when it gets a mask.
_VALUES = "values"

# For each mask, the dotted names of the arrays that it belongs to. The names are keys, so that JAX
# sees them as the structure of a pytree and not as its leaves.
Masks = dict[str, dict[str, None]]


@dataclass(frozen=True)
class Pad(Transform[Masks]):
    """A step that pads the arrays whose length depends on the shape with zeros, and adds masks.

    It takes what `FunctionDescriptor.shaped_readout` gives. The training shapes decide which arrays
    are padded, so that the next part gets the same form whichever shapes it is later given.
    """

    def fit(self, inputs: dict[str, Any], targets: Targets | None, run: Run) -> Masks:
        """Find the arrays to pad: those with a row for each vertex, and any of unequal lengths.

        Arrays that are equally long in every shape share a mask. The first mask is named `mask`,
        and is that of the vertices if there is one. A further one is named after its first array.
        """
        arrays, vertices = _named_arrays(inputs), tuple(inputs["vertices"].tolist())
        groups: dict[tuple[int, ...], list[str]] = {vertices: []}
        for name, stack in arrays.items():
            is_uneven = stack.dtype == object
            # A lone vector of one length is an ordinary row, even if it has a number per vertex.
            if is_uneven or (stack.ndim > 1 and not is_matrix(inputs[_VALUES])):
                lengths = tuple(map(len, stack))
                if is_uneven or lengths == vertices:
                    groups.setdefault(lengths, []).append(name)
        masks = {
            f"{names[0]}_{MASK}" if number else MASK: dict.fromkeys(names)
            for number, names in enumerate(filter(None, groups.values()))
        }
        if taken := masks.keys() & {*arrays, *nest(arrays)}:
            raise DataError(
                f"the descriptor's key {min(taken)!r} is needed to mark the padding: rename it"
            )
        return masks

    def transform(self, state: Masks, inputs: dict[str, Any]) -> Any:
        """Return the descriptor's arrays, with a `padded_size` of rows in those that vary."""
        arrays = _named_arrays(inputs)
        for mask, names in state.items():
            lengths = np.array(list(map(len, arrays[next(iter(names))])))
            arrays[mask] = np.arange(padded_size(lengths.max())) < lengths[:, None]
            for name in names:
                if not np.array_equal(list(map(len, arrays[name])), lengths):
                    raise DataError(
                        f"the descriptor's arrays {', '.join(names)} were equally long in each "
                        "training shape, and share a mask, but in a new shape they are not"
                    )
                arrays[name] = _padded(arrays[name], arrays[mask])
        for name, stack in arrays.items():
            if stack.dtype == object:
                raise DataError(
                    f"the descriptor's {name} had one length in all training shapes, "
                    "and must have it in new shapes too"
                )
        return nest(arrays) if state or isinstance(inputs[_VALUES], dict) else inputs[_VALUES]


@dataclass(frozen=True)
class Flatten(Transform[None]):
    """A step that joins each shape's arrays into one row, in the order of their keys."""

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> None:
        """Check that the `inputs` are not padded, since padded rows cannot be compared."""
        if isinstance(inputs, dict) and MASK in inputs:
            raise DataError(
                "a descriptor must be as long for every shape before it is ranked, or given to a "
                "part that takes rows: add a transform that pools its arrays under their mask"
            )

    def transform(self, state: None, inputs: Any) -> Any:
        """Return a row for each shape."""
        rows = [array.reshape(len(array), -1) for array in arrays_in(inputs)]
        return rows[0] if len(rows) == 1 else namespace(*rows).concat(rows, axis=1)


@dataclass(frozen=True)
class StandardiseRows(Transform[Scaling | None]):
    """A step that standardises plain rows, and leaves point clouds and the like as they are."""

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> Scaling | None:
        """Return the scaling of each column, or None if the `inputs` are not a matrix."""
        return Standardise().fit(inputs, targets, run) if is_matrix(inputs) else None

    def transform(self, state: Scaling | None, inputs: Any) -> Any:
        """Return the `inputs`, standardised if they are rows."""
        return inputs if state is None else Standardise().transform(state, inputs)


def with_layout(steps: tuple[Transform, ...], ends_in_rows: bool) -> tuple[Transform, ...]:
    """Put `Pad` before the `steps`, and `Flatten` wherever rows are needed and may be lacking.

    `ends_in_rows` says whether they are needed after the last step.
    """
    arranged: list[Transform] = [Pad()]
    for step in steps:
        arranged += [Flatten()] * (step.takes_rows and not arranged[-1].takes_rows) + [step]
    return *arranged, *[Flatten()] * (ends_in_rows and not arranged[-1].takes_rows)


def _named_arrays(inputs: dict[str, Any]) -> dict[str, np.ndarray]:
    """Return the descriptor's arrays by their dotted names. A lone array is named `values`."""
    values = inputs[_VALUES]
    return dict(leaves(values)) if isinstance(values, dict) else {_VALUES: values}


def _padded(stack: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Zero-pad the arrays of a ragged `stack` into one array. `mask` marks the real entries."""
    rows = np.concatenate(list(stack))
    padded = np.zeros(mask.shape + rows.shape[1:], rows.dtype)
    padded[mask] = rows
    return padded
