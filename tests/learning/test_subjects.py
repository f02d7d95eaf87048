"""No split inside a fit may divide the scans of one subject."""

import flax.linen as nn
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geojax
from geojax import learning, training
from geojax.learning.block_weights import choose_weights
from geojax.learning.calibration import with_temperature
from geojax.learning.gaussian_process import fit_process, predict_process
from geojax.learning.novelty import fit_novelty, novelty_margins
from geojax.learning.sampling import stratified_folds
from geojax.learning.scaling import unit_rows
from geojax.learning.svm import MultiViewSVM
from geojax.methods.models.fitting import held_out_temperature
from geojax.methods.pipeline import Inputs
from geojax.training import Run


def scans(count, seed, signal=0.0):
    """Three scans of each of `count` subjects, in three classes that are `signal` apart."""
    rng, subjects = np.random.default_rng(seed), np.arange(count).repeat(3)
    people = rng.normal(size=(count, 16)) + signal * np.eye(16)[np.arange(count) % 3]
    rows = people[subjects] + 0.1 * rng.normal(size=(3 * count, 16))
    return unit_rows(rows), subjects % 3, subjects


class NearestNeighbour(learning.Head):
    """A user's own head, which knows nothing of subjects and is always sure."""

    def fit(self, inputs, targets, run):
        return inputs, targets

    def transform(self, state, inputs):
        return np.eye(3)[state[1][(inputs @ state[0].T).argmax(axis=1)]]

    def probabilities(self, state, inputs):
        return 0.01 + 0.97 * self.transform(state, inputs)


HEADS = {
    "svm": learning.SVM(),
    "ridge": learning.KernelRidge(),
    "views": MultiViewSVM(),
    "network": learning.NetworkClassifier(
        nn.Dense(16), schedule=training.Schedule(100, 0, 64, 0.1)
    ),
    "own": NearestNeighbour(),
}


@pytest.mark.parametrize("signal", [0, 4])
@pytest.mark.parametrize("name", HEADS)
def test_a_head_is_calibrated_on_new_subjects(name, signal):
    method, gaps = geojax.compose(lambda mesh: 0, lambda rows: rows, head=HEADS[name]), []
    method = geojax.make_method(method, {"keep_shape": False})  # so that it takes plain rows
    for seed in range(3):
        (rows, targets, subjects), (new, truth, _) = scans(18, seed, signal), scans(600, 9, signal)
        rows, new = (r[:, None] if name == "views" else r for r in (rows, new))
        run, labels = Run(seed, subjects=subjects), targets.astype(str).tolist()
        raw = HEADS[name].probabilities(HEADS[name].fit(rows, targets, run), new)
        probabilities = with_temperature(
            raw, held_out_temperature(method, Inputs(rows), labels, run)
        )
        gaps.append(
            probabilities.max(axis=1).mean() - np.mean(probabilities.argmax(axis=1) == truth)
        )
    assert -0.15 < np.mean(gaps) < 0.1


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=2, max_size=40))
def test_folds_divide_no_subject_and_leave_every_class_to_train_on(pairs):
    labels, subjects = np.transpose(pairs)
    targets = np.unique(labels, return_inverse=True)[1]
    sample, folds = stratified_folds(targets, subjects, 100, 4, np.random.default_rng(0))
    assert sorted(sample) == list(range(len(pairs)))
    assert len(set(zip(subjects[sample], folds, strict=True))) == len(set(subjects))
    assert all(set(targets[sample[folds != fold]]) == set(targets) for fold in range(4))


def test_a_block_that_only_tells_subjects_apart_gets_no_weight():
    rng, (identity, targets, subjects) = np.random.default_rng(0), scans(30, 0)
    blocks = {"identity": identity, "class": unit_rows(rng.normal(np.eye(3)[targets], 0.35))}
    options = [{"identity": share, "class": 1 - share} for share in (1.0, 0.0)]
    assert choose_weights(blocks, options, targets, subjects, rng, HEADS["ridge"])["class"] == 1
    assert (
        choose_weights(blocks, options, targets, np.arange(90), rng, HEADS["ridge"])["class"] == 0
    )


def test_new_subjects_of_known_classes_are_not_unfamiliar():
    (rows, targets, subjects), new = scans(150, 0, 4), scans(300, 1, 4)[0]
    state = learning.KernelRidge().fit(rows, targets, Run(subjects=subjects))
    assert (learning.KernelRidge().novelty(state, new) > 0).mean() < 0.08
    assert (novelty_margins(fit_novelty(rows, subjects), new) > 0).mean() < 0.08


def test_a_process_learns_nothing_from_a_random_number_for_each_subject():
    (rows, _, subjects), rng = scans(40, 0), np.random.default_rng(0)
    process = fit_process({"shape": rows}, rng.normal(size=40)[subjects], subjects, rng)
    assert predict_process(process, {"shape": rows}).std() < 0.3


def test_a_head_can_be_fitted_on_more_rows_than_its_run_has_subjects():
    rows, targets, subjects = scans(12, 0, 4)
    doubled = np.vstack([rows, rows + 0.01]), np.tile(targets, 2)
    state = learning.SVM().fit(*doubled, Run(subjects=subjects))
    assert (learning.SVM().probabilities(state, rows).argmax(axis=1) == targets).all()
