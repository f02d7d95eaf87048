"""Build the methods of a comparison: each method at every combination of the varied settings."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import UsageError
from geojax._base.settings import (
    SettingValues,
    configure,
    full_name,
    leaves,
    matching_names,
    parse_assignment,
)
from geojax.methods.building import MethodLike, make_method
from geojax.methods.contract import Method


class Variant(NamedTuple):
    """One row of a comparison.

    Attributes:
        method: The method, with its settings.
        title: Its name, without the settings that vary.
        varied: Its value of each setting that varies in the comparison, if it has that setting.
    """

    method: Method
    title: str
    varied: Mapping[str, Any] = {}


def variants(
    methods: Sequence[MethodLike] | Mapping[str, MethodLike],
    settings: SettingValues,
    configured: Mapping[str, Method] | None = None,
) -> dict[str, Variant]:
    """Build the methods to compare, under distinct names.

    Args:
        methods: A list of methods, or a mapping from the names to give them.
        settings: Each applies to the methods that have it. A list of values gives a method for
            each, unless the setting itself is a list, as `layers` is: then a list of lists does.
        configured: Further methods by name, which come first.

    >>> list(variants(["gm", "wks"], {"moments": [10, 20], "floor": 0.1}))
    ['gm moments=10', 'gm moments=20', 'wks']
    """
    if isinstance(methods, Mapping):
        titled = [(str(title), make_method(method)) for title, method in methods.items()]
    else:
        built = map(make_method, methods if isinstance(methods, list | tuple) else [methods])
        titled = [(method.name, method) for method in built]
    titled = [*(configured or {}).items(), *titled]
    requested = dict(leaves(settings or {}))
    known = list(dict.fromkeys(name for _, method in titled for name in method.settings))
    for name in requested:
        if not matching_names(name, known):
            full_name(name, known)  # raises an error that suggests a similar name

    named: dict[str, Variant] = {}
    for title, method in titled:
        own = method.settings
        choices = {
            name: _values_to_try(value, own[full_name(name, list(own))])
            for name, value in requested.items()
            if matching_names(name, list(own))
        }
        for values in product(*choices.values()):
            changes = dict(zip(choices, values, strict=True))
            varied = (f"{k}={format_setting(v)}" for k, v in changes.items() if len(choices[k]) > 1)
            name = unique = " ".join([title, *varied])
            while unique in named:
                unique = f"{name} ({sum(other.startswith(name) for other in named) + 1})"
            named[unique] = Variant(configure(method, changes), title)
    if len(named) < 2:
        raise UsageError("a comparison needs two methods, or two values of a setting")
    headings = _varied_names(list(named.values()), list(requested))
    return {
        name: variant._replace(varied=_values_of(variant.method, headings))
        for name, variant in named.items()
    }


def _varied_names(rows: Sequence[Variant], requested: Sequence[str]) -> list[str]:
    """Return the names of the settings that differ between two `rows` with the same title.

    A setting that was `requested` keeps the name that the user gave it. Any other is named by its
    last word, if that is unambiguous.
    """
    first: dict[str, Mapping[str, Any]] = {}
    names = []
    for row in rows:
        own = row.method.settings
        reference = first.setdefault(row.title, own)
        for full in (name for name in own if own[name] != reference.get(name, own[name])):
            choices = (*requested, full.rpartition(".")[2], full)
            names.append(next(n for n in choices if matching_names(n, list(own)) == [full]))
    return list(dict.fromkeys([name for name in requested if name in names] + names))


def _values_of(method: Method, names: Sequence[str]) -> dict[str, Any]:
    """Return the `method`'s settings by these `names`, skipping unknown and ambiguous names."""
    own = method.settings
    matches = {name: matching_names(name, list(own)) for name in names}
    return {name: own[found[0]] for name, found in matches.items() if len(found) == 1}


def _values_to_try(value: Any, default: Any) -> list[Any]:
    """Return the list of values that `value` asks to compare for one setting.

    Text is split at commas, as the command line gives it. If the setting's `default` is itself a
    tuple, a flat list is one value, and only a list of lists is several.
    """
    if isinstance(value, str):
        words = map(str.strip, value.split(","))
        return [None if word == "none" else parse_assignment(f"_={word}")[1] for word in words]
    if not isinstance(value, list | tuple | range | np.ndarray):
        return [value]
    is_one_list = isinstance(default, tuple) and not any(isinstance(v, list | tuple) for v in value)
    return [value] if is_one_list else list(value)


def format_setting(value: Any) -> str:
    """Format the value of a setting for a method's name, as it is typed on the command line."""
    if isinstance(value, list | tuple):
        return ",".join(map(format_setting, value))
    if isinstance(value, bool | None):
        return str(value).lower()
    return getattr(value, "__name__", str(value))
