"""Fitted methods, which are called models.

A `Method` is only a recipe with settings. `fitting` turns it into a `Model`, from the `inputs` of
some shapes. `storage` writes a model to a folder, and `loading` opens it again.
"""
