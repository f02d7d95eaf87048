"""The `Gallery`: the shapes that a query is compared with, and the search among their vectors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, count, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from geojax._base.errors import UsageError, check_count, check_size_factor
from geojax._base.files import real_path
from geojax._base.processes.workers import Jobs
from geojax.data.collection import Shapes, gather
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.learning.neighbours.ranking import Ranking
from geojax.methods.contract import Method
from geojax.methods.models.model import Model
from geojax.methods.models.results import Matches
from geojax.methods.pipeline import PerShape
from geojax.retrieval.aspects import TWO_ORDERS_NOTE, Aspect, aspect_ranker, check_aspect
from geojax.retrieval.dimensions import DimensionLimits
from geojax.retrieval.queries import Query, describe_queries
from geojax.retrieval.rules import PLAIN_RULES, SearchRules

# A file holds a part of the query only if it is among this many nearest shapes to that part.
# It bounds the work of a search, and is not tuned.
_PART_CANDIDATES = 64
# The fewest shapes among which a mesh may be said to fit nothing. Rows are centred on their
# collection, so in a smaller one even near copies can have a low cosine.
_MIN_JUDGED = 30
# The number of results that are tried before nothing is said to fit, however few are listed.
_FIT_CANDIDATES = 64
# The most shapes on which the usual cosine of neighbours is measured.
_FIT_SAMPLE = 2048


@dataclass(frozen=True)
class SearchOptions:
    """The options of a search, as in `Index.search`. They are checked when they are built."""

    k: int
    size_within: float | None
    include_self: bool
    dimensions: DimensionLimits = DimensionLimits()
    by: Aspect | None = None

    def __post_init__(self) -> None:
        check_count("k", self.k)
        check_size_factor(self.size_within, example=1.2)
        check_aspect(self.by)


@dataclass(frozen=True, eq=False)
class Gallery:
    """The shapes that are searched, with their vectors. Each file's row is followed by its parts'.

    Attributes:
        root: The folder that the names are under, or None if they stand as they are.
        names: The name of each shape's file.
        radii: Each shape's radius of gyration, in millimetres.
        ranker: Their vectors, ready for queries.
        parts: The name of each shape that is a part, by its row.
        additions: Further arrays with a row for each shape. See `QueryFeatures`.
        has_two_orders: Whether the shapes' looks and their figures sort them in different ways.
        rules: How words and pictures are scored, and when nothing is said to fit.
    """

    root: Path | None
    names: Sequence[str]
    radii: PerShape
    ranker: Ranker
    parts: Mapping[int, str] = field(default_factory=dict)
    additions: Mapping[str, np.ndarray] = field(default_factory=dict)
    has_two_orders: bool = False
    rules: SearchRules = PLAIN_RULES

    def by(self, aspect: Aspect | None) -> "Gallery":
        """Return the gallery that ranks by one `aspect` alone, or this one for None."""
        if aspect is None:
            return self
        if aspect not in self._by_aspect:
            ranker = aspect_ranker(aspect, self.additions, self.ranker)
            self._by_aspect[aspect] = replace(self, ranker=ranker)
        return self._by_aspect[aspect]

    def order_notes(self, aspect: Aspect | None) -> tuple[str, ...]:
        """Return a note if no `aspect` is chosen, though the two give different orders."""
        return (TWO_ORDERS_NOTE,) if self.has_two_orders and aspect is None else ()

    def within(self, limits: DimensionLimits) -> Bool[np.ndarray, " gallery"]:
        """Return a mask of the shapes whose dimensions are within the `limits`."""
        if not limits.is_set:
            return np.ones(len(self.names), bool)
        if "dimensions" not in self.additions:
            raise UsageError("this index holds no dimensions yet: run `geojax index` again")
        return limits.allows(self.additions["dimensions"])

    def path(self, row: int) -> str:
        """Return the full path of the file that holds the shape in this `row`."""
        return str(self.root / self.names[row]) if self.root else self.names[row]

    def rows_of_file(self, row: int) -> range:
        """Return the rows of the file that holds the shape in this `row`: the whole and its
        parts.
        """
        start = next(other for other in count(row, -1) if other not in self.parts)
        return range(start, next(other for other in count(row + 1) if other not in self.parts))

    def rows_of_path(self, path: Path) -> list[int]:
        """Return the rows of the file at this `path`, also where it is indexed through a link."""
        own_path = real_path(path)
        named = (
            other
            for other, name in enumerate(self.names)
            if name.endswith((own_path.name, path.name))
        )
        return [other for other in named if real_path(self.path(other)) == own_path]

    def nearest(self, query: Query, options: SearchOptions) -> dict[int, float]:
        """Return the distances of the shapes that are nearest to a `query`, by row, nearest
        first.
        """
        found = self._nearest_to_row(query, 0, options.k, options)
        for row, distance in self._files_with_all_parts(query, options).items():
            if distance < min(found.get(other, np.inf) for other in self.rows_of_file(row)):
                found[row] = distance
        return dict(sorted(found.items(), key=itemgetter(1))[: options.k])

    def fits(self, query: Query, found: Mapping[int, float], options: SearchOptions) -> bool:
        """Return whether a shape is about as like the `query` as indexed neighbours usually are.

        The shapes that were `found` with these `options` are tried first.
        """

        def has_fit(rows: Iterable[int]) -> bool:
            cosines = self.ranker.gallery.vectors[list(rows)] @ query.embedding.vectors.T
            return not cosines.size or bool(cosines.max() >= self._min_cosine)

        if self._min_cosine == -np.inf:
            return True
        return has_fit(found) or has_fit(self.nearest(query, replace(options, k=_FIT_CANDIDATES)))

    def ranking(self, name: str, distances: Mapping[int, float], *, fits: bool = True) -> Ranking:
        """Return the `Ranking` for the query of that `name`, given the `distances` by row."""
        paths, parts = tuple(map(self.path, distances)), tuple(map(self.parts.get, distances))
        tops, dimensions = (
            tuple(map(tuple, array[list(distances)].tolist())) if array is not None else ()
            for array in map(self.additions.get, ("top", "dimensions"))
        )
        values = tuple(distances.values())
        return Ranking(name, paths, values, parts, fits, tops=tops, dimensions=dimensions)

    def size_notes(
        self, method: Method, names: Sequence[str], options: SearchOptions
    ) -> tuple[str, ...]:
        """Return notes on the units of the files, if the `method` or the `options` use sizes."""
        uses_size = options.size_within or method.keeps_size
        return method.loading.size_notes([*names, *self.names]) if uses_size else ()

    @cached_property
    def _min_cosine(self) -> float:
        """The least cosine with a query at which a shape fits it, or −∞ if that is not judged."""
        rules, graph, vectors = self.rules, self.ranker.graph, self.ranker.gallery.vectors
        if rules.min_cosine_share is None or graph is None or len(vectors) < _MIN_JUDGED:
            return -np.inf
        rows = np.arange(0, len(vectors), 1 + len(vectors) // _FIT_SAMPLE)
        usual = np.median(np.sum(vectors[rows] * vectors[graph.neighbours[rows, 0]], axis=1))
        return max(rules.min_cosine_share * float(usual), rules.min_cosine)

    @cached_property
    def _by_aspect(self) -> dict[Aspect, "Gallery"]:
        """The galleries that `by` has built so far."""
        return {}

    def _nearest_to_row(
        self, query: Query, query_row: int, k: int, options: SearchOptions
    ) -> dict[int, float]:
        """Return the distances of the `k` shapes that are nearest to one row of a query, by row.

        It applies the `options`, which leave out other sizes and the query's own file.
        """
        vectors, fingerprints = query.embedding.select([query_row])
        # Rounded as the gallery is, so that a shape of it is at no distance from itself.
        asked = Embedding(vectors.astype(self.ranker.gallery.vectors.dtype), fingerprints)
        allowed = self.within(options.dimensions)
        if options.size_within:
            log_ratios = np.log(self.radii / query.radii[query_row])
            allowed &= np.abs(log_ratios) <= np.log(options.size_within)
        own_path = None if options.include_self or query.file is None else real_path(query.file)
        wanted = max(k, self.ranker.settings.own_size_candidates) + bool(own_path)
        while True:
            rows, distances = self.ranker.nearest(asked, wanted, allowed)
            found = dict(zip(rows.tolist(), distances.tolist(), strict=True))
            itself = [row for row in found if own_path and real_path(self.path(row)) == own_path]
            if len(itself) <= 1:
                others = {row: found[row] for row in found if row not in itself}
                return dict(islice(self._own_size_first(others, asked, query.radii[query_row]), k))
            for row in itself:
                allowed[self.rows_of_file(row)] = False

    def _own_size_first(
        self, found: dict[int, float], asked: Embedding, radius: float
    ) -> Iterable[tuple[int, float]]:
        """Reorder the results so that copies of the query at its own size come first.

        An M3 screw has the shape of an M6 screw, but another export of the M3 is the better match.
        The distances are raised where needed, so that they still increase.
        """
        known, rows = self.ranker.gallery.fingerprints, np.array(list(found), int)
        settings = self.ranker.settings
        if not settings.own_size_first or known is None or asked.fingerprints is None:
            return found.items()
        separations = np.linalg.norm(known[rows] - asked.fingerprints, axis=1)
        is_near = separations < settings.same_shape_distance
        is_own_size = np.abs(np.log(self.radii[rows] / radius)) < settings.same_size_tolerance
        order = rows[np.argsort(~(is_near & is_own_size), kind="stable")].tolist()
        return zip(order, accumulate(map(found.__getitem__, order), max), strict=True)

    def _files_with_all_parts(self, query: Query, options: SearchOptions) -> dict[int, float]:
        """Score the files that contain every part of the query, however the parts are laid out.

        Each part of the query is matched to its nearest shape in a file, and the file's distance is
        the largest of those. The file is listed under the row that matches the query's largest
        part.
        """
        shared: dict[int, tuple[int, float]] = {}
        for number, query_row in enumerate(1 + np.argsort(-query.radii[1:], kind="stable")):
            nearest: dict[int, tuple[int, float]] = {}
            for row, distance in self._nearest_to_row(
                query, query_row, _PART_CANDIDATES, options
            ).items():
                nearest.setdefault(self.rows_of_file(row).start, (row, distance))
            both = (file for file in shared if file in nearest)
            farther = {f: (shared[f][0], max(shared[f][1], nearest[f][1])) for f in both}
            shared = farther if number else nearest
        return dict(shared.values())


def search_shapes(
    model: Model, queries: Shapes, shapes: Shapes, options: SearchOptions, jobs: Jobs
) -> Matches:
    """Search a gallery of `shapes` that is built for this call alone. This is `Model.search`."""
    known = model.inputs_of(gather(shapes), jobs, fingerprints=True)
    known.require_some()
    ranker = Ranker.of(model.embed(known.descriptors), model.pipeline.ranking)
    gallery = Gallery(None, known.paths, np.asarray(known.descriptors.radii), ranker)
    asked = describe_queries(model, listed := gather(queries), jobs, parts=False)
    paths = listed.names
    names = [paths[q.position] if q.file else f"query {q.position}" for q in asked.descriptors]
    nearest = (gallery.nearest(query, options) for query in asked.descriptors)
    query_notes = dict.fromkeys(asked.notes + gallery.size_notes(model.method, names, options))
    notes = known.notes + tuple(f"queries: {note}" for note in query_notes)
    rankings = tuple(map(gallery.ranking, names, nearest))
    return Matches(rankings, notes, asked.failures + known.failures)
