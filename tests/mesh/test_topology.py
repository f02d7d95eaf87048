from collections import defaultdict

import numpy as np
import pytest

from geojax.mesh.topology import Edges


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
