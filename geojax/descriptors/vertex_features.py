"""The input features that a network gets at each vertex. No rotation or shift changes them."""

from typing import Literal, TypeAlias

import numpy as np

from geojax.descriptors.integral_invariants import Features, ball_invariants, whole_shape_invariants
from geojax.descriptors.moments import GeodesicMoments, unit_area_signatures
from geojax.descriptors.signatures import HeatKernelSignature
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.mesh.records import Mesh, Points
from geojax.mesh.repair.pipeline import resample

FeatureSet: TypeAlias = Literal["all", "intrinsic", "none"]

# The numbers below define the features, so `MeshOperators.version` must change with them. They were
# chosen on held-out training shapes of the human bodies and of COSEG.

# The heat kernel signature, from the scale of a hand to that of a whole body.
_HEAT = HeatKernelSignature(times=(0.005, 0.5), channels=16)
# The orders k of the geodesic moments. Each gives the power mean of the distances, of order k − 1.
_ORDERS = np.array([2, 3, 5, 8, 12])
# The settings of those moments. They need fewer sources than the descriptor of a whole shape does.
_MOMENTS = GeodesicMoments(moments=int(_ORDERS.max()), sources=64)
# The radii of the integral invariants, on a surface of unit area.
_RADII = (0.035, 0.07, 0.14, 0.28, 0.56)
# A mesh with more faces is simplified to this many for the integrals, which bounds their cost.
_MAX_INTEGRATED_FACES = 5000

# The number of intrinsic features, which come first.
INTRINSIC_COUNT = _HEAT.channels + len(_ORDERS)


def vertex_features(mesh: Mesh, normals: Points, spectrum: Spectrum, kind: FeatureSet) -> Features:
    """Return the features of one `kind` at each vertex.

    The `intrinsic` ones are logarithms of the heat kernel signature, and power means of the
    geodesic distances to the rest of the surface. `all` adds the integral invariants.

    Args:
        mesh: A surface of unit area around the origin, whose normals point outwards.
        normals: The unit normal at each vertex.
        spectrum: Its eigenpairs.
        kind: Which features to compute.
    """
    if kind == "none":
        return np.zeros((len(normals), 0))
    moments = unit_area_signatures(mesh, geodesic_graph(mesh), _MOMENTS)[:, _ORDERS - 1]
    columns = [np.log(_HEAT(spectrum)), (moments / _ORDERS) ** (1 / (_ORDERS - 1))]
    if kind == "all":
        is_large = len(mesh.faces) > _MAX_INTEGRATED_FACES
        coarse = resample(mesh, _MAX_INTEGRATED_FACES) if is_large else mesh
        a, b, c = coarse.vertices[coarse.faces.T]
        surface = (a + b + c) / 3, np.cross(b - a, c - a) / 2
        columns.append(ball_invariants(mesh.vertices, normals, *surface, _RADII))
        columns.append(whole_shape_invariants(mesh.vertices, normals, *surface))
    return np.hstack(columns)
