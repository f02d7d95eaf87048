import numpy as np
import pytest
import trimesh
from shapes import QUICK, blob, box
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import geojax
from geojax.demo.creatures import SPECIES, creature
from geojax.methods import joined, ridge
from geojax.methods.calibration import bounded_sample, sharpen
from geojax.methods.eigenvalues import ShapeDNA
from geojax.methods.lengths import unit_rows
from geojax.methods.novelty import fit_novelty, is_unfamiliar
from geojax.methods.safeguards import calibrated, fit_safeguards
from geojax.methods.weighting import choose_shares
from geojax.training.run import Run


def classes(count, size, noise, seed=0):
    rng, targets = np.random.default_rng(seed), np.tile(np.arange(count), size)
    centres = np.random.default_rng(99).normal(size=(count, 16))
    return unit_rows(centres[targets] + noise * rng.normal(size=(len(targets), 16))), targets


def test_left_out_scores_equal_those_of_refitting():
    rows, targets = classes(3, 8, 1)
    machine = KernelRidge(alpha=0.015 + 8 * 4e-4, kernel="rbf", gamma=ridge.GAMMA)
    expected = cross_val_predict(machine, rows, np.eye(3)[targets], cv=LeaveOneOut())
    found = ridge.left_out_scores(rbf_kernel(rows, gamma=ridge.GAMMA), targets)
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("landmarks", [4096, 400])
def test_the_head_is_as_sure_as_it_is_right(landmarks, monkeypatch):
    monkeypatch.setattr(ridge, "_LANDMARKS", landmarks)
    fitted = ridge.fit_ridge(*classes(5, 120, 1.5), np.random.default_rng(0))
    rows, truth = classes(5, 1000, 1.5, seed=1)
    chances = ridge.ridge_probabilities(fitted, rows)
    right = np.mean(chances.argmax(axis=1) == truth)
    assert 0.7 < right < 0.95 and abs(chances.max(axis=1).mean() - right) < 0.04


def test_an_overconfident_method_is_tempered_by_a_second_fit():
    class Boastful(ShapeDNA):
        calibrates = False

        def fit(self, inputs, targets, run):
            return ridge.fit_ridge(inputs, targets, np.random.default_rng(0))

        def probabilities(self, fitted, inputs):
            return ridge.ridge_probabilities(fitted | {"sharpness": 50}, inputs)

        def features(self, fitted, inputs):
            return inputs

    method, (rows, targets), (new, truth) = Boastful(), classes(5, 200, 2), classes(5, 600, 2, 1)
    fitted = method.fit(rows, targets, Run())
    fitted |= fit_safeguards(method, fitted, rows, targets, Run())
    raw, chances = method.probabilities(fitted, new), calibrated(method, fitted, new)
    right = np.mean(raw.argmax(axis=1) == truth)
    assert abs(chances.max(axis=1).mean() - right) < 0.07 < raw.max(axis=1).mean() - right


def test_a_sample_of_many_small_classes_stays_small_and_in_pairs():
    targets = np.arange(5000).repeat(3)
    sample = bounded_sample(targets, 1500, np.random.default_rng(0))
    assert len(sample) == 1500 and set(np.bincount(targets[sample])) == {0, 2}


def test_sharpening_finds_the_true_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert sharpen(5 * logits, truth)[0] == pytest.approx(0.2, rel=0.05)


@pytest.mark.parametrize("supervised", [True, False])
@pytest.mark.parametrize(("count", "size"), [(40, 3), (8, 20)])
def test_the_block_that_holds_the_classes_gets_the_weight(supervised, count, size):
    rows, targets = classes(count, size, 0.5)
    blocks = {"signal": rows, "noise": classes(1, len(rows), 100, seed=1)[0]}
    options = [{"signal": share, "noise": 1 - share} for share in (0.2, 0.0, 0.9)]
    shares = choose_shares(
        blocks, options, targets if supervised else None, np.random.default_rng(0)
    )
    assert shares["signal"] == 0.9


@pytest.mark.parametrize("copies", [1, 3])
def test_two_in_a_hundred_familiar_shapes_are_flagged(copies):
    fitted = fit_novelty(np.tile(classes(5, 200, 0.3)[0], (copies, 1)))
    assert 0.008 < is_unfamiliar(fitted, classes(5, 600, 0.3, seed=1)[0]).mean() < 0.035
    assert is_unfamiliar(fitted, classes(1, 200, 100, seed=2)[0]).mean() > 0.95


@pytest.mark.parametrize("method", ["fused", "deepgm", "shapedna"])
def test_a_stranger_is_flagged(method, creatures):
    model = geojax.train(creatures, method, settings=QUICK[method])
    known = [creature(species, np.random.default_rng(99)) for species in SPECIES]
    flags = model.predict([trimesh.creation.torus(1, 0.05), box((9, 9, 1)), *known]).unfamiliar
    assert all(flags[:2]) and sum(flags[2:]) <= 1


def test_bending_shapes_go_by_their_spectra_and_the_result_says_so(creatures):
    result = geojax.evaluate(creatures, task="retrieve", settings=QUICK["fused"]).as_json()
    assert result["method"] == "fused" and result["reranked"] and result["ft"] > 0.95
    assert result["weights"][0]["spectra"] >= 0.5
    fixed = QUICK["fused"] | {"spectral_share": 0.25, "neighbours": 0}
    result = geojax.evaluate(creatures, task="retrieve", settings=fixed).as_json()
    assert result["weights"] == [{"views": 0.75, "spectra": 0.25}] and not result["reranked"]


def test_a_large_collection_keeps_its_principal_directions(creatures, monkeypatch):
    monkeypatch.setattr(joined, "_SAMPLE", 30)
    monkeypatch.setattr(joined, "_DIMENSIONS", 12)
    result = geojax.evaluate(creatures, task="retrieve", settings=QUICK["fused"])
    assert result.comparison.vectors.shape == (36, 12 + 28) and result.micro.ft > 0.95


def test_five_shapes_each_find_themselves_first():
    shapes = [blob(1, seed) for seed in range(5)]
    model = geojax.train(shapes, task="retrieve", settings=QUICK["fused"])
    for place, ranking in enumerate(model.search(shapes, shapes)):
        assert (ranking.paths[0], ranking.distances[0]) == (f"shape {place}", 0)
        assert len(ranking.paths) == 5 and ranking.distances[1] > 0
