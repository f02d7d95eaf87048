"""The function that finds a dense map between two shapes: `match`."""

from geojax._base.blas import one_blas_thread
from geojax.correspondence.pairs.file_points import MatchedShape
from geojax.correspondence.pairs.matching import match_shapes
from geojax.correspondence.pairs.pair_files import KnownPairs
from geojax.correspondence.pairs.results import Correspondence
from geojax.mesh.loading import Shape


def match(
    first: Shape,
    second: Shape,
    *,
    landmarks: KnownPairs | None = None,
    truth: KnownPairs | None = None,
    mirror: bool = False,
) -> Correspondence:
    """Find the point of the second shape that corresponds to each point of the first.

    The shapes may be bent, and in any pose, size and meshing. Nothing is trained. The map keeps
    left and right, and the result says when the shapes do not correspond.

    Args:
        first: A path, a trimesh object, `(vertices, faces)` or an array of points.
        second: The same.
        landmarks: Up to 100 points that are known to correspond. They are rows of two vertex
            numbers, counted from 0 in the files' own order, or a text file of such rows, or a pair
            of landmark files with one for each shape.
        truth: The true map, against which the result's `error` is measured. It has one of the forms
            of `landmarks`, or is a vertex of `second` for each vertex of `first`, or is a pair of
            `.vts` files. It has no influence on the map.
        mirror: Match the first shape with the mirror image of the second, as for a left and a right
            hand. By default that is done only if they do not correspond otherwise.

    Returns:
        The point maps in both directions, the functional map, a confidence for each vertex, and a
        verdict. Its `transfer` carries values or labels across.

    Example:
        >>> import geojax
        >>> scans = geojax.write_bones("study", count=2) / "scans"
        >>> result = geojax.match(scans / "bone-01.ply", scans / "bone-02.ply")
        >>> result.verdict, result.functional_map.shape
        ('corresponding', (64, 64))
    """
    # The matrices are small, and several threads spend longer in waiting than they save.
    with one_blas_thread():
        a, b = MatchedShape.of(first, "shape 0"), MatchedShape.of(second, "shape 1")
        return match_shapes(a, b, landmarks, truth, mirror)
