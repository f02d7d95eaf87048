"""Geodesic moments with the heavy part on JAX's devices. Workers build the graphs, without JAX."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays
from geojax.descriptors.moments import GeodesicMoments, combine_sums, scatter_of
from geojax.errors import ShapeError
from geojax.geometry.geodesics.distances import NOT_REACHED
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import Quadrature, quadrature
from geojax.mesh.records import Mesh

_FEWEST_VERTICES = 2048
_ROUNDS_STEP = 8
_VERTICES_PER_DEVICE = 2**16
_MESHES_PER_DEVICE = 4


@dataclass(frozen=True)
class DeviceMoments(GeodesicMoments):
    """Its numbers equal the compiled kernel's to rounding, so the two share the cache."""

    batch: ClassVar[int] = 64

    def __call__(self, mesh: Mesh) -> Arrays:
        graph = geodesic_graph(mesh)
        rule = quadrature(mesh, graph, int(self.sources))
        surface = {"areas": mesh.vertex_areas / mesh.area, "area": mesh.area}
        return {k: np.asarray(v) for k, v in (graph._asdict() | rule._asdict() | surface).items()}

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays | str]:
        import jax

        by_size = defaultdict(list)
        for place, arrays in enumerate(shapes):
            by_size[_padded_size(arrays)].append(place)
        done: dict[int, Arrays | str] = {}
        for (vertices, rounds), places in by_size.items():
            each = min(max(1, _VERTICES_PER_DEVICE // vertices), _MESHES_PER_DEVICE)
            layout = jax.local_device_count(), each
            for start in range(0, len(places), layout[0] * each):
                chosen = places[start : start + layout[0] * each]
                graphs = [_padded(shapes[p], vertices, rounds, int(self.sources)) for p in chosen]
                slots = np.resize(np.arange(len(chosen)), layout)
                # Whitening would amplify float32's rounding.
                with jax.enable_x64(True):
                    stacked = jax.tree.map(lambda *a, slots=slots: np.array(a)[slots], *graphs)
                    sums = [np.concatenate(np.asarray(a)) for a in _compiled(self.moments)(stacked)]
                for slot, place in enumerate(chosen):
                    done[place] = self._described(shapes[place], *(a[slot] for a in sums))
        return [done[place] for place in range(len(shapes))]

    def _described(
        self, arrays: Arrays, at_vertices: np.ndarray, at_sources: np.ndarray, reached: np.bool_
    ) -> Arrays | str:
        if not reached:
            return NOT_REACHED
        rule, areas = Quadrature(*(arrays[name] for name in Quadrature._fields)), arrays["areas"]
        signatures = combine_sums(
            at_vertices.T[: len(areas)], at_sources.T[: len(rule.sources)], rule
        )
        try:
            return {"scatter": scatter_of(signatures, areas, float(arrays["area"]), self)}
        except ShapeError as error:
            return str(error)


@cache
def _compiled(moments: int) -> Callable[..., Any]:
    import jax

    from geojax.nn.relaxation import power_sums

    return jax.pmap(jax.vmap(partial(power_sums, count=moments)))


def _padded_size(arrays: Arrays) -> tuple[int, int]:
    """Few sizes, so few compilations."""
    vertices = max(_FEWEST_VERTICES, 1 << (len(arrays["areas"]) - 1).bit_length())
    return vertices, -(-len(arrays["lengths"]) // (vertices * _ROUNDS_STEP)) * _ROUNDS_STEP


def _padded(arrays: Arrays, vertices: int, rounds: int, sources: int) -> Any:
    from geojax.nn.relaxation import PaddedGraph

    def filled(array: np.ndarray, size: int) -> np.ndarray:
        return np.pad(array, (0, size - len(array)))

    own = np.repeat(np.arange(len(arrays["areas"]), dtype=np.uint32), np.diff(arrays["starts"]))
    # A vertex's arcs fall in different rounds, so that a round has few writes to one place.
    owners, neighbours, lengths = (
        filled(column, vertices * rounds).reshape(vertices, rounds).T
        for column in (own, arrays["neighbours"], arrays["lengths"])
    )
    rule = (filled(arrays[name], sources) for name in ("sources", "weights"))
    parts: Any = (
        owners,
        neighbours,
        lengths,
        arrays["unit"],
        filled(arrays["areas"], vertices),
        *rule,
    )
    return PaddedGraph._make(parts)
