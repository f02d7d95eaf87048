"""Telling the processes of a `jax.distributed` run apart, without importing JAX in a single one."""

import sys


def _is_distributed() -> bool:
    """Return whether this process is one of several that train together."""
    jax = sys.modules.get("jax")
    return jax is not None and jax.distributed.is_initialized() and jax.process_count() > 1


def is_first_process() -> bool:
    """Return whether this is the only process, or the one that writes for all."""
    return not _is_distributed() or sys.modules["jax"].process_index() == 0


def wait_for_all_processes() -> None:
    """Return once every process has called this."""
    if _is_distributed():
        from jax.experimental import multihost_utils

        multihost_utils.sync_global_devices("geojax")
