import numpy as np
import pytest

from geojax._base.errors import DataError
from geojax.data.tables.numbers import looks_numeric, parse_numbers


@pytest.mark.parametrize(
    "cells",
    [
        ["1200.5", "-3", ""],
        ["１２００.５", "-３", "nan"],
        ["1200,5", "−3", "NA"],
        ["1,200.5", "-3.0", "?"],
        ["1.200,5 g", "-3g", "n/a"],
        ["1 200,5", "-3,", None],
        ["1'200.5 %", "-0.3e1 %", "-"],
    ],
)
def test_one_column_in_many_spellings(cells):
    np.testing.assert_array_equal(parse_numbers(cells), [1200.5, -3, np.nan])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,250", "980"], "decimals or thousands"),
        (["950 g", "1.200 g", "1.350 g"], "decimals or thousands"),
        (["1,5", "2.5"], "differ in their decimal mark"),
        (["1 kg", "900 g"], "differ in their unit"),
        (["2020-01-03"], "not a number"),
        (["<5"], "not a number"),
        (["inf"], "not a number"),
        (["1", ">15", "ca. 4"], "'>15', 'ca. 4' are not numbers"),
        (["1", "500", "2000", "-999"], "-999 may be a code"),
        (["1", "5", "20", "99.0"], "99 may be a code"),
        (["1e999"], "too large"),
    ],
)
def test_ambiguous_or_invalid_numbers_are_refused(cells, cause):
    with pytest.raises(DataError, match=cause):
        parse_numbers(cells)


def test_99_near_the_other_values_is_a_number_and_nd_is_missing():
    numbers = parse_numbers(["60", "71", "85", "99", "n.d."])
    assert numbers[:4].tolist() == [60, 71, 85, 99] and np.isnan(numbers[4])


def test_three_digits_after_a_dot_are_read_as_decimals():
    assert parse_numbers(["1.125", "2", "3.375"]).tolist() == [1.125, 2, 3.375]


def test_a_unit_on_some_cells_leaves_them_numbers():
    assert looks_numeric(["5", "6 kg", "7", "900 g"]) and looks_numeric(["5", "6kg"])


def test_codes_such_as_1a_are_not_numeric():
    assert not looks_numeric(["1a", "1b", "2a", "2b"]) and looks_numeric([*"1234", "x", "", ""])
