"""Building a `Method` from whatever a caller gives: a name, a function, features or parts."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from geojax._base.errors import UsageError, check_instance
from geojax._base.settings import SettingValues, configure
from geojax.data.extraction.feature_table import FeatureTable, match_features
from geojax.data.records import Collection
from geojax.data.tables.descriptor_files import SUFFIXES, DescriptorFile, as_descriptor_file
from geojax.descriptors.function import FunctionDescriptor
from geojax.descriptors.mesh_operators import MeshOperators
from geojax.descriptors.moments import GeodesicMoments
from geojax.learning.chain import Apply
from geojax.learning.contract import Head, Transform
from geojax.learning.neighbours.ranker import RankingSettings
from geojax.learning.neighbours.ranking import Metric
from geojax.mesh.loading import Loading, is_path
from geojax.methods import registry
from geojax.methods.composed import Composed, name_steps
from geojax.methods.contract import Method

# A name, `module:name`, a `Method`, a function of a mesh, or ready features or their file.
MethodLike = Any


def make_method(method: MethodLike = None, settings: SettingValues = None) -> Method:
    """Build a method, as every function with a `method` argument does.

    Args:
        method: The name of a built-in or installed method; `module:name` or `file.py:name`; a
            function from a `Mesh` to an array; what `compose` gives; or ready features. Those are
            a matrix in the order of the shapes, a mapping or DataFrame by file name, what
            `describe` gives, or a `.npz`, `.csv` or `.npy` file. None is `fused`.
        settings: Changes to its settings, by name. `encoder` may be a function: see `Dinov2`.

    Returns:
        The method, which is not yet fitted.

    Example:
        >>> import geojax
        >>> def heights(mesh, count=4):
        ...     return mesh.vertices[:count, 2]
        >>> method = geojax.make_method(heights, {"count": 8})
        >>> method.name, method.settings["descriptor.arguments.count"]
        ('heights', 8)
    """
    resolved = _resolve_method(registry.DEFAULT_METHOD if method is None else method)
    return configure(resolved, settings or {})


def compose(
    descriptor: MethodLike,
    *transforms: Transform | Callable[..., Any],
    head: Head | None = None,
    metric: Metric | None = None,
    name: str | None = None,
) -> Method:
    """Make a method of your own from a descriptor, transforms and a head.

    Args:
        descriptor: A function from a `Mesh` to an array or a dictionary of arrays,
            `GeodesicMoments(...)`, `MeshOperators(...)`, or ready features. The name of a method
            stands for the features that its own head is given.
        *transforms: Each is a `learning.Transform`, which is fitted on the training shapes alone,
            or a plain function of the rows. With none, a function's values and ready features are
            ranked as they are, and standardised for the head if it gets them as rows.
        head: The classifier, for use with labels. By default it is `learning.SVM()`.
        metric: `euclidean` or `cityblock`, for ranking.
        name: What results call it. By default it is named after the descriptor.

    Returns:
        A method, which is accepted wherever the name of one is.

    Example:
        >>> import geojax, flax.linen as nn
        >>> from geojax import learning
        >>> head = learning.NetworkClassifier(nn.Sequential((nn.Dense(32), nn.gelu)))
        >>> method = geojax.compose(geojax.GeodesicMoments(), learning.Whitening(), head=head)
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.evaluate(shapes, method).accuracy > 0.8
        True
    """
    check_instance("a head", head)
    if head is not None and not isinstance(head, Head):
        raise UsageError("a head must be a learning.Head: for a Flax module, NetworkClassifier")
    base = _compose_descriptor(descriptor)
    changes: dict[str, Any] = {"head": head, "metric": metric, "title": name}
    if transforms:
        steps = [*base.transforms.values(), *map(_as_transform, transforms)]
        changes |= {"transforms": name_steps(steps), "standardise": "never"}
    return replace(base, **{key: value for key, value in changes.items() if value is not None})


def for_regression(method: Method) -> Method:
    """Return the `method` for regression, which fits it without labels and without its head.

    A composition that standardises its rows for its head is made to do so for the regressor too.
    """
    if isinstance(method, Composed) and method.standardise == "supervised":
        return replace(method, standardise="always")
    return method


def bind_features(method: Method, collection: Collection) -> tuple[Method, Collection]:
    """Match the rows of ready features to the shapes of a `collection`, and return both.

    Any other `method` and its collection are returned unchanged.
    """
    file = getattr(method, "descriptor", None)
    file = file.source if isinstance(file, FeatureTable) else file
    if not (isinstance(method, Composed) and isinstance(file, DescriptorFile)):
        return method, collection
    table, collection = match_features(file, collection)
    return replace(method, descriptor=table), collection


def _resolve_method(method: MethodLike) -> Method:
    """Turn a name, a `module:name`, a function or ready features into a `Method`."""
    if isinstance(method, Method):
        return method
    if not isinstance(method, str) or Path(method).suffix.lower() in SUFFIXES:
        return _compose_descriptor(method)
    if method in registry.METHODS or not (":" in method or method in registry.installed_names()):
        return registry.built_in(method)
    found = registry.load_named(method) if ":" in method else registry.load_installed(method)
    if callable(found) and _needs_no_arguments(found):
        found = found()
    if isinstance(found, str):
        raise UsageError(f"{method} is text, and must be a function of a mesh, or a composition")
    built = _resolve_method(found)
    return replace(built, title=method.rpartition(":")[2]) if isinstance(built, Composed) else built


def _compose_descriptor(descriptor: MethodLike) -> Composed:
    """Return a composition that has this `descriptor`, no new transforms, and the default head.

    A method or its name stands for the features that its own head is given.
    """
    check_instance("a descriptor", descriptor)
    is_name = isinstance(descriptor, str) and Path(descriptor).suffix.lower() not in SUFFIXES
    if is_name or isinstance(descriptor, Method):
        method = _resolve_method(descriptor)
        if isinstance(method, Composed):
            return method
        base = Composed(method.loading, f"{method.name} features", method)
        return _with_ranking(base, method.pipeline(supervised=False).ranking)
    if isinstance(descriptor, GeodesicMoments):
        return Composed(title="moments", descriptor=descriptor, standardise="supervised")
    if isinstance(descriptor, MeshOperators):
        return Composed(title="meshes", descriptor=descriptor, standardise="supervised")
    if isinstance(descriptor, Transform) or hasattr(descriptor, "init_with_output"):
        raise UsageError(
            "a method starts from a descriptor: compose(descriptor, transform, head=...)"
        )
    if callable(descriptor):
        named = getattr(descriptor, "func", descriptor)  # through `functools.partial`
        title = getattr(named, "__name__", type(named).__name__).strip("<>")
        function = FunctionDescriptor.of(descriptor)
        return Composed(title=title, descriptor=function, standardise="supervised")
    if isinstance(descriptor, FeatureTable):
        return Composed(title="features", descriptor=descriptor, standardise="supervised")
    file = as_descriptor_file(descriptor)
    title = Path(descriptor).name if is_path(descriptor) else "features"
    standardise: Any = "never" if file.kind == "scored" else "supervised"
    return _with_ranking(Composed(Loading(), title, file, standardise=standardise), file.ranking)


def _with_ranking(method: Composed, ranking: RankingSettings) -> Composed:
    """Return the `method` with the metric and the re-ranking of these `ranking` settings."""
    metric, neighbours, *_ = ranking
    return replace(method, metric=metric, neighbours=neighbours, reranking=ranking.reranking)


def _as_transform(step: Any) -> Transform:
    """Return a `step` as a `Transform`, wrapping a plain function, or raise `UsageError`."""
    check_instance("a transform", step)
    if isinstance(step, Head):
        raise UsageError(f"{type(step).__name__} is a head: pass it as head=")
    if isinstance(step, Transform):
        return step
    if hasattr(step, "init_with_output"):
        raise UsageError(
            "wrap a Flax module in learning.NetworkEncoder, NetworkClassifier or MeshNetwork"
        )
    if not callable(step):
        raise UsageError(f"a transform must be a learning.Transform or a function, not {step!r}")
    return Apply(step)


def _needs_no_arguments(function: Callable[..., Any]) -> bool:
    """Return whether a `function` can be called without arguments.

    Such a function is taken to build a method, since a descriptor would need a mesh.
    """
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return True
