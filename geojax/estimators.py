"""Methods as scikit-learn estimators. X is a list of shapes: paths, meshes or arrays."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from geojax.api import train
from geojax.datasets.records import Collection, Failure, Member
from geojax.descriptors.contract import Rows
from geojax.errors import ShapeError, some_of
from geojax.extraction.workers import Jobs
from geojax.methods.contract import Probabilities
from geojax.methods.registry import DEFAULT_METHOD
from geojax.settings import Changes


class _OnShapes(BaseEstimator):
    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        settings: Changes = None,
        seed: int = 0,
        jobs: Jobs = None,
    ) -> None:
        self.method, self.settings, self.seed, self.jobs = method, settings, seed, jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _fit(self, shapes: Any, labels: list[str] | None) -> Self:
        model = train(
            _collection(shapes, labels),
            self.method,
            task="classify" if labels else "retrieve",
            settings=self.settings,
            seed=self.seed,
            jobs=self.jobs,
        )
        _require_all(model.failures)
        self.model_ = model
        return self


class ShapeClassifier(ClassifierMixin, _OnShapes):
    """A method trained with labels. `model_` is the fitted `geojax.Model`."""

    def fit(self, X: Any, y: Any) -> Self:
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        return self._fit(X, [str(self.classes_[number]) for number in numbers])

    def predict_proba(self, X: Any) -> Probabilities:
        check_is_fitted(self, "model_")
        found = self.model_.predict(_collection(X), jobs=self.jobs)
        _require_all(found.failures)
        return found.probabilities[:, [found.classes.index(str(c)) for c in self.classes_]]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class ShapeEmbedder(TransformerMixin, _OnShapes):
    """A method fitted without labels, which gives a row for each shape."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(X, None)

    def transform(self, X: Any) -> Rows:
        check_is_fitted(self, "model_")
        found = self.model_.describe(_collection(X), jobs=self.jobs)
        _require_all(found.failures)
        return found.descriptors


def _collection(shapes: Any, labels: list[str] | None = None) -> Collection:
    if getattr(shapes, "ndim", 1) == 2 and shapes.shape[1] == 1:  # one column of a table
        shapes = np.asarray(shapes)[:, 0]
    return Collection(tuple(map(Member, shapes, labels) if labels else map(Member, shapes)))


def _require_all(failures: tuple[Failure, ...]) -> None:
    """Rows must stay in step with X, so no shape can be left out."""
    if failures:
        raise ShapeError(some_of(failures))
