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
    """A network is trained a second time, without the quarter that sets its temperature."""
    stage = run.stage("calibration")
    rng = np.random.default_rng(stage.seed)
    references = method.features(fitted, inputs[class_sample(targets, REFERENCES, rng)])
    added: Fitted = {"novelty": fit_novelty(references)}
    sample, folds = tuning_folds(targets, len(targets), _FOLDS, rng)
    kept, held_out = sample[folds != 0], sample[folds == 0]
    if not method.calibrates and len(held_out) >= _FEWEST_HELD_OUT:
        trial = method.fit(inputs[kept], targets[kept], stage)
        scores = _logarithms(method.probabilities(trial, inputs[held_out]))
        added["sharpness"] = np.array(sharpen(scores, targets[held_out])[0])
    return added


def calibrated(method: Method, fitted: Fitted, inputs: Inputs) -> Probabilities:
    chances = method.probabilities(fitted, inputs)
    if "sharpness" not in fitted:
        return chances
    return softmax(fitted["sharpness"] * _logarithms(chances), axis=1)


def unfamiliar(method: Method, fitted: Fitted, inputs: Inputs) -> tuple[bool, ...]:
    if "novelty" not in fitted:
        return (False,) * len(inputs)
    return tuple(is_unfamiliar(fitted["novelty"], method.features(fitted, inputs)).tolist())


def _logarithms(chances: Probabilities) -> Probabilities:
    return np.log(chances.clip(min=np.finfo(float).tiny))
