"""Every point signature by name, at each vertex of a mesh."""

from typing import Literal

from geojax.descriptors import signatures
from geojax.descriptors.moments import moment_signatures
from geojax.errors import UsageError
from geojax.geometry.spectral.laplacian import Spectrum, laplace_spectrum
from geojax.mesh.records import Mesh

_SPECTRAL = {
    "gps": signatures.global_point_signature,
    "hks": signatures.heat_kernel_signature,
    "sihks": signatures.scale_invariant_signature,
    "wks": signatures.wave_kernel_signature,
    "sgws": signatures.graph_wavelet_signature,
}


def point_signatures(
    mesh: Mesh,
    name: Literal["gm", "gps", "hks", "sihks", "wks", "sgws"],
    spectrum: Spectrum | None = None,
) -> signatures.Signatures:
    """A row for each of `mesh.vertices`, at unit area. Pass `laplace_spectrum(mesh)` to reuse it.

    >>> import geojax, trimesh
    >>> point_signatures(geojax.load(trimesh.creation.icosphere(4)), "hks").shape
    (2562, 16)
    """
    if name == "gm":
        return moment_signatures(mesh)
    if name not in _SPECTRAL:
        raise UsageError(f"unknown signature {name!r}: they are gm, {', '.join(_SPECTRAL)}")
    return _SPECTRAL[name](spectrum or laplace_spectrum(mesh))
