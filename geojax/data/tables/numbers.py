"""Parse numbers as people type them: with gaps, decimal commas, thousands marks and a unit."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError, abbreviate

# The texts, in lower case, that mark a missing value in any column.
_MISSING = {"", "-", "–", "—", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
# Further marks of a missing number. In a column of groups each of these could be a name.
_MISSING_NUMBER = {"n.a.", "nd", "n.d.", "n/d", "missing"}
# Digits with any decimal and thousands marks, followed by an optional unit.
_NUMBER = re.compile(r"(?P<digits>[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?)(?P<unit>[^\d.,+-]*\.?)")
# For each decimal mark, the numbers that are valid with it. The other mark may group thousands.
_DECIMAL_STYLES = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}
# A column is numeric if more than this share of its values are numbers. Set by judgement.
_MIN_NUMERIC_SHARE = 0.75


def is_gap(cell: str | None) -> bool:
    """Return whether a `cell` is empty or marks a missing value, as `NA` and `?` do."""
    return cell is None or cell.strip().casefold() in _MISSING


def looks_numeric(cells: Sequence[str]) -> bool:
    """Return whether most of the `cells` that have a value are numbers.

    Cells with different letters directly after their digits, such as `1a` and `1b`, are codes.
    """
    known = [cell for cell in cells if not _is_missing_number(cell)]
    matches = [(cell, match) for cell in known if (match := _NUMBER.fullmatch(_normalise(cell)))]
    suffixes = {m["unit"] for cell, m in matches if not re.search(r"\d\s", cell.strip())} - {""}
    return len(suffixes) < 2 and len(matches) > _MIN_NUMERIC_SHARE * len(known)


def parse_numbers(cells: Sequence[str | None]) -> Float[np.ndarray, " cells"]:
    """Parse the number in each of the `cells`. A missing value gives NaN.

    Raises:
        DataError: It names a cell that is no number, or that can be read in two ways.

    >>> parse_numbers(["1,5 kg", "n/a", "1.200,25 kg"]).tolist()
    [1.5, nan, 1200.25]
    """
    digits, units = dict[str, str](), dict[str, str]()
    known = dict.fromkeys(str(cell) for cell in cells if not _is_missing_number(cell))
    for cell in known:
        match = _NUMBER.fullmatch(_normalise(cell))
        if match and any(style.fullmatch(match["digits"]) for style in _DECIMAL_STYLES.values()):
            digits[cell] = match["digits"]
            units.setdefault(match["unit"], cell)
    if others := [repr(cell) for cell in known if cell not in digits]:
        verb = "are not numbers" if others[1:] else "is not a number"
        raise DataError(f"{abbreviate(others)} {verb}")
    if len(units) > 1:
        raise DataError(f"{' and '.join(map(repr, list(units.values())[:2]))} differ in their unit")
    decimal = _decimal_mark(digits)
    table = str.maketrans({",": None} if decimal == "." else {".": None, ",": "."})
    numbers = np.array([float(digits.get(str(cell), "nan").translate(table)) for cell in cells])
    if np.isinf(numbers).any():
        raise DataError(f"{cells[int(np.isinf(numbers).argmax())]!r} is too large a number")
    _check_for_missing_value_codes(numbers[~np.isnan(numbers)])
    return numbers


def _is_missing_number(cell: str | None) -> bool:
    """Return whether a `cell` in a column of numbers marks a missing value."""
    return is_gap(cell) or str(cell).strip().casefold() in _MISSING_NUMBER


def _check_for_missing_value_codes(numbers: Float[np.ndarray, " known"]) -> None:
    """Raise a `DataError` if a number such as 99 or -999 looks like a code for a missing value.

    It does if it is negative while the ordinary numbers are not, or if it is further from all of
    them than three times their range.
    """
    is_nines = np.isin(abs(numbers), 10.0 ** np.arange(2, 9) - 1)
    if len(rest := np.unique(numbers[~is_nines])) < 3:
        return
    for code in numbers[is_nines]:
        if code < 0 <= rest[0] or abs(rest - code).min() > 3 * np.ptp(rest):
            raise DataError(
                f"{code:.0f} may be a code for a missing value: "
                f"leave such cells empty or, if it is meant, write {code:.0f}.001"
            )


def _normalise(cell: str) -> str:
    """Return `cell` in half-width characters, without the spaces or apostrophes in a number."""
    cell = re.sub(r"[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)
    return re.sub(r"(?<=\d)[\s'’](?=\d{3}(\D|$))|\s(?=\D)", "", cell.strip()).replace("−", "-")


def _decimal_mark(digits: dict[str, str]) -> str:
    """Return the decimal mark, `.` or `,`, that fits every number in a column.

    `digits` maps each cell to its number without the unit. A `DataError` is raised if the cells
    disagree, or if a mark could as well separate thousands.
    """
    misfits = {
        mark: [cell for cell, number in digits.items() if not style.fullmatch(number)]
        for mark, style in _DECIMAL_STYLES.items()
    }
    if all(misfits.values()):
        first, second = (cells[0] for cells in misfits.values())
        raise DataError(f"{first!r} and {second!r} differ in their decimal mark")
    ambiguous = "may mark decimals or thousands: write it without"
    with_comma = [cell for cell, number in digits.items() if "," in number]
    if with_comma and not any(misfits.values()):
        raise DataError(f"the comma in {with_comma[0]!r} {ambiguous}")
    dotted = [cell for cell, number in digits.items() if "." in number]
    whole = [abs(float(number)) for number in digits.values() if number.lstrip("+-").isdecimal()]
    # In "950" beside "1.200" the dot probably marks thousands: read as a decimal mark, it would
    # make the numbers that have one over ten times smaller than the others.
    fits_both = dotted and whole and not any(misfits.values())
    if fits_both and np.median(whole) > 10 * np.median([abs(float(digits[c])) for c in dotted]):
        raise DataError(f"the dot in {dotted[0]!r} {ambiguous}")
    return "," if misfits["."] else "."
