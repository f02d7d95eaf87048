import lapy
import numpy as np
import pytest
import trimesh
from scipy.linalg import eigvalsh
from scipy.sparse import coo_array, eye_array
from scipy.sparse.csgraph import laplacian
from shapes import blob, box, grid, subdivided, together, unwelded

import geojax
from geojax._base.errors import ShapeError
from geojax.geometry.spectral.lanczos import lowest_pairs
from geojax.geometry.spectral.laplacian import operators

SPHERE = 4 * np.pi * np.repeat([2, 6, 12, 20], [3, 5, 7, 9])


def values(shape, count=24):
    return geojax.laplace_spectrum(geojax.load(shape, soups="never"), count).values


def sheet(left, right, columns, rows):
    x, y = np.meshgrid(np.linspace(left, right, columns), np.linspace(0, 1, rows))
    return grid(np.stack([x, y, 0 * x], axis=-1))


@pytest.mark.parametrize("mass", ["mean", "consistent", "lumped"])
def test_the_error_on_a_sphere_falls_with_the_square_of_the_edge(mass):
    spheres = [trimesh.creation.icosphere(level) for level in (2, 3, 4)]
    spectra = [geojax.laplace_spectrum(geojax.Mesh(s.vertices, s.faces), 24, mass) for s in spheres]
    errors = np.array([np.abs(spectrum.values / SPHERE - 1).max() for spectrum in spectra])
    # The mean of the two masses cancels part of the error, and starts off faster.
    rates = np.log2(errors[:-1] / errors[1:])
    assert rates.min() > 1.85 and (mass == "mean" or rates.max() < 2.15)


@pytest.mark.parametrize(("mass", "rtol"), [("consistent", 1e-5), ("lumped", 1e-5), ("mean", 0.01)])
def test_eigenvalues_agree_with_lapy(mass, rtol):
    vertices, faces = blob(5 if mass == "mean" else 3)
    mesh = geojax.Mesh(vertices, faces)
    expected = lapy.Solver(lapy.TriaMesh(vertices, faces), lump=mass == "lumped").eigs(51)[0]
    found = geojax.laplace_spectrum(mesh, 50, mass).values
    np.testing.assert_allclose(found, expected[1:] * mesh.area, rtol=rtol)


@pytest.mark.parametrize(
    "shape",
    [
        sheet(0, 2, 2, 2),
        unwelded(*sheet(0, 2, 9, 5)),
        together(sheet(0, 1, 4, 4), sheet(1, 2, 8, 11)),  # T-junctions along the seam
        sheet(0, 2, 400, 2),  # slivers
    ],
)
def test_a_rectangle_has_its_closed_form_however_it_is_cut(shape):
    exact = np.sort([np.pi**2 * (m**2 / 4 + n**2) * 2 for m in range(12) for n in range(6)])
    np.testing.assert_allclose(values(shape), exact[1:25], rtol=0.01)


def test_a_needle_vibrates_like_a_string():
    area = 4 * 2000 + 2
    np.testing.assert_allclose(
        values(box((1, 1, 2000)), 5), (np.pi * np.arange(1, 6) / 2000.5) ** 2 * area, rtol=0.01
    )


@pytest.mark.parametrize("count", [5, 14, 24, 37, 64])
@pytest.mark.parametrize(
    "shape", [trimesh.creation.icosphere(3), trimesh.Trimesh(*subdivided(box(), 3))]
)
def test_repeated_eigenvalues_are_all_found(shape, count):
    mesh = geojax.Mesh(shape.vertices, shape.faces)
    dense = eigvalsh(*(matrix.toarray() for matrix in operators(mesh, "mean")))
    np.testing.assert_allclose(
        geojax.laplace_spectrum(mesh, count).values, dense[1 : count + 1], rtol=1e-5
    )


def test_an_eigenvalue_with_more_copies_than_a_block_has_vectors():
    """Twenty equal strings that meet at one point have their lowest mode nineteen times."""
    size = 20 * 60 + 1
    ends = np.arange(1, size)
    arms = coo_array((np.ones(size - 1), (ends, np.where(ends % 60 == 1, 0, ends - 1))), [size] * 2)
    stiffness = laplacian(arms + arms.T).tocsc()
    found, vectors = lowest_pairs(stiffness, eye_array(size, format="csc"), 30, 1e-3)
    np.testing.assert_allclose(found, eigvalsh(stiffness.toarray())[:30], atol=1e-10)
    np.testing.assert_allclose(stiffness @ vectors, vectors * found, atol=1e-3)


def test_pieces_that_lie_apart_have_no_second_zero():
    coarse, fine = (
        values(together(part, box(at=(3, 0, 0)))) for part in (box(), subdivided(box(), 5))
    )
    assert coarse[0] > 0.1
    np.testing.assert_allclose(coarse[1:], fine[1:], rtol=0.1)


def test_an_unrepaired_mesh_that_has_no_such_spectrum_says_why():
    with pytest.raises(ShapeError, match="8 vertices"):
        geojax.laplace_spectrum(geojax.Mesh(*box()))
    with pytest.raises(ShapeError, match="several pieces"):
        geojax.laplace_spectrum(geojax.Mesh(*together(blob(), blob())))
