import numpy as np

from geojax.geometry.registration.templates import displacement


def test_a_step_solves_the_normal_equations(monkeypatch):
    monkeypatch.setattr(displacement, "_SOLVER_STEPS", 100)
    rng = np.random.default_rng(0)
    basis, pulls, start = (rng.normal(size=s).astype("f4") for s in ((50, 7), (50, 3), (7, 3)))
    precisions = displacement.plane_precisions(rng.normal(size=(50, 3)), rng.random(50))
    found = displacement._step(basis, np.ones(7), start, 0.5, precisions.astype("f4"), pulls)
    matrix = np.einsum("nm,nij,nk->mikj", basis, precisions, basis).reshape(21, 21)
    gradient = basis.T @ pulls - 0.25 * start
    expected = np.linalg.solve(matrix + 0.25 * np.eye(21), gradient.ravel())
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-4)
