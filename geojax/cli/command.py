"""The class of every command."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from geojax.errors import UsageError


class Command(TyperCommand):
    """Refuses an option that is given twice, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                raise UsageError(f"{option.opts[-1]} is given {count} times, and takes one value")
        return super().parse_args(ctx, args)
