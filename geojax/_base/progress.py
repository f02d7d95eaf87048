"""Progress bars, drawn on standard error when that is a terminal or a notebook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
# If set, it is told each description with the steps done and their total, and no bar is drawn.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar."""
    if tell := listener.get():

        def advance(steps: int) -> None:
            nonlocal done
            tell(description, done := done + steps, total)

        advance(0)
        yield advance
        return
    with Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not (stderr.is_terminal or stderr.is_jupyter),
    ) as bar:
        task = bar.add_task(description, total=total, completed=done)
        yield lambda steps: bar.advance(task, steps)
