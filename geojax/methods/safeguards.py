"""What keeps a classifier's answers honest: a temperature, and a limit for unfamiliar shapes."""

import numpy as np
from scipy.special import softmax

from geojax.methods.calibration import class_sample, sharpen, tuning_folds
from geojax.methods.contract import Fitted, Inputs, Method, Probabilities, Targets
from geojax.methods.novelty import REFERENCES, fit_novelty, is_unfamiliar
from geojax.training.run import Run

_FOLDS = 4
_FEWEST_HELD_OUT = 20  # fewer would set the temperature by chance


def fit_safeguards(
    method: Method, fitted: Fitted, inputs: Inputs, targets: Targets, run: Run
) -> Fitted:
    rng = np.random.default_rng(run.stage("novelty").seed)
    references = method.features(fitted, inputs[class_sample(targets, REFERENCES, rng)])
    return {"novelty": fit_novelty(references)} | fit_temperature(method, inputs, targets, run)


def fit_temperature(method: Method, inputs: Inputs, targets: Targets, run: Run) -> Fitted:
    """A network is trained a second time, without the quarter that sets its temperature."""
    stage = run.stage("calibration")
    sample, folds = tuning_folds(targets, len(targets), _FOLDS, np.random.default_rng(stage.seed))
    kept, held_out = sample[folds != 0], sample[folds == 0]
    if method.calibrates or len(held_out) < _FEWEST_HELD_OUT:
        return {}
    trial = method.fit(inputs[kept], targets[kept], stage)
    scores = _logarithms(method.probabilities(trial, inputs[held_out]))
    return {"sharpness": np.array(sharpen(scores, targets[held_out])[0])}


def calibrated(method: Method, fitted: Fitted, inputs: Inputs) -> Probabilities:
    return tempered(method.probabilities(fitted, inputs), fitted)


def tempered(chances: Probabilities, fitted: Fitted) -> Probabilities:
    if "sharpness" not in fitted:
        return chances
    return softmax(fitted["sharpness"] * _logarithms(chances), axis=1)


def unfamiliar(method: Method, fitted: Fitted, inputs: Inputs) -> tuple[bool, ...]:
    if "novelty" not in fitted:
        return (False,) * len(inputs)
    return tuple(is_unfamiliar(fitted["novelty"], method.features(fitted, inputs)).tolist())


def _logarithms(chances: Probabilities) -> Probabilities:
    return np.log(chances.clip(min=np.finfo(float).tiny))
