"""A column of numbers as people type them: with gaps, decimal commas, thousands and a unit."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError, some_of

_GAPS = {"", "-", "–", "—", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_MORE_GAPS = {"n.a.", "nd", "n.d.", "n/d", "missing"}  # among groups, each may be a name
_NUMBER = re.compile(r"(?P<digits>[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?)(?P<unit>[^\d.,+-]*\.?)")
_STYLES = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}


def is_gap(cell: str | None) -> bool:
    """Whether a `cell` says that its number is not known."""
    return cell is None or cell.strip().casefold() in _GAPS


def looks_numeric(cells: Sequence[str]) -> bool:
    """Whether most of the `cells` that are no gaps are numbers. `1a` and `1b` are codes."""
    known = [cell for cell in cells if not _is_no_number(cell)]
    matches = [(cell, match) for cell in known if (match := _NUMBER.fullmatch(_plain(cell)))]
    attached = {m["unit"] for cell, m in matches if not re.search(r"\d\s", cell.strip())} - {""}
    return len(attached) < 2 and 4 * len(matches) > 3 * len(known)


def parse_numbers(cells: Sequence[str | None]) -> Float[np.ndarray, " cells"]:
    """The number in each of the `cells`, and NaN for a gap.

    Raises:
        DataError: It names a cell that is no number, or that can be read in two ways.

    >>> parse_numbers(["1,5 kg", "n/a", "1.200,25 kg"]).tolist()
    [1.5, nan, 1200.25]
    """
    digits, units = dict[str, str](), dict[str, str]()
    known = dict.fromkeys(str(cell) for cell in cells if not _is_no_number(cell))
    for cell in known:
        match = _NUMBER.fullmatch(_plain(cell))
        if match and any(style.fullmatch(match["digits"]) for style in _STYLES.values()):
            digits[cell] = match["digits"]
            units.setdefault(match["unit"], cell)
    if others := [repr(cell) for cell in known if cell not in digits]:
        verb = "are not numbers" if others[1:] else "is not a number"
        raise DataError(f"{some_of(others)} {verb}")
    if len(units) > 1:
        raise DataError(f"{' and '.join(map(repr, list(units.values())[:2]))} differ in their unit")
    decimal = _decimal_mark(digits)
    table = str.maketrans({",": None} if decimal == "." else {".": None, ",": "."})
    numbers = np.array([float(digits.get(str(cell), "nan").translate(table)) for cell in cells])
    if np.isinf(numbers).any():
        raise DataError(f"{cells[int(np.isinf(numbers).argmax())]!r} is too large a number")
    _refuse_codes(numbers[~np.isnan(numbers)])
    return numbers


def _is_no_number(cell: str | None) -> bool:
    return is_gap(cell) or str(cell).strip().casefold() in _MORE_GAPS


def _refuse_codes(numbers: Float[np.ndarray, " known"]) -> None:
    """Nines such as -999 often stand for a gap. They give themselves away by lying far out."""
    is_nines = np.isin(abs(numbers), 10.0 ** np.arange(2, 9) - 1)
    if len(rest := np.unique(numbers[~is_nines])) < 3:
        return
    for code in numbers[is_nines]:
        if code < 0 <= rest[0] or abs(rest - code).min() > 3 * np.ptp(rest):
            raise DataError(
                f"{code:.0f} may be a code for a missing value: "
                f"leave such cells empty or, if it is meant, write {code:.0f}.001"
            )


def _plain(cell: str) -> str:
    cell = re.sub(r"[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)
    return re.sub(r"(?<=\d)[\s'’](?=\d{3}(\D|$))|\s(?=\D)", "", cell.strip()).replace("−", "-")


def _decimal_mark(digits: dict[str, str]) -> str:
    misfits = {
        mark: [cell for cell, number in digits.items() if not style.fullmatch(number)]
        for mark, style in _STYLES.items()
    }
    if all(misfits.values()):
        first, second = (cells[0] for cells in misfits.values())
        raise DataError(f"{first!r} and {second!r} differ in their decimal mark")
    with_comma = [cell for cell, number in digits.items() if "," in number]
    if with_comma and not any(misfits.values()):
        raise DataError(
            f"the comma in {with_comma[0]!r} may mark decimals or thousands: write it without"
        )
    dotted = [cell for cell, number in digits.items() if "." in number]
    whole = [abs(float(number)) for number in digits.values() if number.lstrip("+-").isdecimal()]
    # Three decimals are common, but not on the smallest numbers alone.
    is_open = dotted and whole and not any(misfits.values())
    if is_open and np.median(whole) > 10 * np.median([abs(float(digits[c])) for c in dotted]):
        raise DataError(
            f"the dot in {dotted[0]!r} may mark decimals or thousands: write it without"
        )
    return "," if misfits["."] else "."
