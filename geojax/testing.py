"""The contract that every built-in method meets, as checks to run on your own.

Run them all with `check_method`, or give each a test of its own:

    @pytest.mark.parametrize("check", geojax.testing.CHECKS)
    def test_contract(check):
        check(geojax.testing.Case(my_method))
"""

import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, cast

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from geojax._base.errors import UsageError, one_line
from geojax._base.settings import SettingValues
from geojax.api.describing import describe
from geojax.api.training import train
from geojax.data.generated.creatures import SPECIES, creature
from geojax.evaluation.protocol import Task
from geojax.mesh.records import Faces, Points
from geojax.methods.building import MethodLike, make_method
from geojax.methods.models.loading import load_model
from geojax.methods.models.model import Model
from geojax.methods.models.results import Predictions
from geojax.methods.registry import is_built_in

_TRAINING_POSES = 4
_ROUNDING = 1e-4  # of the distance to the nearest other shape
_NEARLY_SAME = 0.05  # the same, for a copy whose coordinates differ

Surface = tuple[Points, Faces]


@dataclass(frozen=True)
class Case:
    """A method to be checked. It is fitted once, on generated shapes, when a check needs it.

    Attributes:
        method: Any that `make_method` takes, but for ready features.
        settings: Changes to its settings, such as fewer steps of training.
        task: `classify` fits it with labels, and `retrieve` without.

    Example:
        >>> from geojax import testing
        >>> case = testing.Case("gm", task="retrieve")
        >>> testing.CHECKS[0](case)
        >>> case.model
        <gm model with no classes>
    """

    method: MethodLike
    settings: SettingValues = None
    task: Task = "classify"

    @cached_property
    def model(self) -> Model:
        """The method, fitted on four poses each of six kinds of creature."""
        poses = [shape for seed in range(_TRAINING_POSES) for shape in _creatures(seed)]
        return self.fit(poses, list(SPECIES) * _TRAINING_POSES)

    def fit(self, shapes: list[Surface], labels: list[str]) -> Model:
        """A new model of these `shapes` and `labels`, none of which may fail."""
        model = train(shapes, self.method, labels=labels, settings=self.settings, task=self.task)
        _require(not model.failures, f"it fails on {', '.join(map(str, model.failures))}")
        return model


def describes_without_a_model(case: Case) -> None:
    """Each shape gets a finite raw row, and different shapes get different ones."""
    found = describe(_unseen(), case.method, settings=case.settings)
    rows = np.asarray(found.descriptors)
    _require(not found.failures, f"it fails on {', '.join(map(str, found.failures))}")
    _require(np.isfinite(rows).all(), "some values are not finite")
    _require(len(np.unique(rows, axis=0)) == len(rows), "different shapes have the same row")


def gives_probabilities(case: Case) -> None:
    """With labels, the probabilities of the classes are not negative, and sum to 1."""
    if case.task == "classify":
        chances = cast(Predictions, case.model.predict(_unseen())).probabilities
        _require(chances.min() >= 0 and np.allclose(chances.sum(axis=1), 1), "they are not")


def ignores_vertex_order(case: Case) -> None:
    """A copy with its vertices and faces shuffled is at no distance."""
    (vertices, faces), rng = _unseen()[2], np.random.default_rng(0)
    order = rng.permutation(len(vertices))
    _require_copy(case, (vertices[order], rng.permutation(np.argsort(order)[faces])), 2, _ROUNDING)


def ignores_position_and_rotation(case: Case) -> None:
    """A moved and turned copy is far nearer than any other shape."""
    vertices, faces = _unseen()[1]
    _require_copy(case, (Rotation.random(rng=1).apply(vertices) + 1000, faces), 1, _NEARLY_SAME)


def ignores_scale(case: Case) -> None:
    """A larger copy is far nearer than any other shape."""
    vertices, faces = _unseen()[1]
    _require_copy(case, (40 * vertices, faces), 1, _NEARLY_SAME)


def ignores_mirroring(case: Case) -> None:
    """A mirror image is far nearer than any other shape."""
    vertices, faces = _unseen()[1]
    _require_copy(case, (vertices * [-1, 1, 1], faces[:, ::-1]), 1, _NEARLY_SAME)


def stays_finite_on_degenerate_shapes(case: Case) -> None:
    """A sphere, a flat sheet and a needle all get finite rows."""
    sheet = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2, 3]]
    found = case.model.describe(
        [trimesh.creation.icosphere(3), sheet, trimesh.creation.box((1, 1, 300))]
    )
    _require(not found.failures, f"it fails on {', '.join(map(str, found.failures))}")
    _require(np.isfinite(found.descriptors).all(), "some values are not finite")


