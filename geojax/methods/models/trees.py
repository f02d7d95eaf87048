"""Converting a fitted state to JSON and arrays and back, so that it is stored without pickles.

A record, which is a named tuple or a dataclass, is stored by its fields alone. So its class can be
renamed or moved without harm to any stored model.
"""

import dataclasses
from collections import namedtuple
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from geojax._base.errors import StorageError
from geojax._base.user_code import code_digest


def split_tree(tree: Any, *, digests: bool = True) -> tuple[Any, dict[str, np.ndarray]]:
    """Take the arrays out of a `tree` of named tuples, dataclasses, sequences and mappings.

    With `digests`, a record whose class is not geojax's also gets a digest of that class's code.
    It tells apart two of a user's classes that have the same fields and different methods.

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
            code = {"code": code_digest(type(node))} if digests and _is_foreign(type(node)) else {}
            return {"fields": {name: split(value) for name, value in fields.items()}, **code}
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
    """Rebuild the tree that `split_tree` turned into this `structure` and these `arrays`.

    Nothing is imported. Each record becomes a named tuple: of a class with those fields if one is
    loaded, and else of a new class.
    """
    match structure:
        case {"array": name}:
            return arrays[name]
        case {"fields": fields}:
            values = (join_tree(value, arrays) for value in fields.values())
            return _record_class(fields, structure.get("code"))._make(values)
        case {"mapping": items}:
            return {join_tree(key, arrays): join_tree(value, arrays) for key, value in items}
        case {"tuple": items}:
            return tuple(join_tree(item, arrays) for item in items)
        case {"list": items}:
            return [join_tree(item, arrays) for item in items]
    return structure


def trees_equal(first: Any, second: Any) -> bool:
    """Return whether two trees have the same structure and values, whatever their classes."""
    (structure, arrays), (other, others) = (split_tree(t, digests=False) for t in (first, second))
    return structure == other and all(np.array_equal(arrays[n], others[n]) for n in arrays)


def loaded_named_tuples(fields: Iterable[str], *, foreign: bool) -> list[Any]:
    """Return the loaded named tuples with these `fields`: geojax's, or if `foreign` the others."""
    fitting = (k for k in tuple.__subclasses__() if getattr(k, "_fields", None) == tuple(fields))
    return [kind for kind in fitting if _is_foreign(kind) == foreign]


def _record_class(fields: Iterable[str], code: str | None) -> Any:
    """Return a loaded named tuple class with a stored record's `fields`, or else a new one.

    `code` is None for one of geojax's records. For any other, a class whose code has that digest is
    preferred.
    """
    found = loaded_named_tuples(fields, foreign=code is not None)
    found = [kind for kind in found if code and code_digest(kind) == code] or found
    return found[0] if found else namedtuple("State", fields, module="stored")


def _is_foreign(kind: type) -> bool:
    """Return whether a class is defined outside geojax."""
    return kind.__module__.partition(".")[0] != "geojax"
