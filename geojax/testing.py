"""Checks of the contract that every built-in method meets, to run on your own method.

Run them all with `check_method`, or give each one a test of its own:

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
from geojax.methods.models.arrays import DescriptorArrays
from geojax.methods.models.loading import load_model
from geojax.methods.models.model import Model
from geojax.methods.models.results import Predictions
from geojax.methods.registry import is_built_in

# The number of poses of each kind of creature that a method is fitted on.
_TRAINING_POSES = 4
# How far a reordered copy may be from its original, as a fraction of the distance to the nearest
# other shape. It allows for float32 rounding.
_ROUNDING_TOLERANCE = 1e-4
# The same fraction for a copy that was moved, scaled or mirrored. Set by judgement, not tuned.
_COPY_TOLERANCE = 0.05

MeshArrays = tuple[Points, Faces]


@dataclass(frozen=True)
class Case:
    """A method to be checked. It is fitted once, to generated shapes, when a check first needs it.

    Attributes:
        method: Anything that `make_method` takes, except precomputed features.
        settings: Changes to the method's settings, such as fewer steps of training.
        task: `classify` fits the method with labels, and `retrieve` fits it without.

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
        """The method, fitted to six kinds of generated creature in four poses each."""
        poses = [shape for seed in range(_TRAINING_POSES) for shape in _creatures(seed)]
        return self.fit(poses, list(SPECIES) * _TRAINING_POSES)

    def fit(self, shapes: list[MeshArrays], labels: list[str]) -> Model:
        """Fit a new model to these `shapes` and `labels`, and check that no shape failed."""
        model = train(shapes, self.method, labels=labels, settings=self.settings, task=self.task)
        _require_no_failures(model)
        return model


def describes_without_a_model(case: Case) -> None:
    """Check that each shape gets a finite raw row, and that different shapes get different rows."""
    found = describe(_test_shapes(), case.method, settings=case.settings)
    if isinstance(found, DescriptorArrays):  # they are no rows, and are known to be finite
        _require(not found.failures, "".join(map(str, found.failures[:1])))
        return
    rows = _finite_rows(found)
    _require(len(np.unique(rows, axis=0)) == len(rows), "different shapes have the same row")


def gives_probabilities(case: Case) -> None:
    """Check that a classifier's probabilities are not negative, and sum to 1."""
    if case.task == "classify":
        probabilities = cast(Predictions, case.model.predict(_test_shapes())).probabilities
        _require(probabilities.min() >= 0, "some are negative")
        _require(np.allclose(probabilities.sum(axis=1), 1), "they do not sum to 1")


def ignores_vertex_order(case: Case) -> None:
    """Check that a copy with shuffled vertices and faces is at no distance from its original."""
    (vertices, faces), rng = _test_shapes()[2], np.random.default_rng(0)
    order = rng.permutation(len(vertices))
    shuffled = vertices[order], rng.permutation(np.argsort(order)[faces])
    _require_near(case, shuffled, 2, _ROUNDING_TOLERANCE)


def ignores_position_and_rotation(case: Case) -> None:
    """Check that a moved and rotated copy is far nearer to its original than to any other shape."""
    vertices, faces = _test_shapes()[1]
    _require_near(case, (Rotation.random(rng=1).apply(vertices) + 1000, faces), 1)


def ignores_scale(case: Case) -> None:
    """Check that an enlarged copy is far nearer to its original than to any other shape."""
    vertices, faces = _test_shapes()[1]
    _require_near(case, (40 * vertices, faces), 1)


def ignores_mirroring(case: Case) -> None:
    """Check that a mirror image is far nearer to its original than to any other shape."""
    vertices, faces = _test_shapes()[1]
    _require_near(case, (vertices * [-1, 1, 1], faces[:, ::-1]), 1)


def stays_finite_on_degenerate_shapes(case: Case) -> None:
    """Check that a sphere, a flat sheet and a needle all get finite rows."""
    sheet = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2, 3]]
    sphere, needle = trimesh.creation.icosphere(3), trimesh.creation.box((1, 1, 300))
    _finite_rows(case.model.describe([sphere, sheet, needle]))


