"""Keeping the meshes of large CAD files in the cache: each pass over one would take minutes."""

import json
from contextlib import suppress
from dataclasses import replace

import numpy as np

from geojax._base.errors import StorageError
from geojax._base.files import cache_folder
from geojax.data.extraction.cache import Cache, Entry
from geojax.mesh.io.formats import FORMATS
from geojax.mesh.io.reading import ShapeFile, parse
from geojax.mesh.records import Part, RawMesh
from geojax.mesh.repair.report import Repairs

_LEAST_BYTES = 2**19


def parse_once(file: ShapeFile) -> RawMesh:
    """As `parse`, but a large STEP or IGES `file` is meshed only if the cache lacks its mesh."""
    if FORMATS[file.format].name not in ("STEP", "IGES") or file.size < _LEAST_BYTES:
        return parse(file)
    cache = Cache(cache_folder(), {"descriptor": "mesh", "version": 2})
    if entry := cache.find(file.digest):
        unit, rounding, holes, rows = json.loads(entry.arrays["about"].tobytes())
        parts = tuple(Part(*row[:-2], range(*row[-2:])) for row in rows)  # type: ignore[call-arg]
        vertices, faces = entry.arrays["vertices"], entry.arrays["faces"].astype(np.int64)
        bare = RawMesh(vertices, faces, parts=parts, unit=unit, rounding=rounding)
        return replace(bare, is_assembly=True, is_cad=True, unmeshed_faces=holes)
    raw = parse(file)
    spans = [[*part[:-1], part.faces.start, part.faces.stop] for part in raw.parts]
    about = [raw.unit, raw.rounding, raw.unmeshed_faces, spans]
    arrays = {
        "vertices": raw.vertices,
        "faces": raw.faces.astype(np.int32),
        "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
    }
    with suppress(StorageError):  # a cluster's worker may have no cache
        cache.store(Entry(file.digest, arrays, Repairs()))
    return raw
