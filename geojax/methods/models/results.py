"""The results of a model's calls: descriptors, predictions, estimates and search matches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from jaxtyping import Float

from geojax._base.files import PathLike
from geojax._base.outputs import descriptors_output
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Failure
from geojax.data.tables.descriptor_files import DescriptorFile
from geojax.learning.neighbours.ranker import Embedding, RankingSettings
from geojax.learning.neighbours.ranking import Ranking

Stale = Literal["missing", "changed"]

_STALE_REMARKS = {"missing": "moved or missing", "changed": "changed since it was indexed"}


@dataclass(frozen=True, eq=False, repr=False)
class DescriptorRows(Descriptors[np.ndarray]):
    """The result of `describe`. It also has `paths`, `indices`, `repairs`, `notes` and `failures`.

    Attributes:
        descriptors: A row for each path. Vectors for several views are concatenated.
        method: The method's name.
        kind: `raw` for the descriptor as it is defined, and `scored` for what shapes are ranked by.
        ranking: How scored rows are compared: their `metric`, and the `neighbours` of re-ranking.
        embedding: The same rows, with their fingerprints, in the form that a search takes.
        arrays: The same numbers before they were flattened: for example, of shape (paths, 128, 3)
            if your function returns 128 points.
    """

    method: str
    kind: Literal["raw", "scored"]
    ranking: RankingSettings
    embedding: Embedding
    arrays: np.ndarray

    @classmethod
    def of(
        cls, found: Descriptors, embedding: Embedding, method: str, ranking: RankingSettings | None
    ) -> Self:
        """Build the rows of the shapes that were `found`. Without a `ranking` they are raw."""
        vectors = embedding.vectors
        return cls(
            descriptors=vectors if vectors.ndim == 2 else vectors.reshape(len(vectors), -1),
            method=method,
            kind="scored" if ranking else "raw",
            ranking=ranking or RankingSettings(),
            embedding=embedding,
            arrays=vectors,
            **found.shape_fields(),
        )

    def __repr__(self) -> str:
        rows, columns = self.descriptors.shape
        return f"<{rows:,} × {columns:,} {self.kind} descriptors of {self.method}>"

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a `.npz` or `.csv` at `path`. Another file is replaced only with `overwrite`."""
        with descriptors_output(Path(path), overwrite).writing() as scratch:
            self.as_file().write(scratch)

    def as_file(self) -> DescriptorFile:
        """Return the rows as a `DescriptorFile`, which is what `save` writes and `score` reads."""
        vectors, fingerprints = self.embedding
        views = vectors.shape[1] if vectors.ndim > 2 else 0
        paths, digests = np.array(self.paths), np.array(self.digests)
        return DescriptorFile(
            self.descriptors, paths, digests, self.kind, self.ranking, views, fingerprints
        )


@dataclass(frozen=True, eq=False)
class Predictions:
    """The result of `predict` for a classifier.

    Attributes:
        paths: The shapes that could be described.
        labels: The most probable class of each.
        classes: The model's classes.
        probabilities: A row for each path, and a column for each class. They are calibrated.
        unfamiliar: Whether each shape is unlike all that the model was trained on.
        novelty: How unlike it is, on the model's own scale. Above 0 it is `unfamiliar`.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
    """

    paths: tuple[str, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    probabilities: Float[np.ndarray, "paths classes"]
    unfamiliar: tuple[bool, ...]
    novelty: Float[np.ndarray, " paths"]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def as_json(self) -> list[dict[str, Any]]:
        """Return the document that `geojax predict --json` and `geojax label --json` print."""
        probabilities = self.probabilities.max(axis=1).tolist()
        rows = zip(self.paths, self.labels, probabilities, self.unfamiliar, strict=True)
        keys = "path", "label", "probability", "unfamiliar"
        return [dict(zip(keys, row, strict=True)) for row in rows]


@dataclass(frozen=True, eq=False)
class Estimates:
    """The result of `predict` for a regression model.

    Attributes:
        paths: The shapes that could be described.
        values: The estimate for each.
        low: The lower end of its 90% interval.
        high: The upper end. The intervals hold for shapes like those that were learned.
        unfamiliar: Whether each shape is unlike all of those, in form or in size.
        novelty: How unlike it is, on the model's own scale. Above 0 it is `unfamiliar`.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
    """

    paths: tuple[str, ...]
    values: Float[np.ndarray, " paths"]
    low: Float[np.ndarray, " paths"]
    high: Float[np.ndarray, " paths"]
    unfamiliar: tuple[bool, ...]
    novelty: Float[np.ndarray, " paths"]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def as_json(self) -> list[dict[str, Any]]:
        """Return the document that `geojax predict --json` prints."""
        numbers = self.values.tolist(), self.low.tolist(), self.high.tolist()
        rows = zip(self.paths, *numbers, self.unfamiliar, strict=True)
        keys = "path", "value", "low", "high", "unfamiliar"
        return [dict(zip(keys, row, strict=True)) for row in rows]


@dataclass(frozen=True)
class Matches(Sequence[Ranking]):
    """The result of a search. It is also a sequence of its rankings.

    Attributes:
        rankings: For each query that could be described: its `query`, `paths`, `parts` and
            `distances`.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
        stale: The results whose files are `missing` or have `changed` since they were indexed.
    """

    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    stale: Mapping[str, Stale] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rankings)

    def __getitem__(self, index: Any) -> Any:
        return self.rankings[index]

    def remark(self, path: str) -> str:
        """Return the remark to show beside the result at `path` if it is stale, or an empty
        string.
        """
        return _STALE_REMARKS[self.stale[path]] if path in self.stale else ""

    def as_json(self) -> list[dict[str, Any]]:
        """Return the document that `geojax search --json` prints."""

        def result(ranking: Ranking, rank: int) -> dict[str, Any]:
            path, part = ranking.paths[rank], ranking.parts[rank]
            in_file = {} if part is None else {"part": part}
            size = {"dimensions": list(ranking.dimensions[rank])} if ranking.dimensions else {}
            staleness = {"stale": self.stale[path]} if path in self.stale else {}
            distance = ranking.distances[rank]
            return {"path": path, **in_file, "distance": distance, **size, **staleness}

        return [
            {
                "query": ranking.query,
                **({} if ranking.fits else {"fits": False}),
                "results": [result(ranking, rank) for rank in range(len(ranking.paths))],
            }
            for ranking in self.rankings
        ]
