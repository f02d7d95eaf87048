"""Turning a Python function into a command."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

from typer.core import TyperCommand

from geojax._base.errors import UsageError


class Command(TyperCommand):
    """A command that refuses a single-valued option if it is given twice.

    The parser would otherwise keep the last value without saying so.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Raise a `UsageError` if an option is repeated, and otherwise parse as usual."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                raise UsageError(f"{option.opts[-1]} is given {count} times, and takes one value")
        return super().parse_args(ctx, args)


def with_option_groups(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap a `function` so that each of its dataclass parameters becomes a group of options.

    The wrapper has an option for each field of the dataclass, and passes the filled dataclass to
    the function. Commands that take the same dataclass therefore have the same options.
    """
    own = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    parameters = [p for p in own if p.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @wraps(function)
    def command(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        function(**values)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
