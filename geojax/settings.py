"""Settings are frozen dataclasses, nested where a method has parts. This reads and checks them."""

import dataclasses
import difflib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_type_hints

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from geojax.errors import UsageError

Changes = Mapping[str, Any] | None
Use = Literal["without a model", "with labels", "without labels"]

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


Kind = TypeVar("Kind", bound=Settings)


class _InvalidValue(UsageError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)

    def __str__(self) -> str:
        return "setting {}={}".format(*self.args)


def flatten(settings: Any) -> dict[str, Any]:
    """Every setting under its dotted name, such as `descriptor.sources`."""
    return dict(leaves(dataclasses.asdict(settings)))


def configure(settings: Kind, changes: Mapping[str, Any]) -> Kind:
    """A checked copy with `changes` made. A name may leave out its group where that is clear."""
    known, values = list(flatten(settings)), {}
    for name, value in leaves(changes):
        if (full := _full_name(name, known)) in values:
            raise UsageError(f"setting {full} is given twice: keep one")
        values[full] = value
    return _replaced(settings, nest(values))


def unused_notes(settings: Settings, given: Changes, use: Use) -> tuple[str, ...]:
    """A note on each setting that was `given` or is not its default, and has no effect in a use."""
    values, defaults = flatten(settings), flatten(type(settings)())
    named = {_full_name(name, list(values)) for name, _ in leaves(given or {})}
    reasons = dict(_unused(settings, use))
    return tuple(
        f"the setting {name} has no effect {reason}"
        for name, value in values.items()
        if name in named or value != defaults[name]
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


_adapter: Any = cache(TypeAdapter)
_annotations: Any = cache(get_type_hints)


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


def _replaced(settings: Kind, changes: Mapping[str, Any]) -> Kind:
    values = dict(changes)
    for name, value in changes.items():
        if isinstance(group := getattr(settings, name), Settings):
            try:
                values[name] = _replaced(group, value)
            except _InvalidValue as error:
                raise _InvalidValue(f"{name}.{error.args[0]}", error.args[1]) from None
    return dataclasses.replace(settings, **values)


def _unused(settings: Settings, use: Use) -> Iterable[tuple[str, str]]:
    yield from ((name, f"with {cause}") for name, cause in settings.overridden().items())
    for name, hint in _hints(settings).items():
        marks = getattr(hint, "__metadata__", ())
        if any(isinstance(mark, Only) and use not in mark.uses for mark in marks):
            yield name, use
        elif isinstance(group := getattr(settings, name), Settings):
            yield from ((f"{name}.{inner}", reason) for inner, reason in _unused(group, use))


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
