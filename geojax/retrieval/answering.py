"""Answering the queries of a search, each by its kind: shapes, words, pictures and scans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geojax._base.errors import ShapeError, UsageError
from geojax._base.processes.workers import Jobs
from geojax.data.extraction.extract import extract
from geojax.data.extraction.parts import FEW_PARTS
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection, Failure, log_failures
from geojax.learning.neighbours.ranking import Ranking, nearest_first
from geojax.mesh.loading import Shape, file_of
from geojax.methods.models.gallery import Gallery, SearchOptions
from geojax.methods.models.inputs import has_ready_features
from geojax.methods.models.model import Model, check_versions
from geojax.methods.models.queries import Query, describe_queries
from geojax.methods.models.results import Matches
from geojax.pretrained.pictures import is_picture, read_picture
from geojax.retrieval.by_scan import depth_sides, shape_sides
from geojax.retrieval.scans.intrinsics import Cameras
from geojax.retrieval.scans.sides import Side

if TYPE_CHECKING:
    from geojax.retrieval.by_words import Scores, WordSearch

_POOR_MISFIT = 0.035
_NEEDS = "{} needs an index that was made for it: run `geojax index` with --{}"


class Request(NamedTuple):
    """What a search was given besides its shapes, as `Index.search` names it."""

    options: SearchOptions
    texts: Sequence[str]
    use_names: bool
    cameras: Cameras | None
    one_side: bool | None
    jobs: Jobs


class _Answer(NamedTuple):
    """A `ranking` for the query at that `place`, and the `rows` that it lists."""

    place: int
    ranking: Ranking
    rows: list[int]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Searcher:
    """An index's `gallery` with the `digests` of its shapes.

    `versions` are those of its further descriptors, and it `has_parts` if it takes them.
    """

    gallery: Gallery
    digests: Sequence[str]
    versions: Mapping[str, int | str]
    has_parts: bool
    model: Model

    def search(self, asked: Collection, request: Request, model: Model) -> tuple[Matches, set[int]]:
        """Answer the `request` for the shapes and pictures that are `asked` for, in their order.

        The `model` is the index's own, in the queries' unit.

        Returns:
            The rankings, and the rows that they list.
        """
        answers, failures, wholes = list[_Answer](), list[Failure](), []
        names = [
            str(m.shape) if file_of(m.shape) else f"query {n}" for n, m in enumerate(asked.members)
        ]
        for place, member in enumerate(asked.members):
            try:
                own = list(self._other_kind(place, names[place], member.shape, request))
            except ShapeError as error:
                failures.append(Failure(names[place], str(error)))
                log_failures(failures[-1:])
            else:
                answers += own
                wholes += [] if own else [place]
        if not (asked.members or asked.failures):
            scores = (
                self._words.words(text, use_names=request.use_names) for text in request.texts
            )
            answers += (
                self._ranked(0, "", text, own, None, request)
                for text, own in zip(request.texts, scores, strict=True)
            )

        by_kind = self._with_words if request.texts else self._alone
        found, about = by_kind(asked.select(wholes), [names[p] for p in wholes], request, model)
        answers += (answer._replace(place=wholes[answer.place]) for answer in found)
        answers.sort(key=lambda answer: answer.place)
        notes = (*about.notes, *(note for answer in answers for note in answer.notes))
        matches = Matches(
            tuple(a.ranking for a in answers),
            tuple(dict.fromkeys(notes)),
            (*about.failures, *failures),
        )
        return matches, {row for answer in answers for row in answer.rows}

    def _other_kind(
        self, place: int, name: str, query: Shape, request: Request
    ) -> Iterator[_Answer]:
        """The answers for a picture or a scan. A whole shape has none."""
        if is_picture(query):
            if (picture := read_picture(query)).kind == "depth":
                yield self._scanned(
                    place,
                    name,
                    query,
                    *depth_sides(query, picture.pixels, request.cameras),
                    request,
                )
                return
            is_grey = picture.kind == "sketch" or not np.ptp(picture.pixels, axis=2).any()
            if request.cameras and (is_grey or "views" not in self.gallery.additions):
                raise ShapeError("has 8 bits or colours, and a depth image needs 16 bits or floats")
            for text in tuple(request.texts) or (None,):
                scores = self._words.picture(picture, text)
                yield self._ranked(place, name, text, scores, None, request)
        elif request.one_side:
            yield self._scanned(place, name, query, shape_sides(query, is_known=True), (), request)
        elif self._may_be_scan(query, request) and (sides := shape_sides(query, is_known=False)):
            note = f"took {name} for a scan of one side: --whole searches for it as a shape"
            yield self._scanned(place, name, query, sides, (note,), request)

    def _may_be_scan(self, query: Shape, request: Request) -> bool:
        is_whole = request.one_side is False or request.texts or request.options.size_within
        is_possible = "codes" in self.gallery.additions and not is_whole
        return is_possible and digest_if_readable(query) not in self._rows

    def _scanned(
        self,
        place: int,
        name: str,
        query: Shape,
        sides: list[Side],
        notes: tuple[str, ...],
        request: Request,
    ) -> _Answer:
        from geojax.descriptors.scan_template import ScanTemplate
        from geojax.retrieval.additions import check_version
        from geojax.retrieval.scans.matching import scan_distances

        if "codes" not in self.gallery.additions:
            raise UsageError(
                _NEEDS.format("a search by a depth image or a scan", "scans or --text")
            )
        if request.texts or request.options.size_within:
            raise UsageError("a depth image or a scan takes no --text and no --size-within")
        check_version(self.versions, ScanTemplate())
        allowed = self._allowed(query, request.options)
        found = scan_distances(sides, self.gallery.additions, request.options.k, allowed)
        ranking = self.gallery.ranking(
            name, found, fits=min(found.values(), default=1) < _POOR_MISFIT
        )
        return _Answer(place, ranking, list(found), notes)

    def _alone(
        self, shapes: Collection, names: list[str], request: Request, model: Model
    ) -> tuple[list[_Answer], Matches]:
        """The answers for whole shapes, and the notes and the failures."""
        queries, about = self._indexed(shapes, model), Matches((), shapes.notes, shapes.failures)
        if queries is None or (shapes.failures and not queries):
            check_versions(model.versions, model.method)
            found = describe_queries(
                model.method,
                model.state,
                shapes,
                request.jobs,
                supervised=bool(model.classes),
                parts=self.has_parts,
            )
            queries, about = found.descriptors, Matches((), found.notes, found.failures)
        answers = []
        for query in queries:
            nearest = self.gallery.nearest(query, request.options)
            answers.append(
                _Answer(
                    query.place, self.gallery.ranking(names[query.place], nearest), list(nearest)
                )
            )
        notes = self.gallery.size_notes(model.method, names, request.options)
        return answers, replace(about, notes=about.notes + notes)

    def _with_words(
        self, shapes: Collection, names: list[str], request: Request, model: Model
    ) -> tuple[list[_Answer], Matches]:
        """As `_alone`, for each shape with each text."""
        from geojax.methods.models.naming import word_descriptor

        if not shapes.members:
            log_failures(shapes.failures)
            return [], Matches((), shapes.notes, shapes.failures)
        words, method = self._words, model.method
        found = extract(shapes, [word_descriptor(method)], method.loading, request.jobs)
        answers = [
            self._ranked(
                place,
                names[place],
                text,
                words.shape(arrays["features"], text),
                shapes.members[place].shape,
                request,
            )
            for place, arrays in zip(found.indices, found.descriptors, strict=True)
            for text in request.texts
        ]
        return answers, Matches((), found.notes, found.failures)

    def _ranked(
        self,
        place: int,
        name: str,
        text: str | None,
        scores: "Scores",
        shape: Shape,
        request: Request,
    ) -> _Answer:
        if request.options.size_within:
            raise UsageError("words and pictures have no size, so they take no --size-within")
        order = nearest_first(distances := scores.distances)
        rows = order[self._allowed(shape, request.options)[order]][: request.options.k].tolist()
        nearest = dict(zip(rows, distances[rows].tolist(), strict=True))
        ranking = self.gallery.ranking(
            " + ".join(filter(None, (name, text))), nearest, fits=scores.fits
        )
        return _Answer(place, replace(ranking, words=text), rows)

    def _allowed(self, query: Shape, options: SearchOptions) -> np.ndarray:
        allowed, file = np.ones(len(self.digests), bool), file_of(query)
        if file and not options.include_self:
            allowed[self.gallery.rows_of_path(file)] = False
        return allowed

    def _indexed(self, asked: Collection, model: Model) -> list[Query] | None:
        """If all that is `asked` for is indexed, the queries: nothing need be described then."""
        queries, gallery = [], self.gallery
        for place, member in enumerate(asked.members):
            file = file_of(member.shape)
            row = self._rows.get(digest_if_readable(member.shape)) if file else None
            if row is None or model is not self.model or has_ready_features(model.method):
                return None
            rows = list(gallery.rows_of_file(row))
            rows = [row] if row in gallery.parts or len(rows) > 1 + FEW_PARTS else rows
            queries.append(
                Query(place, file, gallery.ranker.gallery.select(rows), gallery.radii[rows])
            )
        return queries

    @cached_property
    def _rows(self) -> dict[str | None, int]:
        return {digest: row for row, digest in enumerate(self.digests)}

    @cached_property
    def _words(self) -> "WordSearch":
        if "views" not in self.gallery.additions:
            raise UsageError(_NEEDS.format("a search by words or a picture", "text"))
        from geojax.methods.models.naming import word_descriptor
        from geojax.retrieval.additions import check_version
        from geojax.retrieval.by_words import WordSearch

        check_version(self.versions, descriptor := word_descriptor(self.model.method))
        return WordSearch(self.gallery, descriptor.encoder)
