"""Statistics on a collection of shapes: a morphospace, permutation tests and outliers.

`variables` turns the columns of a table into groups and numbers, and `features` gives a row of
features for each shape. `normalisation` checks whether size carries any information. `column_tests`
then tests each variable with `permutation`, `outliers` finds unusual shapes, and `results` holds it
all.
"""
