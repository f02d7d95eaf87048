"""Compiling with little optimisation, for tests that run a large program on small arrays."""

import jax


def jit_quickly(function):
    """Return `jax.jit(function)`, with the code generator's optimisations off."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})
