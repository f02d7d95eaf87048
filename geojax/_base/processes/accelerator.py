"""Leaving a GPU or a TPU to one process. Nothing here imports JAX.

Each process that starts JAX takes most of a GPU's memory, and only one can open a TPU. So every
worker is kept to the CPU, unless its parent hands it an accelerator that the parent does not hold.
"""

import os
import sys

# The environment under which JAX leaves accelerators alone.
CPU_ONLY = {"JAX_PLATFORMS": "cpu"}


def has_started_jax() -> bool:
    """Return whether JAX has opened its devices in this process. Importing it does not do that."""
    if "jax" not in sys.modules:
        return False
    # JAX has no public way to ask without opening them. Without this one, it is safe to say yes.
    bridge = sys.modules.get("jax._src.xla_bridge")
    return getattr(bridge, "backends_are_initialized", lambda: True)()


def holds_accelerator() -> bool:
    """Return whether this process has opened a GPU or a TPU."""
    return has_started_jax() and sys.modules["jax"].default_backend() != "cpu"


def keep_to_cpu() -> None:
    """Keep JAX to the CPU in a running process, unless it has opened its devices already."""
    if has_started_jax():
        return
    os.environ.update(CPU_ONLY)
    if "jax" in sys.modules:  # it reads the environment when it is imported
        sys.modules["jax"].config.update("jax_platforms", "cpu")