def is_the_same_alone_and_in_a_batch(case: Case) -> None:
    """Check that a shape's row does not depend on the shapes that are described with it."""
    alone, batch = case.model.describe(_test_shapes()[3]), case.model.describe(_test_shapes())
    _require(np.allclose(alone.descriptors[0], batch.descriptors[3], 1e-4, 1e-5), "it differs")


def is_decided_by_the_seed(case: Case) -> None:
    """Check that fitting again with the same seed gives the same model."""
    again = Case(case.method, case.settings, case.task).model
    _require(_same_rows(case.model, again), "it gives another: draw random numbers from `run`")


def is_the_same_after_saving(case: Case) -> None:
    """Check that a model gives the same rows after it is saved and loaded."""
    method = make_method(case.method, case.settings)
    with tempfile.TemporaryDirectory() as folder:
        case.model.save(folder)
        loaded = load_model(folder, None if is_built_in(method) else method)
    _require(loaded.method.settings == case.model.method.settings, "its settings differ")
    _require(_same_rows(case.model, loaded), "its rows differ: keep what is learned in the state")


def fits_tiny_collections(case: Case) -> None:
    """Check that two shapes are enough to fit the method, even if they are identical."""
    for indices in ((0, 1), (0, 0), (0, 0, 0, 1)):
        model = case.fit([_test_shapes()[index] for index in indices], list("abab"[: len(indices)]))
        _finite_rows(model.describe(_test_shapes()))


# All the checks. Each takes a `Case`, and raises an `AssertionError` if the method fails it.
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
    """Run all the `CHECKS` on a method, fitted both with labels and without.

    Args:
        method: Anything that `make_method` takes, except precomputed features.
        settings: Changes to the method's settings, such as fewer steps of training.
        skip: The names of the checks that the method is not meant to pass, such as `ignores_scale`.

    Raises:
        AssertionError: Some checks failed. The message names each one, and says why.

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
def _creatures(seed: int) -> list[MeshArrays]:
    """Generate one creature of each species, with a little noise on its vertices.

    The noise breaks exact ties within a shape, which rounding would otherwise decide.
    """
    rng = np.random.default_rng(seed)
    shapes = (creature(species, rng) for species in SPECIES)
    return [(v + 1e-3 * v.std() * rng.normal(size=v.shape), faces) for v, faces in shapes]


def _test_shapes() -> list[MeshArrays]:
    """Return one creature of each species, in poses that no model is fitted on."""
    return _creatures(99)


def _require(condition: Any, message: str) -> None:
    """Raise an `AssertionError` with the `message` unless the `condition` is true."""
    if not condition:
        raise AssertionError(message)


def _require_no_failures(result: Any) -> None:
    """Raise an `AssertionError` if the method failed on any shape of a `result`."""
    _require(not result.failures, f"it fails on {', '.join(map(str, result.failures))}")


def _finite_rows(result: Any) -> np.ndarray:
    """Return the descriptors in a `result`, after checking that each shape has a finite one."""
    _require_no_failures(result)
    _require(np.isfinite(result.descriptors).all(), "some values are not finite")
    return np.asarray(result.descriptors)


def _require_near(
    case: Case, copy: MeshArrays, original: int, tolerance: float = _COPY_TOLERANCE
) -> None:
    """Check that a `copy` of the test shape at the index `original` is very near to that shape.

    Its distance may be at most `tolerance` times its distance to the nearest other test shape.
    """
    found = case.model.search(copy, _test_shapes())
    _require_no_failures(found)
    distances = dict(zip(found[0].paths, found[0].distances, strict=True))
    own, other = distances.pop(f"shape {original}"), min(distances.values())
    _require(own <= tolerance * other, f"it is at {own:.3g}, and another shape at {other:.3g}")


def _same_rows(first: Model, second: Model) -> bool:
    """Return whether two models give exactly the same descriptors for the test shapes."""
    shapes = _test_shapes()
    return np.array_equal(first.describe(shapes).descriptors, second.describe(shapes).descriptors)
