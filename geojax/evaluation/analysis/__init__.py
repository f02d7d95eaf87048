"""Statistics on a collection of shapes: a morphospace, permutation tests and outliers."""
