import numpy as np
import pytest

from geojax.pretrained.words import NameSearch

PATHS = [
    "extruder/fan_duct.stl",
    "extruder/FanShroud-r3.stl",
    "Fan ducts/v2.stl",
    "frame/y-belt-holder.stl",
    "frame/Düse.step",
    "fan duct plate.3mf",
    "fan duct plate.3mf",
]
NAMES = NameSearch(PATHS, [*[None] * 6, "batteries"])


@pytest.mark.parametrize(
    ("text", "indices"),
    [
        ("fan duct", [0, 5]),
        ("Fan Ducts", [0, 5]),
        ("fanduct", [0, 5]),
        ("fan shroud", [1]),
        ("a holder for the belt", [3]),
        ("duse", [4]),
        ("battery", [6]),
        ("stl", []),
        ("the", []),
    ],
)
def test_words_find_the_names_that_have_them_all(text, indices):
    assert np.flatnonzero(NAMES.shares(text) > 0.99).tolist() == indices


def test_a_folder_counts_less_than_a_file_and_a_rare_word_more_than_a_common_one():
    shares = NAMES.shares("fan duct")
    assert shares[0] > shares[2] > shares[1] > shares[3] == 0
    assert NAMES.shares("fan holder").argmax() == 3
