"""Calling the host's sparse solvers from JAX, under `jit`, `vmap` and differentiation."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array

from geojax._base.errors import ShapeError, UsageError
from geojax.ops.surface import Surface

# It takes an `Unpadded` mesh and further NumPy arrays, and returns a pytree of NumPy arrays.
HostFunction = Callable[..., Any]


def on_host(function: HostFunction, types: Any, surface: Surface, *arrays: Array) -> Any:
    """Run a NumPy `function` on a surface without its padding. The result has no derivative.

    Under `vmap` it runs on one mesh after another. Where nothing is traced it is called directly,
    so that its errors keep their types.

    Args:
        function: What to run, on the `Unpadded` surface and the `arrays`.
        types: The pytree of the results' shapes and types, as `jax.ShapeDtypeStruct`.
        surface: The mesh.
        *arrays: The function's further arguments.
    """

    def run(surface: Surface, *arrays: np.ndarray) -> Any:
        try:
            results = function(surface.unpadded(), *arrays)
        except ShapeError as error:
            raise ShapeError(f"the mesh: {error}") from error
        return jax.tree.map(lambda kind, result: np.asarray(result, kind.dtype), types, results)

    arguments = (surface, *arrays)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments)):
        cpu, default = (partial(way, run, types) for way in (_call_on_buffers, _call_on_copies))
        call = jax.custom_jvp(lambda *a: jax.lax.platform_dependent(*a, cpu=cpu, default=default))
        call.defjvp(_refuse_second_derivative)
        return call(*arguments)
    return jax.tree.map(jnp.asarray, run(*jax.tree.map(np.asarray, arguments)))


def linear_on_host(
    apply: HostFunction,
    transpose: HostFunction,
    result: jax.ShapeDtypeStruct,
    surface: Surface,
    *arrays: Array,
) -> Array:
    """Like `on_host`, for a function that is linear in the last of the `arrays`.

    Reverse mode runs the `transpose` of the function in place of `apply`. JAX takes such a pair
    only as the solver of a square system, so both vectors are padded to one length. The system's
    own matrix would serve only second derivatives, and the identity stands in for it.
    """
    *fixed, argument = arrays
    given = jax.ShapeDtypeStruct(argument.shape, argument.dtype)
    length = max(given.size, result.size)

    def to_vector(array: Array) -> Array:
        return jnp.pad(array.ravel(), (0, length - array.size))

    def from_vector(vector: Array, kind: jax.ShapeDtypeStruct) -> Array:
        return vector[: kind.size].reshape(kind.shape)

    def forwards(_: Any, vector: Array) -> Array:
        return to_vector(on_host(apply, result, surface, *fixed, from_vector(vector, given)))

    def backwards(_: Any, vector: Array) -> Array:
        return to_vector(on_host(transpose, given, surface, *fixed, from_vector(vector, result)))

    solution = jax.lax.custom_linear_solve(lambda x: x, to_vector(argument), forwards, backwards)
    return from_vector(solution, result)


def _call_on_buffers(run: Callable[..., Any], types: Any, *arguments: Any) -> Any:
    """Call `run` from a computation on the CPU, on that computation's own memory.

    `jax.pure_callback` would hand the copying of large arguments to the CPU's pool of threads. It
    then waits for ever if callbacks occupy all of those, as a single one does on a single core.
    """

    def fill(_: Any, outputs: Any, *buffers: Any) -> None:
        results = run(*jax.tree.map(np.asarray, buffers))
        jax.tree.map(lambda output, result: np.copyto(np.asarray(output), result), outputs, results)

    return buffer_callback(fill, types, vmap_method="sequential")(*arguments)


def _call_on_copies(run: Callable[..., Any], types: Any, *arguments: Any) -> Any:
    """Call `run` on the host from a computation on an accelerator, through `jax.pure_callback`.

    `types` is a pytree of the shapes and dtypes of its results.

    Arrays travel as their raw bytes. A callback may run on another thread, where `with
    jax.enable_x64()` does not hold, and JAX would there round float64 to float32.
    """
    leaves, structure = jax.tree.flatten(arguments)
    leaves = [jnp.asarray(leaf) for leaf in leaves]
    kinds = [(leaf.dtype, leaf.shape) for leaf in leaves]

    def run_on_bytes(*buffers: Array) -> Any:
        arrays = [
            np.asarray(buffer).view(dtype).reshape(shape)
            for buffer, (dtype, shape) in zip(buffers, kinds, strict=True)
        ]
        return jax.tree.map(_bytes_of, run(*jax.tree.unflatten(structure, arrays)))

    sizes = jax.tree.map(lambda t: jax.ShapeDtypeStruct((t.size * t.dtype.itemsize,), "u1"), types)
    buffers = jax.pure_callback(
        run_on_bytes, sizes, *map(_bytes_of, leaves), vmap_method="sequential"
    )
    return jax.tree.map(lambda t, buffer: buffer.view(t.dtype).reshape(t.shape), types, buffers)


def _bytes_of(array: Any) -> Any:
    """Return a NumPy or JAX `array` as a flat array of its bytes."""
    return array.ravel().view("u1")


def _refuse_second_derivative(*_: Any) -> NoReturn:
    """Raise the error for differentiating a host's result, which only a second derivative does."""
    raise UsageError("spectra and geodesics have first derivatives only, so no Hessian")
