"""Finding debris: small pieces that lie far from a shape, as scans have them.

Such a piece would shrink every view, add an eigenvalue and stretch the high moments.
"""

import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree

from geojax.mesh.records import Faces, Points, face_areas, surface_samples
from geojax.mesh.topology import Labels, vertex_components

# These were set by judgement, not tuned.
_MIN_GAP = 0.1  # debris lies this far from the body, as a share of the square root of the area
# The limit on one piece's area over the largest piece's, and on all debris over the body's.
_MAX_AREA_SHARE = 0.05
_SAMPLES = 20_000  # points for measuring gaps; they lie about a fourteenth of `_MIN_GAP` apart
_STEP = 16  # one in so many points is tried first; it affects only the speed

Pieces = Bool[np.ndarray, " _pieces"]


def find_debris(vertices: Points, faces: Faces) -> tuple[Bool[np.ndarray, " faces"], int]:
    """Return whether each face is debris, and the number of pieces of debris.

    The body consists of the large pieces, and of all pieces that a chain of small gaps connects to
    them. The rest is debris only if its total area is small, so a model that is made of scattered
    parts keeps them.
    """
    piece = vertex_components(len(vertices), faces)
    areas = np.bincount(piece[faces[:, 0]], face_areas(vertices, faces))
    loose = areas < _MAX_AREA_SHARE * areas.max()
    if loose.any():
        samples, sampled = surface_samples(vertices, faces, _SAMPLES)
        points = np.concatenate([vertices, samples])
        owners, gap = np.append(piece, piece[faces[sampled, 0]]), _MIN_GAP * np.sqrt(areas.sum())
        # A few of the points nearly always reach every piece, and then the rest are not needed.
        few = np.append(np.unique(piece, return_index=True)[1], np.arange(0, len(points), _STEP))
        loose = _unreached(points, owners, _unreached(points[few], owners[few], loose, gap), gap)
        loose &= areas[loose].sum() <= _MAX_AREA_SHARE * areas[~loose].sum()
    return loose[piece[faces[:, 0]]], int(loose.sum())


def _unreached(points: Points, owners: Labels, loose: Pieces, gap: float) -> Pieces:
    """Return the `loose` pieces that no chain of steps under `gap` joins to one of the others.

    `owners` gives the piece of each of the `points`.
    """
    reached = ~loose
    while reached.any() and loose.any():
        queried, tree = loose[owners], KDTree(points[reached[owners]], balanced_tree=False)
        gaps = tree.query(points[queried], distance_upper_bound=gap)[0]
        reached = np.bincount(owners[queried], gaps < gap, len(loose)) > 0
        loose = loose & ~reached
    return loose
