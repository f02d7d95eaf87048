from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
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


@quick()
@given(seeds(), st.integers(0, 80))
def test_components_agree_with_scipy(seed, count):
    pairs = np.random.default_rng(seed).integers(60, size=(count, 2))
    expected = connected_components(coo_array((np.ones(count), tuple(pairs.T)), (60, 60)), False)[1]
    np.testing.assert_array_equal(components(60, pairs), expected)


@quick()
@given(seeds(), st.sampled_from([0, 2**22]))
def test_unique_faces_agree_with_numpy(seed, first):
    faces = first + np.random.default_rng(seed).integers(5, size=(40, 3))
    expected = np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1]
    np.testing.assert_array_equal(unique_faces(faces), expected)
