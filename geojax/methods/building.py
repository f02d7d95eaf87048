"""From whatever a caller gives as a method, to a `Method`."""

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
from geojax.descriptors.moments import GeodesicMoments
from geojax.learning.chain import Apply
from geojax.learning.contract import Head, Transform
from geojax.learning.neighbours.ranking import Metric
from geojax.mesh.loading import is_path
from geojax.methods import registry
from geojax.methods.composed import Composed, by_name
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
    return configure(
        _resolve(registry.DEFAULT_METHOD if method is None else method), settings or {}
    )


def compose(
    descriptor: MethodLike,
    *transforms: Transform | Callable[..., Any],
    head: Head | None = None,
    metric: Metric | None = None,
    name: str | None = None,
) -> Method:
    """Make a method of your own from a descriptor, transforms and a head.

    Args:
        descriptor: A function from a `Mesh` to an array, `GeodesicMoments(...)`, or ready
            features. The name of a method stands for the features that its own head is given.
        *transforms: Each is a `learning.Transform`, which is fitted on the training shapes alone,
            or a plain function of the rows. With none, a function's values and ready features are
            standardised for the head, and ranked as they are.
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
    base = _base(descriptor)
    changes: dict[str, Any] = {"head": head, "metric": metric, "title": name}
    if transforms:
        steps = [*base.transforms.values(), *map(_transform, transforms)]
        changes |= {"transforms": by_name(steps), "standardise": "never"}
    return replace(base, **{key: value for key, value in changes.items() if value is not None})


def for_regression(method: Method) -> Method:
    """Return the `method` for use without a head. It still standardises, if it would for one."""
    if isinstance(method, Composed) and method.standardise == "supervised":
        return replace(method, standardise="always")
    return method


def bind_features(method: Method, collection: Collection) -> tuple[Method, Collection]:
    """If the `method` is ready features, match their rows to the shapes of the `collection`."""
    file = getattr(method, "descriptor", None)
    file = file.source if isinstance(file, FeatureTable) else file
    if not (isinstance(method, Composed) and isinstance(file, DescriptorFile)):
        return method, collection
    table, collection = match_features(file, collection)
    return replace(method, descriptor=table), collection


def _resolve(method: MethodLike) -> Method:
    if isinstance(method, Method):
        return method
    if not isinstance(method, str) or Path(method).suffix.lower() in SUFFIXES:
        return _base(method)
    if method in registry.METHODS or not (":" in method or method in registry.installed_names()):
        return registry.built_in(method)
    found = registry.load_named(method) if ":" in method else registry.load_installed(method)
    if callable(found) and _takes_nothing(found):
        found = found()
    if isinstance(found, str):
        raise UsageError(f"{method} is text, and must be a function of a mesh, or a composition")
    built = _resolve(found)
    return replace(built, title=method.rpartition(":")[2]) if isinstance(built, Composed) else built


def _base(descriptor: MethodLike) -> Composed:
    """The composition of a descriptor alone."""
    check_instance("a descriptor", descriptor)
    is_name = isinstance(descriptor, str) and Path(descriptor).suffix.lower() not in SUFFIXES
    if is_name or isinstance(descriptor, Method):
        method = _resolve(descriptor)
        if isinstance(method, Composed):
            return method
        metric, neighbours, *_ = method.pipeline(supervised=False).ranking
        title = f"{method.name} features"
        return Composed(method.loading, title, method, metric=metric, neighbours=neighbours)
    if isinstance(descriptor, GeodesicMoments):
        return Composed(title="moments", descriptor=descriptor, standardise="supervised")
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
    return Composed(
        title=Path(descriptor).name if is_path(descriptor) else "features",
        descriptor=file,
        standardise="never" if file.kind == "scored" else "supervised",
        metric=file.ranking.metric,
        neighbours=file.ranking.neighbours,
    )


def _transform(step: Any) -> Transform:
    check_instance("a transform", step)
    if isinstance(step, Head):
        raise UsageError(f"{type(step).__name__} is a head: pass it as head=")
    if isinstance(step, Transform):
        return step
    if hasattr(step, "init_with_output"):
        raise UsageError("wrap a Flax module in learning.NetworkEncoder or NetworkClassifier")
    if not callable(step):
        raise UsageError(f"a transform must be a learning.Transform or a function, not {step!r}")
    return Apply(step)


def _takes_nothing(function: Callable[..., Any]) -> bool:
    """Such a function cannot be a descriptor, so it must be one that builds a method."""
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return True
