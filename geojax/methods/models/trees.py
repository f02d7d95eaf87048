"""A fitted state as JSON and arrays, so that it is stored and restored without pickles."""

import dataclasses
from collections import namedtuple
from collections.abc import Mapping
from typing import Any

import numpy as np

from geojax._base.errors import StorageError


def split_tree(tree: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Take the arrays out of a `tree` of named tuples, dataclasses, sequences and mappings.

    Returns:
        Its structure as JSON values, in which each array is a name, and the arrays by those names.

    >>> structure, arrays = split_tree({"scale": (2.0, np.zeros(3))})
    >>> join_tree(structure, arrays)
    {'scale': (2.0, array([0., 0., 0.]))}
    """
    arrays: dict[str, np.ndarray] = {}

    def split(node: Any) -> Any:
        node = node.item() if isinstance(node, np.generic) else node
        if node is None or isinstance(node, int | float | str):
            return node
        if hasattr(node, "_asdict") or dataclasses.is_dataclass(node):
            fields = node._asdict() if hasattr(node, "_asdict") else vars(node)
            return {
                "record": type(node).__name__,
                "fields": {k: split(v) for k, v in fields.items()},
            }
        if isinstance(node, Mapping):
            return {"mapping": [[split(key), split(value)] for key, value in node.items()]}
        if isinstance(node, tuple | list):
            return {"list" if isinstance(node, list) else "tuple": list(map(split, node))}
        if not hasattr(node, "__array__") or np.asarray(node).dtype.kind not in "biufcU":
            raise StorageError(
                f"a fitted state holds a {type(node).__name__}, which cannot be stored: "
                "let `fit` return arrays and numbers, in tuples or dictionaries"
            )
        name = str(len(arrays))
        arrays[name] = np.asarray(node)
        return {"array": name}

    return split(tree), arrays


def join_tree(structure: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The tree that `split_tree` made this `structure` and these `arrays` of.

    Nothing is imported. A record gets the named tuple of its name and fields if one is loaded, and
    else a new one.
    """
    match structure:
        case {"array": name}:
            return arrays[name]
        case {"record": name, "fields": fields}:
            values = (join_tree(value, arrays) for value in fields.values())
            return _record_type(name, tuple(fields))._make(values)
        case {"mapping": items}:
            return {join_tree(key, arrays): join_tree(value, arrays) for key, value in items}
        case {"tuple": items}:
            return tuple(join_tree(item, arrays) for item in items)
        case {"list": items}:
            return [join_tree(item, arrays) for item in items]
    return structure


def trees_equal(first: Any, second: Any) -> bool:
    """Whether two trees have the same structure and the same values."""
    (structure, arrays), (other, others) = split_tree(first), split_tree(second)
    return structure == other and all(np.array_equal(arrays[n], others[n]) for n in arrays)


def _record_type(name: str, fields: tuple[str, ...]) -> Any:
    loaded = (kind for kind in tuple.__subclasses__() if kind.__name__ == name)
    fitting = (kind for kind in loaded if getattr(kind, "_fields", None) == fields)
    return next(fitting, None) or namedtuple(name, fields)
