"""Find shapes in a collection: the stored index, every kind of query, and clustering.

`geojax.index` builds an index in four steps. `planning` lists the files and compares them with
the old index, `building` describes the new ones, fits the method and assembles the `Index`, and
`storage` writes it.

`Index.search` hands each query to the `searcher`, which ranks shapes through the `gallery`, words
and pictures through `word_search`, and partial scans through `scans`. The nearest-neighbour
algorithms themselves work on plain rows, and are in `geojax.learning.neighbours`.
"""
