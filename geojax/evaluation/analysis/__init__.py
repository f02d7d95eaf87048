"""Statistics on a collection of shapes: a morphospace, permutation tests and outliers.

`variables` turns the columns of a table into groups and numbers, and `specimens` gives a row of
features for each shape: a method's `features`, or the superimposed points of `morphometrics`.
`normalisation` checks whether size carries any information. `column_tests` then tests each variable
with `permutation`, `effect_maps` says where it acts, `outliers` finds unusual shapes, and `results`
holds it all.
"""
