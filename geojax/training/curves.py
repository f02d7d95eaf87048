"""The curves of a method's stages of training, as one flat dictionary that a model can store.

For a stage called `RBM 1`, the keys are:

- `RBM 1`: the loss at each step.
- `RBM 1/error`, and so on: each other metric at each step.
- `RBM 1/validation loss`, and so on: each metric on the validation data, at each check.
- `RBM 1/validation steps`: the step of each check.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from geojax.training.results import Trained


class Curve(NamedTuple):
    """One metric of one stage.

    Attributes:
        training: Its value at each step.
        checks: The steps at which it was validated, which may be none.
        validation: Its value on the validation data at those steps.
    """

    training: np.ndarray
    checks: np.ndarray
    validation: np.ndarray


def stage_curves(stage: str, trained: "Trained") -> dict[str, np.ndarray]:
    """Return the metrics of a `trained` module under the keys for a `stage`."""
    curves = {stage: trained.metrics["loss"]}
    curves |= {f"{stage}/{name}": v for name, v in trained.metrics.items() if name != "loss"}
    validation = {**trained.validation, "steps": trained.checks} if trained.validation else {}
    return curves | {f"{stage}/validation {name}": v for name, v in validation.items()}


def curves_by_stage(curves: Mapping[str, np.ndarray]) -> dict[str, dict[str, Curve]]:
    """Group a model's flat `curves` by stage, and then by metric, with the loss first."""
    stages: dict[str, dict[str, Curve]] = {}
    for key, values in curves.items():
        stage, _, metric = key.partition("/")
        if not metric.startswith("validation "):
            scores = curves.get(f"{stage}/validation {metric or 'loss'}", np.zeros(0))
            checks = curves.get(f"{stage}/validation steps", np.zeros(0))
            stages.setdefault(stage, {})[metric or "loss"] = Curve(values, checks, scores)
    return stages
