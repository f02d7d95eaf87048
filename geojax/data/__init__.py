"""Collections of shapes: their files, labels and splits, and their descriptors in bulk.

`collection` opens a folder or a list of shapes as a `Collection`, which `records` defines. It
uses `listing` and `exclusions` to find the files, and takes their labels from their `folders` or
from a label file, which `tables` reads. `measurements` joins the shapes to a table of many columns.

`splits` divides a collection into training and test parts, and `extraction` computes descriptors
for all its shapes. `generated` makes synthetic collections.
"""
