"""Running functions in other processes.

`pool` holds the one pool of local processes. `workers` maps a function over many tasks on it, or
on a Dask `cluster`, and `background` runs one long call on it. `isolation` guards against native
code that crashes or hangs. `lifetime` ties every such process to its parent.
"""
