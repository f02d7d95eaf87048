"""The methods as scikit-learn estimators, whose input `X` is a list of shapes."""

from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from geojax._base.errors import GeojaxError, ShapeError, abbreviate
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, leaves, matching_names
from geojax.api.training import train
from geojax.data.records import Collection, Failure, Member
from geojax.evaluation.protocol import Task
from geojax.learning.calibration import log_probabilities
from geojax.learning.contract import Probabilities, Rows
from geojax.mesh.loading import is_path
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, make_method
from geojax.methods.registry import DEFAULT_FOR_STATISTICS, DEFAULT_METHOD

# The start of the name of a scikit-learn parameter that stands for one setting.
_PREFIX = "settings__"


class _ShapeEstimator(BaseEstimator):
    """The base class of the estimators, which holds their parameters and fits their model."""

    def __init__(
        self,
        method: MethodLike = DEFAULT_METHOD,
        settings: SettingValues = None,
        seed: int = 0,
        jobs: Jobs = None,
        units: Unit | None = None,
    ) -> None:
        self.method = method
        self.settings = settings
        self.seed = seed
        self.jobs = jobs
        self.units = units

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and with `deep` each setting too.

        A setting has a name such as `settings__descriptor__moments`.
        """
        params = super().get_params(deep=False)
        try:
            settings = make_method(self.method, self.settings).settings if deep else {}
        except (GeojaxError, TypeError, ValueError, AttributeError):
            settings = {}  # scikit-learn requires that only `fit` reports bad parameters
        return params | {_PREFIX + name.replace(".", "__"): v for name, v in settings.items()}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and return the estimator.

        A name such as `settings__descriptor__moments` sets one setting. It may be shortened to
        `settings__moments`.
        """
        plain = {key: value for key, value in params.items() if not key.startswith(_PREFIX)}
        super().set_params(**plain)
        for key in (key for key in params if key not in plain):
            name = key.removeprefix(_PREFIX).replace("__", ".")
            own = dict(leaves(self.settings or {}))
            # The same setting may be there already, under a longer or a shorter name.
            same = [k for k in own if matching_names(k, [name]) or matching_names(name, [k])]
            self.settings = {k: own[k] for k in own if k not in same} | {name: params[key]}
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _fit(self, shapes: Collection, task: Task) -> Self:
        """Train `model_` on the `shapes` for a `task`, and return the estimator."""
        shared = {name: getattr(self, name) for name in ("settings", "units", "seed", "jobs")}
        model = train(shapes, self.method, task=task, **shared)
        _require_all(model.failures)
        self.model_ = model
        return self

    def _predict(self, shapes: Any) -> Any:
        """Return the fitted model's predictions or estimates for the `shapes`."""
        check_is_fitted(self, "model_")
        found = self.model_.predict(self._collection(shapes), jobs=self.jobs)
        _require_all(found.failures)
        return found

    def _collection(
        self, shapes: Any, labels: list[str] | None = None, *, reset: bool = False
    ) -> Collection:
        """Convert scikit-learn's input `X` into a collection, with any `labels`.

        With `reset`, as in `fit`, also record the number and the names of the input's columns.
        """
        if is_path(shapes):
            raise ValueError("X must be a list of shapes: for a folder, see geojax.open_collection")
        if len(getattr(shapes, "shape", ())) == 2:
            if shapes.shape[1] != 1:
                raise ValueError(f"X must have one column, of shapes, and has {shapes.shape[1]}")
            validate_data(self, shapes, reset=reset, skip_check_array=True)
            shapes = np.asarray(shapes)[:, 0]
        elif reset:
            self.n_features_in_ = 1
            self.__dict__.pop("feature_names_in_", None)
        return Collection(tuple(map(Member, shapes, labels) if labels else map(Member, shapes)))


