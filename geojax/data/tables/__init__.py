"""Read label files and tables of features.

`label_file` is the entry point for labels. It passes a Princeton `.cla` file to `class_file`, and a
CSV file or a workbook (read by `workbooks`) to `label_table`. For a table, `label_columns` finds
the header and the role of each column. `names` matches the names in any of them to shape files.

`descriptor_files` reads and writes matrices of features, with `feature_columns` for those in
tables. `numbers` parses a column of numbers as people type them.
"""
