"""Computing any point signature by its name, at each vertex of a mesh."""

from collections.abc import Callable
from typing import Literal, get_args

from geojax._base.errors import UsageError
from geojax.descriptors import signatures
from geojax.descriptors.moments import GeodesicMoments, moment_signatures
from geojax.descriptors.spectra import SampledSpectrum
from geojax.geometry.spectral.laplacian import Spectrum, laplace_spectrum
from geojax.mesh.records import Mesh

SignatureName = Literal["gm", "gps", "hks", "sihks", "wks", "sgws"]
SignatureSettings = GeodesicMoments | SampledSpectrum

# The function that computes each spectral signature from a spectrum.
_SPECTRAL: dict[str, Callable[[Spectrum], signatures.Signatures]] = {
    "gps": signatures.global_point_signature,
    "hks": signatures.HeatKernelSignature(),
    "sihks": signatures.ScaleInvariantSignature(),
    "wks": signatures.WaveKernelSignature(),
    "sgws": signatures.GraphWaveletSignature(),
}


def check_signature_name(name: object) -> None:
    """Raise a `UsageError` unless `name` names a point signature."""
    if not isinstance(name, str) or name not in get_args(SignatureName):
        hint = f"those with a row for each vertex are {', '.join(get_args(SignatureName))}"
        raise UsageError(f"unknown signature {name!r}: {hint}")


def vertex_signatures(
    mesh: Mesh, name: str, settings: SignatureSettings, spectrum: Spectrum | None = None
) -> signatures.Signatures:
    """Return the named signature at each vertex, reusing the mesh's `spectrum` if it is given."""
    if isinstance(settings, GeodesicMoments):
        return moment_signatures(mesh, settings)
    spectrum = spectrum or laplace_spectrum(mesh, settings.eigenpairs, settings.mass)
    if len(spectrum.functions) != len(mesh.vertices):
        raise UsageError("the spectrum is of another mesh: pass the mesh that it was taken of")
    return _SPECTRAL[name](spectrum)
