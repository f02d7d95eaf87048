"""The `Index`: a collection that has been described once, and can then be searched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from geojax._base.errors import UsageError
from geojax._base.processes.workers import Jobs
from geojax.data.collection import Shapes, gather
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Failure
from geojax.mesh.io.archives import status_of
from geojax.mesh.io.reading import content_of
from geojax.mesh.units import Unit
from geojax.methods.models.model import Model
from geojax.methods.models.results import Matches, Stale
from geojax.pretrained.pictures import PictureKind
from geojax.pretrained.words import check_words
from geojax.retrieval.aspects import Aspect
from geojax.retrieval.dimensions import DimensionLimits, Lengths
from geojax.retrieval.gallery import Gallery, SearchOptions
from geojax.retrieval.scans.intrinsics import IntrinsicsLike, read_cameras
from geojax.retrieval.scope import Scope
from geojax.retrieval.searcher import Searcher, SearchRequest


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """A searchable collection, from `index` or `open_index`. Its length is its number of files.

    Attributes:
        model: The model that describes shapes and queries.
        seed: The seed of its fit. It is None if the model was given, and is never fitted again.
        gallery: The shapes' names and vectors.
        digests: The digest of each shape's content.
        scope: Which shapes it covers (`labels`, `exclude` and `parts`), and which further kinds
            of query it supports (`text` and `scans`).
        mounts: The folders among the shapes at which disks were mounted.
        failed: The causes of the failures that an update will not retry, each under a digest.
        versions: The versions of its descriptors for words and for scans, if it has any.
        adaptive: The names of the settings that each fit decides for the collection.
        notes: What a reader should know of the run that made it. They are not stored.
        failures: The shapes that this run left out. They are not stored.
        skipped: The files that this run passed over, since they are unchanged and failed before.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> index = geojax.index(shapes, "wks", out="index")
        >>> (ranking,) = index.search(shapes / "bird" / "bird-00.off", k=3)
        >>> all("bird" in path for path in ranking.paths)
        True
    """

    model: Model
    seed: int | None
    gallery: Gallery
    digests: list[str]
    scope: Scope = Scope()
    mounts: tuple[str, ...] = ()
    failed: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, int | str] = field(default_factory=dict)
    adaptive: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    skipped: tuple[Failure, ...] = ()

    def __len__(self) -> int:
        return len(self.digests) - len(self.gallery.parts)

    def __repr__(self) -> str:
        parts = f" and {len(self.gallery.parts):,} parts" if self.gallery.parts else ""
        return f"<{self.model.method.name} index of {len(self):,} shapes{parts}>"

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax index --json` prints, without its key `out`."""
        method, failures = self.model.method, [failure.as_json() for failure in self.failures]
        about = {"method": method.name, "shapes": len(self), "parts": len(self.gallery.parts)}
        return about | {"weights": self.model.weights, "up": method.up, "failures": failures}

    def search(
        self,
        shapes: Shapes = None,
        k: int = 10,
        *,
        text: str | Sequence[str] | None = None,
        by: Aspect | None = None,
        names: bool = True,
        picture: PictureKind | None = None,
        intrinsics: IntrinsicsLike = None,
        one_side: bool | None = None,
        size_within: float | None = None,
        min_dimensions: Lengths = None,
        max_dimensions: Lengths = None,
        include_self: bool = False,
        units: Unit | None = None,
        jobs: Jobs = None,
    ) -> Matches:
        """Find the nearest indexed shapes to each query.

        Words and pictures need an index that was made with `text`. Depth images and scans need
        that, or `scans`.

        Args:
            shapes: The queries: one, or a list of shapes, folders and pictures. A picture is a
                photo, a sketch or a 16-bit depth image, as a file or an image of Pillow's.
            k: How many results each gets.
            text: Words to search for, or a list of such queries. With `shapes`, they say how the
                results should differ from each: `"with armrests"`.
            by: `looks` finds what looks like the query, and `figure` finds the same figure in any
                pose. By default both count, with the weights that were chosen for the index.
            picture: `photo` or `sketch`, if the pictures are of that kind. By default each
                picture's kind is detected.
            names: Whether the names of files, folders and parts count in a search by words.
            intrinsics: A depth image's camera: `(fx, fy, cx, cy)` in pixels, or its file. By
                default it is the `.json` of the same name or `intrinsics.json` beside it, or
                BOP's `scene_camera.json` above it.
            one_side: Whether the shapes are scans of one side. By default that is detected.
            size_within: List only shapes whose size is within this factor of the query's.
            min_dimensions: List only shapes whose sides are at least this long, in millimetres:
                `(40, 20, 5)` or `"40x20x5"`, in any order. One or two numbers are for the longest
                sides.
            max_dimensions: Likewise, list only shapes whose sides are at most this long.
            include_self: Whether a query's own file may be among its results.
            units: The unit of the queries that declare none, if that is not the index's.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            A ranking for each query that could be read, in the order asked.
        """
        texts = [text] if isinstance(text, str) else list(text or ())
        if shapes is None and not texts:
            raise UsageError("say what to search for: a shape, a picture, or --text WORDS")
        for words in texts:
            check_words(words)
        camera = None if intrinsics is None else read_cameras(intrinsics)
        if picture not in (None, *get_args(PictureKind)):
            raise UsageError(f"picture must be photo or sketch, not {picture!r}")
        limits = DimensionLimits.of(min_dimensions, max_dimensions)
        options = SearchOptions(k, size_within, include_self, limits, by)
        request = SearchRequest(options, texts, names, camera, one_side, picture, jobs)
        queries, gallery = gather([] if shapes is None else shapes), self.gallery
        found, listed = self._searcher.search(queries, request, self.model.in_units(units))
        files = sorted({gallery.rows_of_file(row).start for row in listed})
        stale = {gallery.path(row): state for row in files if (state := self._staleness(row))}
        note = f"{len(stale):,} results have moved or changed: run `geojax index` again"
        return replace(found, stale=stale, notes=found.notes + (note,) * bool(stale))

    @cached_property
    def _searcher(self) -> Searcher:
        """The `Searcher` of this index. It is built once, so that queries share its caches."""
        return Searcher(self.gallery, self.digests, self.versions, self.scope.parts, self.model)

    def _staleness(self, row: int) -> Stale | None:
        """Return whether the file of this `row` is `missing` or has `changed`, or None if
        neither.
        """
        if self.gallery.root is None:
            return None
        path = self.gallery.path(row)
        if not status_of(Path(path)):
            return "missing"
        now = digest_if_readable(path) or ""
        return None if content_of(now) == content_of(self.digests[row]) else "changed"
