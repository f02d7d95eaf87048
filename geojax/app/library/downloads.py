"""A shape as a file to download. A worker runs this."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from urllib.parse import unquote

from geojax._base.errors import ShapeError
from geojax._base.optional import require
from geojax.app.library.shape_tasks import ShapeSpec
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.io.reading import read_file
from geojax.mesh.records import RawMesh


def download(spec: ShapeSpec) -> tuple[str, bytes]:
    """Return the name and the bytes of a file that holds a shape.

    A whole file is given as it is, in a ZIP archive if it needs other files. A part is given as
    binary STL, in millimetres.
    """
    if spec.part is not None:
        stored = spec.read()
        part = spec.loading.in_millimetres(stored) if isinstance(stored, RawMesh) else stored
        mesh = require("trimesh").Trimesh(part.vertices, part.faces, process=False)
        name = re.sub(r'[\\/:*?"<>|]', "_", f"{spec.path.stem} - {spec.part}")
        return f"{name}.stl", mesh.export(file_type="stl")
    content = read_bytes(spec.path)
    if not (others := _needed_files(spec)):
        return spec.path.name, content
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, own in {spec.path.name: content, **others}.items():
            archive.writestr(name, own)
    return f"{spec.path.stem}.zip", packed.getvalue()


def _needed_files(spec: ShapeSpec) -> dict[str, bytes]:
    """Return the files that hold more of a shape's geometry, such as a glTF file's buffers."""
    try:
        others = read_file(spec.path).others
    except ShapeError:  # a file that cannot be read can still be taken away
        return {}
    paths = {PurePosixPath(unquote(name)): content for name, content in others.items()}
    return {str(p): own for p, own in paths.items() if not (p.is_absolute() or ".." in p.parts)}
