"""Compute the descriptors of many shapes, in worker processes and through the cache.

`extract.extract` is the entry point. It looks each shape up in the `cache`, sends the others to
workers as `tasks`, and returns the `results`. `readout` then stacks their arrays for a method.
"""
