"""Every point signature by name, at each vertex of a mesh."""

from typing import Literal, get_args

from geojax._base.errors import UsageError
from geojax.descriptors import signatures
from geojax.descriptors.moments import GeodesicMoments, moment_signatures
from geojax.descriptors.spectra import SampledSpectrum
from geojax.geometry.spectral.laplacian import Spectrum, laplace_spectrum
from geojax.mesh.records import Mesh

SignatureName = Literal["gm", "gps", "hks", "sihks", "wks", "sgws"]
SignatureSettings = GeodesicMoments | SampledSpectrum

_SPECTRAL = {
    "gps": signatures.global_point_signature,
    "hks": signatures.heat_kernel_signature,
    "sihks": signatures.scale_invariant_signature,
    "wks": signatures.wave_kernel_signature,
    "sgws": signatures.graph_wavelet_signature,
}


def check_signature_name(name: object) -> None:
    """Refuse a `name` that is not that of a point signature."""
    if not isinstance(name, str) or name not in get_args(SignatureName):
        known = ", ".join(get_args(SignatureName))
        raise UsageError(
            f"unknown signature {name!r}: those with a row for each vertex are {known}"
        )


def vertex_signatures(
    mesh: Mesh, name: str, settings: SignatureSettings, spectrum: Spectrum | None = None
) -> signatures.Signatures:
    """The signature of that `name` at each of `mesh.vertices`, from the `spectrum` if given."""
    if isinstance(settings, GeodesicMoments):
        return moment_signatures(mesh, settings)
    spectrum = spectrum or laplace_spectrum(mesh, settings.eigenpairs, settings.mass)
    if len(spectrum.functions) != len(mesh.vertices):
        raise UsageError("the spectrum is of another mesh: pass the mesh that it was taken of")
    return _SPECTRAL[name](spectrum)
