"""Settings are frozen dataclasses, nested where a method has parts. This reads and changes them.

A setting is a field that holds a plain value, such as a number or a word. Other fields, such as
a function or a Flax module, are code: they are not listed, and not stored.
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

SettingValues = Mapping[str, Any] | None
Use = Literal["without a model", "with labels", "without labels"]
Group = TypeVar("Group")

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
    """Marks a setting, in `Annotated`, as one that has an effect in these uses alone."""

    uses: tuple[Use, ...]


WITH_LABELS, WITHOUT_LABELS = Only(("with labels",)), Only(("without labels",))
WHEN_FITTING = Only(("with labels", "without labels"))


@dataclasses.dataclass(frozen=True)
class Settings:
    """The base of all settings. Building them checks each value against its annotation."""

    def __post_init__(self) -> None:
        for name, hint in _hints(self).items():
            object.__setattr__(self, name, _checked(name, getattr(self, name), hint))

    def overridden(self) -> Mapping[str, str]:
        """The settings that have no effect because of another, each with that other's value."""
        return {}


class _InvalidValue(UsageError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)

    def __str__(self) -> str:
        return "setting {}={}".format(*self.args)


def flatten(settings: Any) -> dict[str, Any]:
    """Every one of the `settings` under its dotted name, such as `descriptor.sources`."""
    return {name: value for name, value in _walk(settings) if is_plain(value)}


def configure(settings: Group, changes: Mapping[str, Any]) -> Group:
    """A checked copy of `settings` with `changes` made.

    A name may leave out groups where that is clear. A value that is code replaces a whole part.
    """
    known, parts, values = list(flatten(settings)), [name for name, _ in _walk(settings)], {}
    for name, value in leaves(changes):
        value = _as_stored(value)
        if (full := full_name(name, parts if callable(value) else known)) in values:
            raise UsageError(f"setting {full} is given twice: keep one")
        values[full] = value
    return _replaced(settings, nest(values))


def matching_names(name: str, known: list[str]) -> list[str]:
    """The `known` dotted names that `name` stands for: itself, or those with more groups."""

    def fits(full: list[str], short: list[str]) -> bool:
        groups = iter(full[:-1])
        return full[-1] == short[-1] and all(group in groups for group in short[:-1])

    return [name] if name in known else [k for k in known if fits(k.split("."), name.split("."))]


def full_name(name: str, known: list[str]) -> str:
    """The one `known` name that `name` stands for, or else an error that says what to write."""
    if len(matches := matching_names(name, known)) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"setting {name!r} is ambiguous: write {' or '.join(matches)}")
    short = [full.rpartition(".")[2] for full in known]
    close = difflib.get_close_matches(name, known + short, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}"
    raise UsageError(f"unknown setting {name!r}: {hint}")


def unused_notes(settings: Settings, given: SettingValues, use: Use) -> tuple[str, ...]:
    """A note on each setting that was `given` or is not its default, and has no effect in a use."""
    values, defaults = flatten(settings), flatten(type(settings)())
    named = {full for name, _ in leaves(given or {}) for full in matching_names(name, list(values))}
    reasons = dict(_unused(settings, use))
    return tuple(
        f"the setting {name} has no effect {reason}"
        for name, value in values.items()
        if name in named or value != defaults.get(name, value)
        if (reason := reasons.get(name) or reasons.get(name.rpartition(".")[0]))
    )


def parse_assignment(text: str) -> tuple[str, Any]:
    """`key=value`, where the value is TOML, a bare word, or a list without its brackets.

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
    """Whether a `value` can be a setting: None, a finite number, text, or a tuple of those."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return value is None or isinstance(value, int | str) or _is_finite_float(value)


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of a `tree` of mappings, under dotted names that start with `prefix`."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """The tree of mappings whose `leaves` are these `values`."""
    tree: dict[str, Any] = {}
    for name, value in values.items():
        *groups, leaf = name.split(".")
        place = tree
        for group in groups:
            place = place.setdefault(group, {})
        place[leaf] = value
    return tree


_adapter: Any = cache(TypeAdapter)
_annotations: Any = cache(get_type_hints)


def _is_finite_float(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _as_stored(value: Any) -> Any:
    """Lists come from JSON and TOML, and NumPy's numbers from parameter grids."""
    if isinstance(value, list):
        return tuple(map(_as_stored, value))
    return value.item() if isinstance(value, np.generic) else value


def _members(group: Any) -> Mapping[str, Any]:
    if isinstance(group, Mapping):
        return group if all(isinstance(key, str) for key in group) else {}
    is_module = hasattr(type(group), "init_with_output")  # Flax's modules are dataclasses too
    if isinstance(group, type) or is_module or not dataclasses.is_dataclass(group):
        return {}
    fields = (f for f in dataclasses.fields(group) if f.init and f.metadata.get("setting", True))
    return {field.name: getattr(group, field.name) for field in fields}


def _walk(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in _members(group).items():
        yield f"{prefix}{name}", value
        yield from _walk(value, f"{prefix}{name}.")


def _hints(settings: Settings) -> dict[str, Any]:
    hints = _annotations(type(settings), include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(settings)}


def _checked(name: str, value: Any, hint: Any) -> Any:
    try:
        return _adapter(hint).validate_python(value)
    except ValidationError as error:
        wanted = dict.fromkeys(found["msg"].partition(" should ")[2] for found in error.errors())
        problem = f"{value!r} is not valid: it must {', or '.join(wanted)}"
        raise _InvalidValue(name, problem) from None


def _replaced(group: Any, changes: Mapping[str, Any]) -> Any:
    values = dict(changes)
    for name, value in changes.items():
        if isinstance(value, Mapping):
            try:
                values[name] = _replaced(_members(group)[name], value)
            except _InvalidValue as error:
                raise _InvalidValue(f"{name}.{error.args[0]}", error.args[1]) from None
    if isinstance(group, Mapping):
        return {**group, **values}
    return dataclasses.replace(group, **values) if values else group


def _unused(group: Any, use: Use) -> Iterator[tuple[str, str]]:
    hints = _hints(group) if isinstance(group, Settings) else {}
    causes = group.overridden() if isinstance(group, Settings) else {}
    yield from ((name, f"with {cause}") for name, cause in causes.items())
    for name, value in _members(group).items():
        marks = getattr(hints.get(name), "__metadata__", ())
        if any(isinstance(mark, Only) and use not in mark.uses for mark in marks):
            yield name, use
        else:
            yield from ((f"{name}.{inner}", reason) for inner, reason in _unused(value, use))
