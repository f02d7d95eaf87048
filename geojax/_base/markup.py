"""Formatting tables as plain text, Markdown and LaTeX, with special characters escaped."""

import re
from collections.abc import Sequence

# A table: the header, and then the rows.
Cells = Sequence[Sequence[str]]

# How to write each character that is special in LaTeX.
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
    "±": r"\ensuremath{\pm}", "–": "--", "−": r"\ensuremath{-}",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
}  # fmt: skip


class Bold(str):
    """The text of a cell that Markdown and LaTeX show in bold."""


def printable(text: str, encoding: str | None = None) -> str:
    """Escape the control characters in a `text`, and those that the `encoding` lacks.

    The result is one line, which cannot send commands to a terminal.
    """
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return escaped.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def plain_table(cells: Cells) -> str:
    """Return the `cells` as text in aligned columns."""
    table = [list(map(printable, row)) for row in cells]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def markdown_table(cells: Cells, caption: str) -> str:
    """Return the `cells` as a Markdown table, with the `caption` under it.

    >>> print(markdown_table([["Method", "p"], ["a|b_c", "< 0.001"]], "Two splits."), end="")
    | Method | p |
    | :-- | --: |
    | a\\|b\\_c | \\< 0.001 |
    <BLANKLINE>
    Two splits.
    """

    def text(cell: str) -> str:
        escaped = re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(cell))
        return f"**{escaped}**" if isinstance(cell, Bold) else escaped

    header, *rows = (list(map(text, row)) for row in cells)
    lines = [header, [":--"] + ["--:"] * (len(header) - 1), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{text(caption)}\n"


def latex_table(cells: Cells, caption: str) -> str:
    """Return the `cells` as a LaTeX table with a `caption`. It needs the package `booktabs`."""

    def text(cell: str) -> str:
        escaped = printable(cell).translate(str.maketrans(_LATEX_ESCAPES))
        return rf"\textbf{{\boldmath {escaped}}}" if isinstance(cell, Bold) else escaped

    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in cells)
    start = [r"\begin{table}", r"\centering\small", rf"\caption{{{text(caption)}}}"]
    start += [r"\smallskip", r"\setlength{\tabcolsep}{4pt}"]
    tabular = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*start, tabular, *body, r"\end{tabular}", r"\end{table}", ""])
