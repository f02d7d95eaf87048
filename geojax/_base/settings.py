"""Reading, changing and validating settings, which are nested frozen dataclasses.

A setting is a field that holds a plain value, such as a number or a word. Other fields, such as a
function or a Flax module, are code: they are not listed, and not stored. A dataclass or a mapping
that holds settings is called a group.
"""

import dataclasses
import difflib
import math
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_type_hints

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from geojax._base.errors import UsageError

# Changes to settings as a user gives them: values under dotted names, or nested mappings.
SettingValues = Mapping[str, Any] | None
# The ways in which a method is run. Each is worded to end the sentence "It has no effect ...".
Use = Literal["without a model", "with labels", "without labels"]
Group = TypeVar("Group")

# The types of settings, each with the range that is valid. `Layers` takes one size or several.
Count = Annotated[int, Field(ge=1, lt=2**31)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
Layers = Annotated[
    tuple[Count, ...],
    Field(min_length=1),
    BeforeValidator(lambda sizes: [sizes] if isinstance(sizes, int) else sizes),
]


class Only(NamedTuple):
    """A mark, for use in `Annotated`, on a setting that has an effect only in these `uses`."""

    uses: tuple[Use, ...]


# Marks for settings that matter only when fitting with labels, without them, or in either case.
WITH_LABELS = Only(("with labels",))
WITHOUT_LABELS = Only(("without labels",))
WHEN_FITTING = Only(("with labels", "without labels"))


@dataclasses.dataclass(frozen=True)
class Settings:
    """The base class of all settings. Each value is validated against its annotation when built."""

    def __post_init__(self) -> None:
        for name, hint in _field_types(self).items():
            object.__setattr__(self, name, _validate(name, getattr(self, name), hint))

    def overridden(self) -> Mapping[str, str]:
        """Return the settings that another one makes ineffective.

        Each name maps to the cause, as text that names the other setting's value.
        """
        return {}


class _InvalidSettingError(UsageError):
    """A setting has an invalid value. Its name is kept apart, so that groups can be prefixed."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)

    def __str__(self) -> str:
        return "setting {}={}".format(*self.args)


def flatten(settings: Any) -> dict[str, Any]:
    """Return all the `settings` as one mapping, with dotted names such as `descriptor.sources`."""
    return {name: value for name, value in _walk(settings) if is_plain(value)}


def configure(settings: Group, changes: Mapping[str, Any]) -> Group:
    """Return a validated copy of `settings` with some `changes` made.

    A name may leave out its groups where that is unambiguous, such as `sources` for
    `descriptor.sources`. A callable value replaces a whole part of a method.
    """
    known, parts, values = list(flatten(settings)), [name for name, _ in _walk(settings)], {}
    for name, value in leaves(changes):
        value = _normalise(value)
        if (full := full_name(name, parts if callable(value) else known)) in values:
            raise UsageError(f"setting {full} is given twice: keep one")
        values[full] = value
    return _apply_changes(settings, nest(values))


def matching_names(name: str, known: list[str]) -> list[str]:
    """Return the `known` dotted names that equal `name`, or do so once groups are left out."""

    def fits(full: list[str], short: list[str]) -> bool:
        groups = iter(full[:-1])
        return full[-1] == short[-1] and all(group in groups for group in short[:-1])

    return [name] if name in known else [k for k in known if fits(k.split("."), name.split("."))]


def full_name(name: str, known: list[str]) -> str:
    """Return the one `known` name that `name` stands for, or raise an error with a suggestion."""
    if len(matches := matching_names(name, known)) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"setting {name!r} is ambiguous: write {' or '.join(matches)}")
    short = [full.rpartition(".")[2] for full in known]
    close = difflib.get_close_matches(name, known + short, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}"
    raise UsageError(f"unknown setting {name!r}: {hint}")


def unused_notes(settings: Settings, given: SettingValues, use: Use) -> tuple[str, ...]:
    """Return a note on each setting that the user chose, but that has no effect in this `use`.

    A setting counts as chosen if it was `given`, or if it differs from its default.
    """
    values, defaults = flatten(settings), flatten(type(settings)())
    named = {full for name, _ in leaves(given or {}) for full in matching_names(name, list(values))}
    reasons = dict(_unused_settings(settings, use))
    return tuple(
        f"the setting {name} has no effect {reason}"
        for name, value in values.items()
        if name in named or value != defaults.get(name, value)
        if (reason := reasons.get(name) or reasons.get(name.rpartition(".")[0]))
    )


def parse_assignment(text: str) -> tuple[str, Any]:
    """Parse `key=value`, where the value is TOML, a bare word, or a list without its brackets.

    >>> [parse_assignment(text) for text in ("moments=30", "distance=heat", "layers=50,20")]
    [('moments', 30), ('distance', 'heat'), ('layers', [50, 20])]
    """
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UsageError(f"a setting is written key=value, not {text!r}")
    try:
        items = tomllib.loads(f"items = [{value}]")["items"]
    except tomllib.TOMLDecodeError:
        return name, value
    return name, items[0] if len(items) == 1 else items


def is_plain(value: Any) -> bool:
    """Return whether a `value` can be a setting: None, a finite number, text or a tuple of such."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int | str | None)


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted name, after a `prefix`, and the value of each leaf of nested mappings."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `values` under dotted names into nested mappings. This is the inverse of `leaves`."""
    tree: dict[str, Any] = {}
    for name, value in values.items():
        *groups, leaf = name.split(".")
        node = tree
        for group in groups:
            node = node.setdefault(group, {})
        node[leaf] = value
    return tree


# Building a validator and resolving annotations are slow, so both are cached.
_type_adapter: Any = cache(TypeAdapter)
_type_hints: Any = cache(get_type_hints)


def _normalise(value: Any) -> Any:
    """Convert lists to tuples and NumPy scalars to Python numbers, as settings hold them.

    Lists come from JSON and TOML, and NumPy scalars from parameter grids.
    """
    if isinstance(value, list):
        return tuple(map(_normalise, value))
    return value.item() if isinstance(value, np.generic) else value


def _children(group: Any) -> Mapping[str, Any]:
    """Return the named fields or items of a `group`, or nothing if it is a plain value or code."""
    if isinstance(group, Mapping):
        return group if all(isinstance(key, str) for key in group) else {}
    is_module = hasattr(type(group), "init_with_output")  # Flax's modules are dataclasses too
    if isinstance(group, type) or is_module or not dataclasses.is_dataclass(group):
        return {}
    fields = (f for f in dataclasses.fields(group) if f.init and f.metadata.get("setting", True))
    return {field.name: getattr(group, field.name) for field in fields}


def _walk(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of everything under a `group`, subgroups included."""
    for name, value in _children(group).items():
        yield f"{prefix}{name}", value
        yield from _walk(value, f"{prefix}{name}.")


def _field_types(settings: Settings) -> dict[str, Any]:
    """Return the annotation of each field of some `settings`."""
    hints = _type_hints(type(settings), include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(settings)}


def _validate(name: str, value: Any, hint: Any) -> Any:
    """Return a `value` converted to the type `hint`, or raise an error that names the setting."""
    try:
        return _type_adapter(hint).validate_python(value)
    except ValidationError as error:
        wanted = dict.fromkeys(found["msg"].partition(" should ")[2] for found in error.errors())
        problem = f"{value!r} is not valid: it must {', or '.join(wanted)}"
        raise _InvalidSettingError(name, problem) from None


def _apply_changes(group: Any, changes: Mapping[str, Any]) -> Any:
    """Return a copy of a `group` with nested `changes` made, rebuilding each changed subgroup."""
    values = dict(changes)
    for name, value in changes.items():
        if isinstance(value, Mapping):
            try:
                values[name] = _apply_changes(_children(group)[name], value)
            except _InvalidSettingError as error:
                raise _InvalidSettingError(f"{name}.{error.args[0]}", error.args[1]) from None
    if isinstance(group, Mapping):
        return {**group, **values}
    return dataclasses.replace(group, **values) if values else group


def _unused_settings(group: Any, use: Use) -> Iterator[tuple[str, str]]:
    """Yield the dotted name of each setting or group with no effect in a `use`, and the reason."""
    hints = _field_types(group) if isinstance(group, Settings) else {}
    causes = group.overridden() if isinstance(group, Settings) else {}
    yield from ((name, f"with {cause}") for name, cause in causes.items())
    for name, value in _children(group).items():
        marks = getattr(hints.get(name), "__metadata__", ())
        if any(isinstance(mark, Only) and use not in mark.uses for mark in marks):
            yield name, use
        else:
            yield from (
                (f"{name}.{inner}", reason) for inner, reason in _unused_settings(value, use)
            )
