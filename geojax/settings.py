"""Settings are frozen dataclasses, nested where a method has parts. This reads and checks them."""

import dataclasses
import difflib
import tomllib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from geojax.errors import UsageError

Settings = TypeVar("Settings")
Changes = Mapping[str, Any] | None

Count = Annotated[int, Field(ge=1, lt=2**31)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
Layers = Annotated[
    tuple[Count, ...],
    Field(min_length=1),
    BeforeValidator(lambda sizes: [sizes] if isinstance(sizes, int) else sizes),
]


def flatten(settings: Any) -> dict[str, Any]:
    """Every setting under its dotted name, such as `descriptor.sources`."""
    return dict(leaves(dataclasses.asdict(settings)))


def configure(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A checked copy with `changes` made. A name may leave out its group where that is clear."""
    values = flatten(settings)
    for name, value in leaves(changes):
        values[_full_name(name, list(values))] = value
    try:
        return TypeAdapter(type(settings)).validate_python(nest(values))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"])) + "."
        name = next(name for name in values if where.startswith(f"{name}."))
        wanted = ", or ".join(
            problem["msg"].partition(" should ")[2]
            for problem in error.errors()
            if f"{'.'.join(map(str, problem['loc']))}.".startswith(f"{name}.")
        )
        raise UsageError(
            f"setting {name}={values[name]!r} is not valid: it must {wanted}"
        ) from None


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


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of nested mappings, under dotted names."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `leaves`."""
    tree: dict[str, Any] = {}
    for name, value in values.items():
        *groups, leaf = name.split(".")
        place = tree
        for group in groups:
            place = place.setdefault(group, {})
        place[leaf] = value
    return tree


def _full_name(name: str, known: list[str]) -> str:
    matches = [name] if name in known else [full for full in known if full.endswith(f".{name}")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"setting {name!r} is ambiguous: write {' or '.join(matches)}")
    short = [full.rpartition(".")[2] for full in known]
    close = difflib.get_close_matches(name, known + short, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}"
    raise UsageError(f"unknown setting {name!r}: {hint}")
