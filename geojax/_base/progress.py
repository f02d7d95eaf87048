"""Progress bars, drawn on standard error when that is a terminal or a notebook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

# The console for everything that is printed on standard error.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
# If this holds a function, no bar is drawn. The function is called at each step instead, with the
# description, the number of steps done and their total.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar of `total` steps during the block, and yield a function that advances it."""
    if report := listener.get():

        def advance(steps: int) -> None:
            nonlocal done
            report(description, done := done + steps, total)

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
