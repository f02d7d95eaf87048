"""The cache of the meshes of CAD files, which can take minutes each to tessellate."""

from dataclasses import replace

import numpy as np

from geojax._base.cache import Cache
from geojax.mesh.io.formats import FORMATS
from geojax.mesh.io.reading import ShapeFile, parse
from geojax.mesh.records import Part, RawMesh

# Raise this when the contents of an entry change.
_VERSION = 3


def parse_once(file: ShapeFile) -> RawMesh:
    """Parse a `file` as `parse` does, using the cache for the mesh of a STEP or IGES file."""
    if FORMATS[file.format].name not in ("STEP", "IGES"):
        return parse(file)
    cache = Cache("meshes", {"version": _VERSION})
    if entry := cache.get(file.digest):
        rows, fields = entry.metadata["parts"], entry.metadata["fields"]
        parts = tuple(Part(*row[:-2], range(*row[-2:])) for row in rows)  # type: ignore[call-arg]
        mesh = RawMesh(entry.arrays["vertices"], entry.arrays["faces"].astype(np.int64), **fields)
        return replace(mesh, parts=parts, is_assembly=True, is_cad=True)
    raw = parse(file)
    cache.try_put(  # a cluster's worker may have no cache
        file.digest,
        {"vertices": raw.vertices, "faces": raw.faces.astype(np.int32)},
        parts=[[*part[:-1], part.faces.start, part.faces.stop] for part in raw.parts],
        fields={"unit": raw.unit, "rounding": raw.rounding, "unmeshed_faces": raw.unmeshed_faces},
    )
    return raw
