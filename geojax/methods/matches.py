"""The result of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from geojax.datasets.records import Failure
from geojax.neighbours.ranking import Ranking

Stale = Literal["missing", "changed"]

_REMARKS = {"missing": "moved or missing", "changed": "changed since it was indexed"}


@dataclass(frozen=True)
class Matches(Sequence[Ranking]):
    """A ranking for each query that could be described. It is also the sequence of those.

    `stale` has the results of an index whose files are no longer as they were indexed.
    """

    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    stale: Mapping[str, Stale] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rankings)

    def __getitem__(self, place: Any) -> Any:
        return self.rankings[place]

    def remark(self, path: str) -> str:
        """What people are told of a stale result; nothing for the others."""
        return _REMARKS[self.stale[path]] if path in self.stale else ""

    def as_json(self) -> list[dict[str, Any]]:
        def result(path: str, distance: float) -> dict[str, Any]:
            mark = {"stale": self.stale[path]} if path in self.stale else {}
            return {"path": path, "distance": distance, **mark}

        return [
            {"query": ranking.query, "results": list(map(result, ranking.paths, ranking.distances))}
            for ranking in self.rankings
        ]