def is_the_same_alone_and_in_a_batch(case: Case) -> None:
    """A shape's row does not depend on the shapes that are described with it."""
    alone, batch = case.model.describe(_unseen()[3]), case.model.describe(_unseen())
    _require(np.allclose(alone.descriptors[0], batch.descriptors[3], 1e-4, 1e-5), "it does")


def is_decided_by_the_seed(case: Case) -> None:
    """Fitting again with the same seed gives the same model."""
    again = Case(case.method, case.settings, case.task).model
    _require(_same_rows(case.model, again), "it gives another: draw random numbers from `run`")


def is_the_same_after_saving(case: Case) -> None:
    """A model that is stored and opened again gives the same rows."""
    method = make_method(case.method, case.settings)
    with tempfile.TemporaryDirectory() as folder:
        case.model.save(folder)
        loaded = load_model(folder, None if is_built_in(method) else method)
    _require(loaded.method.settings == case.model.method.settings, "its settings differ")
    _require(
        _same_rows(case.model, loaded), "its rows differ: keep all that is learned in the state"
    )


def fits_tiny_collections(case: Case) -> None:
    """Two shapes are enough to fit it, even if they are the same."""
    for places in ((0, 1), (0, 0), (0, 0, 0, 1)):
        model = case.fit([_unseen()[place] for place in places], list("abab"[: len(places)]))
        _require(
            np.isfinite(model.describe(_unseen()).descriptors).all(), "its rows are not finite"
        )


CHECKS: tuple[Callable[[Case], None], ...] = (
    describes_without_a_model,
    gives_probabilities,
    ignores_vertex_order,
    ignores_position_and_rotation,
    ignores_scale,
    ignores_mirroring,
    stays_finite_on_degenerate_shapes,
    is_the_same_alone_and_in_a_batch,
    is_decided_by_the_seed,
    is_the_same_after_saving,
    fits_tiny_collections,
)


def check_method(
    method: MethodLike, settings: SettingValues = None, *, skip: Collection[str] = ()
) -> None:
    """Run each of `CHECKS` on a method, with labels and without.

    Args:
        method: Any that `make_method` takes, but for ready features.
        settings: Changes to its settings, such as fewer steps of training.
        skip: The names of checks that it is not meant to pass, such as `ignores_scale`.

    Raises:
        AssertionError: It names each check that failed, and why.

    Example:
        >>> import geojax, numpy as np
        >>> def spread(mesh):
        ...     covariance = np.cov(mesh.vertices.T, aweights=mesh.vertex_areas, ddof=0)
        ...     return np.linalg.eigvalsh(covariance) / mesh.area
        >>> geojax.testing.check_method(spread)
    """
    names = [check.__name__ for check in CHECKS]
    if unknown := set(skip) - set(names):
        raise UsageError(f"there is no check {min(unknown)}: they are {', '.join(names)}")
    problems: dict[str, str] = {}
    for case in (Case(method, settings, "classify"), Case(method, settings, "retrieve")):
        for name, check in zip(names, CHECKS, strict=True):
            try:
                if name not in {*skip, *problems}:
                    check(case)
            except Exception as error:  # one fault must not hide the others
                problems[name] = f"- {name} ({case.task}): {check.__doc__} But: {one_line(error)}"
    _require(not problems, "\n".join(["the method breaks its contract:", *problems.values()]))


@cache
def _creatures(seed: int) -> list[Surface]:
    """With a little noise, since what is exactly tied in a shape is decided by rounding."""
    rng = np.random.default_rng(seed)
    shapes = (creature(species, rng) for species in SPECIES)
    return [(v + 1e-3 * v.std() * rng.normal(size=v.shape), faces) for v, faces in shapes]


def _unseen() -> list[Surface]:
    return _creatures(99)


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _require_copy(case: Case, copy: Surface, original: int, share: float) -> None:
    found = case.model.search(copy, _unseen())
    _require(not found.failures, f"it fails on {', '.join(map(str, found.failures))}")
    distances = dict(zip(found[0].paths, found[0].distances, strict=True))
    own, other = distances.pop(f"shape {original}"), min(distances.values())
    _require(own <= share * other, f"it is at {own:.3g}, and another shape at {other:.3g}")


def _same_rows(first: Model, second: Model) -> bool:
    rows = [model.describe(_unseen()).descriptors for model in (first, second)]
    return np.array_equal(rows[0], rows[1])
