"""File readers, which give a file's vertices, triangles, parts and unit without any repair.

`reading` is the entry point, and `formats` names the parser of each extension.
"""