class ShapeClassifier(ClassifierMixin, _ShapeEstimator):
    """A scikit-learn classifier that fits one of the methods to labelled shapes.

    `X` is a list of shapes, or a table with one column of them. A shape that cannot be described
    raises an error.

    Args:
        method: The method's name, or anything else that `make_method` takes.
        settings: Changes to the method's settings, by name. A parameter search can vary one setting
            with a name such as `settings__moments`.
        seed: The random seed of the fit.
        jobs: The number of worker processes. Both None and -1 give one for each core.
        units: The unit of length of the shapes that declare none. The default is millimetres.

    Attributes:
        model_: The fitted `Model`.
        classes_: The distinct labels, sorted.

    Example:
        >>> import geojax
        >>> from sklearn.model_selection import GridSearchCV
        >>> paths = sorted(geojax.write_creatures("shapes", poses=4).glob("*/*.off"))
        >>> grid = {"settings__moments": [5, 20]}
        >>> search = GridSearchCV(geojax.ShapeClassifier("gm"), grid, cv=2)
        >>> bool(search.fit(paths, [path.parent.name for path in paths]).best_score_ > 0.9)
        True
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the labels `y` of the shapes `X`, and return the classifier."""
        y = column_or_1d(y, warn=True)
        check_consistent_length(self._collection(X, reset=True).members, y)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        labels = [str(self.classes_[number]) for number in numbers]
        return self._fit(self._collection(X, labels), "classify")

    def predict_proba(self, X: Any) -> Probabilities:
        """Return the calibrated probability of each of `classes_`, for each of the shapes `X`."""
        found = self._predict(X)
        return found.probabilities[:, [found.classes.index(str(c)) for c in self.classes_]]

    def predict_log_proba(self, X: Any) -> Probabilities:
        """Return the logarithm of `predict_proba` for the shapes `X`."""
        return log_probabilities(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each of the shapes `X`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class ShapeRegressor(RegressorMixin, _ShapeEstimator):
    """A scikit-learn regressor that fits a Gaussian process to a method's descriptors.

    `X` is a list of shapes, or a table with one column of them. A shape that cannot be described
    raises an error.

    Args:
        method: The method's name, or anything else that `make_method` takes.
        settings: Changes to the method's settings, by name. A parameter search can vary one setting
            with a name such as `settings__moments`.
        seed: The random seed of the fit.
        jobs: The number of worker processes. Both None and -1 give one for each core.
        units: The unit of length of the shapes that declare none. The default is millimetres.

    Attributes:
        model_: The fitted `Model`.

    Example:
        >>> import geojax, trimesh
        >>> boxes = [trimesh.creation.box((1, 2, length)) for length in range(3, 15)]
        >>> regressor = geojax.ShapeRegressor("shd").fit(boxes, range(3, 15))
        >>> regressor.predict([trimesh.creation.box((1, 2, 7.5))]).round(1).tolist()
        [7.5]
    """

    def __init__(
        self,
        method: MethodLike = DEFAULT_FOR_STATISTICS,
        settings: SettingValues = None,
        seed: int = 0,
        jobs: Jobs = None,
        units: Unit | None = None,
    ) -> None:
        super().__init__(method, settings, seed, jobs, units)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the numbers `y` of the shapes `X`, and return the regressor.

        Shapes with the same value in `groups` are treated as scans of one subject.
        """
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"), warn=True)
        shapes = [member.shape for member in self._collection(X, reset=True).members]
        check_consistent_length(shapes, y, groups)
        subjects = [None] * len(y) if groups is None else list(map(str, groups))
        members = map(Member, shapes, map(repr, y.tolist()), [None] * len(y), subjects)
        return self._fit(Collection(tuple(members)), "regress")

    def predict(self, X: Any) -> np.ndarray:
        """Return the estimated number for each of the shapes `X`."""
        return self._predict(X).values

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return the two ends of the 90% interval, in a row for each of the shapes `X`."""
        found = self._predict(X)
        return np.column_stack([found.low, found.high])


class ShapeEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _ShapeEstimator):
    """A scikit-learn transformer that turns shapes into descriptors, and needs no labels.

    Its rows are the scored rows of `describe`. `X` is a list of shapes, or a table with one column
    of them. A shape that cannot be described raises an error.

    Args:
        method: The method's name, or anything else that `make_method` takes.
        settings: Changes to the method's settings, by name. A parameter search can vary one setting
            with a name such as `settings__moments`.
        seed: The random seed of the fit.
        jobs: The number of worker processes. Both None and -1 give one for each core.
        units: The unit of length of the shapes that declare none. The default is millimetres.

    Attributes:
        model_: The fitted `Model`.

    Example:
        >>> import geojax
        >>> paths = sorted(geojax.write_creatures("shapes", poses=2).glob("*/*.off"))
        >>> embedder = geojax.ShapeEmbedder("shapedna", jobs=-1)
        >>> embedder.fit_transform(paths).shape, embedder.get_feature_names_out()[0]
        ((12, 30), 'shapeembedder0')
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the method to the shapes `X`, and return the transformer. `y` is not used."""
        shapes = self._collection(X, reset=True)
        self._fit(shapes, "retrieve")
        first = shapes.select([0])
        self._n_features_out = self.model_.describe(first, jobs=self.jobs).descriptors.shape[1]
        return self

    def transform(self, X: Any) -> Rows:
        """Return a row of descriptors for each of the shapes `X`."""
        check_is_fitted(self, "model_")
        found = self.model_.describe(self._collection(X), jobs=self.jobs)
        _require_all(found.failures)
        return found.descriptors


def _require_all(failures: tuple[Failure, ...]) -> None:
    """Raise a `ShapeError` if any shape failed, since each row of `X` must have a result."""
    if failures:
        raise ShapeError(abbreviate(failures))
