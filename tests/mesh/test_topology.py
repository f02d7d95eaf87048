"""The half-edge table and the search for distinct faces, against simple reference versions."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import quick, seeds

from geojax.mesh.topology import Edges, components, unique_faces


@pytest.mark.parametrize("vertices", [3, 12, 200])
def test_edges_are_matched_as_a_dictionary_matches_them(vertices):
    faces = np.random.default_rng(vertices).integers(vertices, size=(80, 3))
    edges, meeting = Edges.of(faces), defaultdict(list)
    for side, ends in enumerate(edges.ends):
        meeting[frozenset(ends)].append(side)
    for sides in meeting.values():
        assert edges.sharing[sides].tolist() == [len(sides)] * len(sides)
        twins = sides[::-1] if len(sides) == 2 else [-1] * len(sides)
        assert edges.twins[sides].tolist() == twins


def test_components_are_numbered_by_their_lowest_nodes():
    assert components(6, np.array([[5, 1], [3, 0], [1, 4]])).tolist() == [0, 1, 2, 0, 1, 1]
    assert components(2, np.empty((0, 2), int)).tolist() == [0, 1]


@quick()
@given(seeds(), st.sampled_from([0, 2**22]))
def test_unique_faces_agree_with_numpy(seed, first):
    faces = first + np.random.default_rng(seed).integers(5, size=(40, 3))
    expected = np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1]
    np.testing.assert_array_equal(unique_faces(faces), expected)
