"""Answer the queries of a search, each according to its kind: shape, words, picture or scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geojax._base.errors import ShapeError, UsageError
from geojax._base.processes.workers import Jobs
from geojax.data.extraction.parts import FEW_PARTS
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection, Failure, log_failures
from geojax.descriptors.scan_template import ScanTemplate
from geojax.learning.neighbours.ranking import Ranking, nearest_first
from geojax.mesh.loading import Shape, file_of
from geojax.methods.models.inputs import has_ready_features
from geojax.methods.models.model import Model, check_versions
from geojax.methods.models.results import Matches
from geojax.methods.models.word_views import describe_views, word_descriptor
from geojax.pretrained.pictures import PictureKind, is_picture, read_picture
from geojax.retrieval.gallery import Gallery, SearchOptions
from geojax.retrieval.queries import Query, describe_queries
from geojax.retrieval.query_features import check_version
from geojax.retrieval.scan_queries import views_of_depth_image, views_of_shape
from geojax.retrieval.scans.intrinsics import Cameras
from geojax.retrieval.scans.partial_views import PartialView

if TYPE_CHECKING:
    from geojax.retrieval.word_search import WordScores, WordSearch

# A scan fits nothing if its mean distance from the nearest shape is above this share of its radius.
# Set by judgement; no tuning set is on record.
_MAX_SCAN_MISFIT = 0.035
_NEEDS_INDEX = "{} needs an index that was made for it: run `geojax index` with --{}"


class SearchRequest(NamedTuple):
    """The arguments of `Index.search` other than its shapes."""

    options: SearchOptions
    texts: Sequence[str]
    use_names: bool
    cameras: Cameras | None
    one_side: bool | None
    picture: PictureKind | None
    jobs: Jobs


class _Query(NamedTuple):
    """One query: its `position` among those asked, its `name`, and its `shape` or picture."""

    position: int
    name: str
    shape: Shape


class _Answer(NamedTuple):
    """The `ranking` for the query at that `position`, and the gallery's `rows` that it lists."""

    position: int
    ranking: Ranking
    rows: list[int]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Searcher:
    """Answers the queries of one index.

    Attributes:
        gallery: The index's shapes.
        digests: The digest of each of them.
        versions: The versions of the index's descriptors for words and scans.
        has_parts: Whether the parts of files are indexed too.
        model: The index's model.
    """

    gallery: Gallery
    digests: Sequence[str]
    versions: Mapping[str, int | str]
    has_parts: bool
    model: Model

    def search(
        self, asked: Collection, request: SearchRequest, model: Model
    ) -> tuple[Matches, set[int]]:
        """Answer the `request` for the shapes and pictures that are `asked` for, in their order.

        The `model` is the index's own, set to the unit of the queries.

        Returns:
            The rankings, and the gallery's rows that they list.
        """
        answers, failures, whole_shapes = list[_Answer](), list[Failure](), list[_Query]()
        for position, member in enumerate(asked.members):
            name = str(member.shape) if file_of(member.shape) else f"query {position}"
            query = _Query(position, name, member.shape)
            try:
                answer = self._picture_answers if is_picture(query.shape) else self._scan_answers
                found = answer(query, request)
            except ShapeError as error:
                failures.append(Failure(name, str(error)))
                log_failures(failures[-1:])
            else:
                answers += found
                whole_shapes += [] if found else [query]
        for text in () if asked.members or asked.failures else request.texts:
            scores = self._word_search.score_text(text, use_names=request.use_names)
            answers.append(self._rank_scores(_Query(0, "", None), text, scores, request))

        answer_shapes = self._shape_and_text_answers if request.texts else self._shape_answers
        shapes = asked.select([query.position for query in whole_shapes])
        found, report = answer_shapes(shapes, whole_shapes, request, model)
        answers = sorted(answers + found, key=lambda answer: answer.position)
        notes = (*report.notes, *(note for answer in answers for note in answer.notes))
        rankings = tuple(answer.ranking for answer in answers)
        matches = Matches(rankings, tuple(dict.fromkeys(notes)), (*report.failures, *failures))
        return matches, {row for answer in answers for row in answer.rows}

    def _picture_answers(self, query: _Query, request: SearchRequest) -> list[_Answer]:
        """Answer a depth image, or a photo or a sketch once for each text that goes with it."""
        if (picture := read_picture(query.shape, request.picture)).kind == "depth":
            views, notes = views_of_depth_image(query.shape, picture.pixels, request.cameras)
            return [self._rank_scan(query, views, notes, request)]
        is_grey = picture.kind == "sketch" or not np.ptp(picture.pixels, axis=2).any()
        if request.cameras and (is_grey or "views" not in self.gallery.additions):
            raise ShapeError("has 8 bits or colours, and a depth image needs 16 bits or floats")
        texts, score = tuple(request.texts) or (None,), self._word_search.score_picture
        query = query._replace(shape=None)
        return [self._rank_scores(query, text, score(picture, text), request) for text in texts]

    def _scan_answers(self, query: _Query, request: SearchRequest) -> list[_Answer]:
        """Answer a mesh or a cloud if it is a scan of one side. A whole shape gets no answer."""
        if request.one_side:
            return [self._rank_scan(query, views_of_shape(query.shape, is_known=True), (), request)]
        options = request.options
        must_be_whole = (
            request.one_side is False or request.texts or options.size_within or options.by
        )
        if must_be_whole or "codes" not in self.gallery.additions:
            return []
        is_indexed = digest_if_readable(query.shape) in self._row_by_digest
        if is_indexed or not (views := views_of_shape(query.shape, is_known=False)):
            return []
        note = f"took {query.name} for a scan of one side: --whole searches for it as a shape"
        return [self._rank_scan(query, views, (note,), request)]

    def _shape_answers(
        self, shapes: Collection, queries: list[_Query], request: SearchRequest, model: Model
    ) -> tuple[list[_Answer], Matches]:
        """Rank the gallery for each query that is a whole shape, by descriptor distance.

        The `Matches` that is returned with the answers holds only notes and failures.
        """
        gallery = self.gallery.by(by := request.options.by)
        embedded = self._stored_queries(shapes, model, gallery)
        report = Matches((), shapes.notes, shapes.failures)
        if embedded is None or (shapes.failures and not embedded):
            check_versions(model.versions, model.method)
            found = describe_queries(model, shapes, request.jobs, parts=self.has_parts, by=by)
            embedded, report = found.descriptors, Matches((), found.notes, found.failures)
        answers = []
        for query in embedded:
            position, name, _ = queries[query.position]
            nearest = gallery.nearest(query, request.options)
            fits = gallery.fits(query, nearest, request.options)
            ranking = gallery.ranking(name, nearest, fits=fits)
            answers.append(_Answer(position, ranking, list(nearest)))
        notes = gallery.size_notes(model.method, [q.name for q in queries], request.options)
        notes += gallery.order_notes(by) if answers else ()
        return answers, replace(report, notes=report.notes + notes)

    def _shape_and_text_answers(
        self, shapes: Collection, queries: list[_Query], request: SearchRequest, model: Model
    ) -> tuple[list[_Answer], Matches]:
        """Answer each of the whole `shapes` with each text that says how results should differ."""
        if not shapes.members:
            log_failures(shapes.failures)
            return [], Matches((), shapes.notes, shapes.failures)
        score = self._word_search.score_shape
        found = describe_views(model.method, shapes, request.jobs)
        answers = [
            self._rank_scores(queries[index], text, score(views, text), request)
            for index, views in zip(found.indices, found.descriptors, strict=True)
            for text in request.texts
        ]
        return answers, Matches((), found.notes, found.failures)

    def _rank_scan(
        self,
        query: _Query,
        views: list[PartialView],
        notes: tuple[str, ...],
        request: SearchRequest,
    ) -> _Answer:
        """Rank the shapes by how closely a scan fits them, trying each of its possible `views`."""
        from geojax.retrieval.scans.matching import scan_distances  # slow to import

        if "codes" not in self.gallery.additions:
            kind = "a search by a depth image or a scan"
            raise UsageError(_NEEDS_INDEX.format(kind, "scans or --text"))
        if request.texts or request.options.size_within or request.options.by:
            raise UsageError("a depth image or a scan takes no --text, --size-within or --by")
        check_version(self.versions, ScanTemplate())
        allowed = self._allowed_rows(query.shape, request.options)
        nearest = scan_distances(views, self.gallery.additions, request.options.k, allowed)
        fits = min(nearest.values(), default=1) < _MAX_SCAN_MISFIT
        ranking = self.gallery.ranking(query.name, nearest, fits=fits)
        return _Answer(query.position, ranking, list(nearest), notes)

    def _rank_scores(
        self, query: _Query, text: str | None, scores: "WordScores", request: SearchRequest
    ) -> _Answer:
        """Rank the shapes by the `scores` of a query in words or pictures."""
        if request.options.size_within:
            raise UsageError("words and pictures have no size, so they take no --size-within")
        if request.options.by:
            raise UsageError("--by is for a query that is a shape, without --text")
        order = nearest_first(distances := scores.distances)
        allowed = self._allowed_rows(query.shape, request.options)
        rows = order[allowed[order]][: request.options.k].tolist()
        nearest = dict(zip(rows, distances[rows].tolist(), strict=True))
        name = " + ".join(filter(None, (query.name, text)))
        ranking = self.gallery.ranking(name, nearest, fits=scores.fits)
        return _Answer(query.position, replace(ranking, words=text), rows)

    def _allowed_rows(self, shape: Shape, options: SearchOptions) -> np.ndarray:
        """Return a mask of the rows that may be results: of the right size, and not the query."""
        allowed, file = self.gallery.within(options.dimensions), file_of(shape)
        if file and not options.include_self:
            allowed[self.gallery.rows_of_path(file)] = False
        return allowed

    def _stored_queries(
        self, shapes: Collection, model: Model, gallery: Gallery
    ) -> list[Query] | None:
        """Return queries made of the `gallery`'s vectors, or None if any shape is not indexed."""
        queries = []
        for position, member in enumerate(shapes.members):
            file = file_of(member.shape)
            row = self._row_by_digest.get(digest_if_readable(member.shape)) if file else None
            if row is None or model is not self.model or has_ready_features(model.method):
                return None
            rows = list(gallery.rows_of_file(row))
            rows = [row] if row in gallery.parts or len(rows) > 1 + FEW_PARTS else rows
            embedding = gallery.ranker.gallery.select(rows)
            queries.append(Query(position, file, embedding, gallery.radii[rows]))
        return queries

    @cached_property
    def _row_by_digest(self) -> dict[str | None, int]:
        """The gallery's row for each digest."""
        return {digest: row for row, digest in enumerate(self.digests)}

    @cached_property
    def _word_search(self) -> "WordSearch":
        """The scorer for words and pictures. It is an error if the index was made without them."""
        if "views" not in self.gallery.additions:
            raise UsageError(_NEEDS_INDEX.format("a search by words or a picture", "text"))
        from geojax.retrieval.word_search import WordSearch  # slow to import

        check_version(self.versions, descriptor := word_descriptor(self.model.method))
        return WordSearch(self.gallery, descriptor.encoder)
