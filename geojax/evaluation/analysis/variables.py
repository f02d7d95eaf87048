"""Turn the columns of a table into variables to test: groups or numbers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from geojax._base.errors import DataError, UsageError
from geojax.data.collection import case_variant_notes
from geojax.data.tables.label_columns import MIN_SUBJECTS_IN_COLUMN, NAME_HEADINGS, plain_heading
from geojax.data.tables.numbers import is_gap, looks_numeric, parse_numbers
from geojax.data.tables.workbooks import check_calculated
from geojax.evaluation.analysis.permutation import DesignMatrix

CellsByHeading = Mapping[str, Sequence[str]]


class Variable(NamedTuple):
    """A column of a table, ready to be tested.

    Attributes:
        name: Its heading.
        values: For each shape a number, or an index into `groups`. A missing value is NaN.
        groups: The names of its groups, or none if it holds numbers.
    """

    name: str
    values: np.ndarray
    groups: tuple[str, ...] = ()

    @property
    def is_known(self) -> Bool[np.ndarray, " shapes"]:
        """Whether each shape has a value."""
        return ~np.isnan(self.values)

    @property
    def design(self) -> DesignMatrix:
        """Its design matrix: one column of numbers, or an indicator column for each group."""
        column = self.values[:, None]
        return 1.0 * (column == np.arange(len(self.groups))) if self.groups else column

    @property
    def cells(self) -> list[str | float | None]:
        """Each shape's group or number, or None."""
        values = [None if np.isnan(value) else value for value in self.values.tolist()]
        return [self.groups[int(v)] if self.groups and v is not None else v for v in values]


def heading_named(name: str, columns: Mapping[str, object]) -> str:
    """Return the heading that matches `name`, exactly or else ignoring case and punctuation."""
    if name in columns:
        return name
    for heading in columns:
        if plain_heading(heading) == plain_heading(name):
            return heading
    raise UsageError(f"there is no column {name!r}: the columns are {', '.join(columns) or 'none'}")


def variables_of(
    columns: CellsByHeading, chosen: Iterable[str], factors: Iterable[str]
) -> tuple[list[Variable], list[str]]:
    """Return the variables that can be tested, and notes on skipped or doubtful columns.

    Args:
        columns: The cells under each heading.
        chosen: The headings to test. It is an error if one cannot be tested. With none, every
            column that can be tested is.
        factors: The headings of the columns whose numbers are codes for groups.
    """
    wanted = list(dict.fromkeys(heading_named(name, columns) for name in chosen))
    coded = {heading_named(name, columns) for name in factors}
    variables, notes = [], []
    for heading in wanted or (h for h in columns if plain_heading(h) not in NAME_HEADINGS):
        try:
            variables.append(_parse_variable(heading, columns[heading], heading in coded))
        except DataError as error:
            if wanted:
                raise DataError(f"the column {heading!r} cannot be tested: {error}") from None
            notes.append(f"did not test the column {heading!r}: {error}")
    return variables, [*notes, *(note for variable in variables for note in _warnings(variable))]


def _parse_variable(name: str, cells: Sequence[str], is_coded: bool) -> Variable:
    """Parse a column as numbers or, if it `is_coded` or holds text, as groups.

    A `DataError` is raised if it is constant, or has fewer than two shapes a group on average.
    """
    check_calculated(cells, "it")
    if looks_numeric(cells) and not is_coded:
        variable = Variable(name, parse_numbers(cells))
    else:
        groups = sorted({cell for cell in cells if not _is_missing_group(cell)})
        number = {group: float(index) for index, group in enumerate(groups)}
        variable = Variable(name, np.array([number.get(c, np.nan) for c in cells]), tuple(groups))
    known = variable.values[variable.is_known]
    if len(set(known.tolist())) < 2:
        raise DataError("it has one value or none")
    if 2 * len(variable.groups) > len(known):
        raise DataError(f"it has {len(variable.groups):,} groups for {len(known):,} shapes")
    return variable


def _is_missing_group(cell: str) -> bool:
    """Return whether a `cell` in a column of groups marks a missing value.

    `none` and `-` do not, since one may be a treatment and the other a negative result.
    """
    return is_gap(cell) and cell.casefold() not in ("none", "-")


def _warnings(variable: Variable) -> Iterator[str]:
    """Yield a note for each sign that a column was misread.

    The signs are groups that differ only in case, many small groups that may be subjects, and a few
    consecutive integers that may be codes for groups.
    """
    yield from case_variant_notes(variable.groups, f"groups of {variable.name!r}")
    name, known = variable.name, variable.values[variable.is_known]
    distinct = np.unique(known)
    if variable.groups and len(distinct) >= max(MIN_SUBJECTS_IN_COLUMN, len(known) / 4):
        yield f"{name!r} has many small groups: if they are subjects, pass --subject"
    is_count = distinct[0] in (0, 1) and np.all(np.diff(distinct) == 1)
    if not variable.groups and is_count and 2 < len(distinct) <= len(known) / 5:
        yield f"took {name!r} for a quantity: if its numbers are codes for groups, pass --factor"
