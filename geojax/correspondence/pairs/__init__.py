"""Dense maps between two shapes that bend, in the numbering of their files: `geojax.match`."""
