"""A fitted model as pure JAX functions. This module imports JAX."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from geojax._base.errors import DataError, UsageError, one_line
from geojax._base.processes.workers import Jobs
from geojax.data.collection import Shapes, gather
from geojax.data.extraction.readout import in_memory
from geojax.learning.adversarial import AdversarialFeatures
from geojax.learning.calibration import with_temperature
from geojax.learning.chain import Apply
from geojax.learning.contract import Transform, arrays_in, map_arrays
from geojax.learning.layout import Pad
from geojax.learning.mesh_networks import MeshNetwork
from geojax.learning.whitening import Logarithms, Whitening
from geojax.mesh.loading import Shape, errors_name_shape, read_shape
from geojax.mesh.records import Mesh
from geojax.methods.models.mesh_inputs import traced_log_size, traced_row
from geojax.methods.pipeline import PipelineState, append_column
from geojax.nn.meshes import MeshBatch

if TYPE_CHECKING:
    from geojax.methods.models.model import Model

# What JAX raises when code that was written for NumPy is given traced arrays.
_TRACING_ERRORS = jax.errors.JAXTypeError, jax.errors.JAXIndexError


@struct.dataclass
class JaxModel:
    """A fitted model as functions that work under `jit`, `vmap` and `grad`, from `Model.to_jax`.

    It is a pytree whose leaves are the fitted state, so it can be an argument of a jitted function.

    Attributes:
        state: What the transforms and the head have learned, as JAX arrays.
        model: The model that it was made from.

    Example:
        >>> import geojax, jax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> pure = geojax.train(shapes, "gm").to_jax()
        >>> mesh = pure.load(shapes / "bird" / "bird-00.off")
        >>> def bird(vertices):
        ...     return pure.mesh_probabilities(vertices, mesh.faces)[pure.classes.index("bird")]
        >>> jax.jit(jax.grad(bird))(mesh.vertices).shape == mesh.vertices.shape
        True
    """

    state: PipelineState
    model: "Model" = struct.field(pytree_node=False)

    @classmethod
    def of(cls, model: "Model") -> "JaxModel":
        """Convert a `model`, or raise `UsageError` if its inputs are not arrays of a fixed form."""
        if model.pipeline.readout.function is None and not model.pipeline.takes_meshes:
            raise UsageError(
                f"{model.method.name} reads each shape's features from the disk, so JAX cannot "
                "trace it. The model's head can still be applied to JAX arrays"
            )

        def convert(leaf: Any) -> Any:
            is_numbers = isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc"
            return jnp.asarray(leaf) if is_numbers else leaf

        return cls(jax.tree.map(convert, model.state), model)

    def __repr__(self) -> str:
        return f"<{self.model}, in JAX>"

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels, in the order of the probabilities."""
        return self.model.classes

    def read(self, shapes: Shapes, *, logarithms: bool = False, jobs: Jobs = None) -> Any:
        """Describe shapes on the CPU, in the form that `probabilities` and `embed` take.

        Args:
            shapes: One shape, or a list of shapes and folders.
            logarithms: Return the rows as `learning.Logarithms`, which cannot overflow.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            JAX arrays with the shapes along their first axis. For most methods they are the raw
            rows of `describe`, and for `fused` a dictionary. If the method appends a shape's size
            to its features, the result is a pair of those inputs and the logarithms of the sizes.
            For a network on meshes, it is a `geojax.nn.MeshBatch`.

        Raises:
            DataError: A shape cannot be described, or its numbers pass the range of float32.
        """
        found, pipeline = self.model.inputs_of(gather(shapes), jobs), self.model.pipeline
        if found.failures:
            raise DataError(str(found.failures[0]))
        if pipeline.takes_meshes:
            return jax.device_put(MeshBatch.of(list(found.descriptors.values)))
        values = in_memory(found.descriptors.values)
        if pipeline.transforms and isinstance(pipeline.transforms[0], Pad):
            values = pipeline.transforms[0].transform(self.state.transforms[0], values)
        if logarithms and (isinstance(values, dict) or values.min() <= 0):
            raise UsageError("logarithms=True needs a descriptor that is a row of positive numbers")
        inputs = Logarithms(jnp.asarray(np.log(values))) if logarithms else _to_device(values)
        return (inputs, jnp.asarray(found.descriptors.log_sizes)) if pipeline.keep_size else inputs

    def load(self, shape: Shape) -> Mesh:
        """Read and repair a `shape` exactly as the model does before it describes one.

        Returns:
            The mesh, on whose `vertices`, `faces` and `links` the result of `mesh_probabilities`
            agrees with that of `Model.predict`.
        """
        method = self.model.method
        options = method.loading.completed(method.descriptors[0].repair_options)
        with errors_name_shape(shape):
            stored = read_shape(shape)
            return stored if isinstance(stored, Mesh) else method.loading.loaded(stored, options)[0]

    def probabilities(self, inputs: Any) -> jax.Array:
        """Compute the calibrated class probabilities, as `Model.predict` does.

        Args:
            inputs: The descriptors of some shapes, in the form that `read` gives.

        Returns:
            A row for each shape, and a column for each of the `classes`. A model that segments
            has an axis of vertices between the two.
        """
        if not self.classes:
            raise UsageError("this model was fitted without classes: call `embed` or `mesh_embed`")
        head = self.model.pipeline.classifier
        if isinstance(head, MeshNetwork):
            logits = head.apply(self.state.head, inputs, segments=self.model.segments)
            return jax.nn.softmax(self.model.inverse_temperature * logits)
        probabilities = _traced(head, head.probabilities, self.state.head, self._features(inputs))
        return with_temperature(probabilities, self.model.inverse_temperature)

    def embed(self, inputs: Any) -> jax.Array:
        """Compute the vectors by which the model ranks shapes, as `Model.describe` does.

        Args:
            inputs: The descriptors of some shapes, in the form that `read` gives.

        Returns:
            A row for each shape.
        """
        if isinstance(head := self.model.pipeline.head, MeshNetwork):
            return head.apply(self.state.head, inputs, "embed")
        features = self._features(inputs)
        vectors = _traced(head, head.transform, self.state.head, features) if head else features
        return vectors.reshape(len(vectors), -1)

    def mesh_probabilities(self, vertices: Any, faces: Any, links: Any = None) -> jax.Array:
        """Compute the class probabilities of one mesh, with derivatives by its vertices.

        The method must be one on geodesic moments (`gm`, `deepgm`, `gan`) or on eigenvalues
        (`shapedna`, `cshapedna`, `gps`, `f1`, `f2`, `f3`), or be composed from one of those.

        Args:
            vertices: The positions, of shape `(n, 3)`. Nothing is repaired here: see `load`.
            faces: The triangles, of shape `(m, 3)`.
            links: The `links` of a loaded mesh, which are needed if it has several pieces.

        Returns:
            The probability of each of the `classes`.
        """
        return self.probabilities(self._mesh_inputs(vertices, faces, links))[0]

    def mesh_embed(self, vertices: Any, faces: Any, links: Any = None) -> jax.Array:
        """Compute the vector by which the model ranks one mesh, with derivatives by its vertices.

        Args:
            vertices: The positions, as for `mesh_probabilities`.
            faces: The triangles.
            links: The `links` of a loaded mesh, which are needed if it has several pieces.

        Returns:
            The vector.
        """
        return self.embed(self._mesh_inputs(vertices, faces, links))[0]

    def _mesh_inputs(self, vertices: Any, faces: Any, links: Any) -> Any:
        """Compute one mesh's model inputs with `geojax.ops`, as a differentiable `read`."""
        row = traced_row(self.model.method, vertices, faces, links)
        return (row, traced_log_size(vertices, faces)) if self.model.pipeline.keep_size else row

    def _features(self, inputs: Any) -> Any:
        """Pass the `inputs` through the transforms, and append the sizes if the method has any."""
        pipeline, log_sizes = self.model.pipeline, None
        if pipeline.keep_size:
            if type(inputs) is not tuple:
                raise UsageError("this model takes a pair (inputs, log sizes), as `read` gives it")
            inputs, log_sizes = inputs
        takes_logarithms = pipeline.transforms and isinstance(
            pipeline.transforms[0], Whitening | AdversarialFeatures
        )
        if not isinstance(inputs, Logarithms):
            inputs = _to_device(inputs)
        elif not takes_logarithms:
            inputs = jnp.exp(inputs.values)
        for step, state in zip(pipeline.transforms, self.state.transforms, strict=True):
            if not isinstance(step, Pad):  # `read` has applied that
                inputs = _traced(step, step.transform, state, inputs)
        if log_sizes is None:
            return inputs
        return append_column(inputs, log_sizes - self.state.mean_log_size)


def _to_device(values: Any) -> Any:
    """Convert an array or a dictionary of arrays to JAX's, or raise `DataError` if any overflow."""
    limit = jnp.finfo(jax.dtypes.canonicalize_dtype(float)).max
    for array in arrays_in(values):
        if np.ndim(array) == 0:
            raise UsageError("the inputs need a first axis of shapes: for one shape, add [None]")
        if isinstance(array, np.ndarray) and (np.abs(array) > limit).any():
            raise DataError(
                "the descriptors pass the range of float32: call read(shapes, logarithms=True), "
                "or enable JAX's float64"
            )
    return map_arrays(jnp.asarray, values)


def _traced(part: Transform, function: Callable[[Any, Any], Any], state: Any, inputs: Any) -> Any:
    """Call a `function` of a `part`, and raise `UsageError` if it cannot take traced arrays."""
    try:
        return map_arrays(jnp.asarray, function(state, inputs))
    except _TRACING_ERRORS as error:
        named = part.function if isinstance(part, Apply) else part
        name = getattr(named, "__name__", type(named).__name__)
        raise UsageError(
            f"JAX cannot trace the part {name} of this method: write it with jax.numpy, and "
            f"without branching on its inputs or its state ({one_line(error)})"
        ) from error
