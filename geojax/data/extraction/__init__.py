"""Computing descriptors of many shapes: the cache, worker processes and Dask."""
