"""Detecting what a shape's file holds besides its surface, such as colours or print settings.

The readers ignore all that, so deleting one of two files with the same surface could lose
something. A file whose format cannot be checked is assumed to hold extra content.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from geojax._base.files import digest_of
from geojax.mesh.io.formats import FORMATS
from geojax.mesh.io.gltf_data import split_container
from geojax.mesh.io.reading import ShapeFile, content_of
from geojax.mesh.records import RawMesh

# The PLY properties that only describe the surface.
_PLY_GEOMETRY = {b"x", b"y", b"z", b"nx", b"ny", b"nz", b"vertex_index", b"vertex_indices"}
# The members of a 3MF archive that hold only models, packaging or a thumbnail.
_3MF_GEOMETRY = re.compile(r".*(\.model|\.rels|/)|\[content_types\]\.xml|.*thumbnail.*")
# The remaining patterns find the kind of extra content that each is named after.
_3MF_SETTINGS = re.compile(rb"slic3rpe:|cura:|paint_|BambuStudio", re.IGNORECASE)
_3MF_CREDITS = re.compile(rb'name="(Designer|Description|Copyright|LicenseTerms)"[^>/]*>[^<]')
_3MF_COLOURS = re.compile(rb"<(\w+:)?(basematerials|colorgroup|texture2d)\b")
_STEP_COLOURS = re.compile(rb"(?:COLOUR_RGB|DRAUGHTING_PRE_DEFINED_COLOUR)\s*\(([^)]*)\)")
_STEP_NOTES = re.compile(
    rb"DRAUGHTING_CALLOUT|DIMENSIONAL_(SIZE|LOCATION)|GEOMETRIC_TOLERANCE|DESCRIPTIVE_REPRESENTATION"
)
_IGES_COLOURS_AND_NOTES = re.compile(rb"^ +(314|212|406)\b.{64}D", re.MULTILINE)


class Extra(NamedTuple):
    """One kind of content that a file holds besides its surface.

    Attributes:
        what: A description for the user, such as `colours`.
        identity: A value that is equal for two files only if this content is the same in both. It
            is empty if the description says everything.
    """

    what: str
    identity: str = ""


def extras_of(file: ShapeFile, raw: RawMesh) -> frozenset[Extra]:
    """Return all that a `file` holds besides the triangles of its `raw` mesh."""
    name, identity = FORMATS[file.format].name, content_of(file.digest)
    finder = _EXTRA_FINDERS.get(name, lambda _: [f"{name} data that is not compared"])
    extras = {Extra(what, identity) for what in finder(file.content)}
    if name == "STEP":
        extras.update(_step_extras(file))
    if len(names := sorted({part.name for part in raw.parts})) > 1:
        extras.add(Extra("named parts", ascii(names)))
    flags = {"the exact CAD surfaces": raw.is_cad, "polygons": raw.polygons, "its unit": raw.unit}
    return frozenset(extras | {Extra(what) for what, has in flags.items() if has})


def _stl_extras(content: bytes) -> Iterator[str]:
    """Yield a description of each extra in an STL file: face colours, or several named solids."""
    declared, count = int.from_bytes(content[80:84], "little"), (len(content) - 84) // 50
    if 0 < declared <= count or b"facet" not in content[:1024].lower().replace(b"\0", b""):
        records = np.frombuffer(content, np.uint8, 50 * min(declared or count, count), 84)
        attributes = records.reshape(-1, 50)[:, 48:]
        # Some programs fill the two attribute bytes with spaces, which are not a colour.
        if b"COLOR=" in content[:80] or not np.isin(attributes, [0, ord(" ")]).all():
            yield "colours"
    elif content.lower().count(b"endsolid") > 1:
        yield "named parts"


def _obj_extras(content: bytes) -> Iterator[str]:
    """Yield a description of each extra in an OBJ file, such as colours, curves or materials."""
    content = b"\n" + content.replace(b"\r", b"\n")
    if re.search(rb"\n[ \t]*v(?:[ \t]+[^\s#]+){6}", content):
        yield "colours"
    if re.search(rb"\n[ \t]*vt[ \t]", content):
        yield "texture coordinates"
    if re.search(rb"\n[ \t]*(l|p|curv|surf)[ \t]", content):
        yield "lines or curves"
    for key, what in ((b"usemtl", "materials"), (b"o", "named parts"), (b"g", "named parts")):
        if len(set(re.findall(rb"\n[ \t]*%b[ \t]+([^\n]+)" % key, content))) > 1:
            yield what


def _ply_extras(content: bytes) -> Iterator[str]:
    """Yield a description of the properties of a PLY file that are not geometry, if it has any."""
    header = content.partition(b"end_header")[0]
    if names := set(re.findall(rb"property[^\r\n]*?(\S+)[ \t]*[\r\n]", header)) - _PLY_GEOMETRY:
        yield "colours" if any(b"red" in name for name in names) else "values at its vertices"


def _off_extras(content: bytes) -> Iterator[str]:
    """Yield `colours` if an OFF file's keyword or last line shows more than geometry."""
    lines = [words for line in content.splitlines() if (words := line.partition(b"#")[0].split())]
    last = lines[-1]
    has_more = last[0].isdigit() and len(last) > max(int(last[0]) + 1, 3)
    if has_more or re.match(rb"(ST|C)N?C?OFF", lines[0][0]):
        yield "colours"


def _3mf_extras(content: bytes) -> Iterator[str]:
    """Yield a description of each extra in a 3MF file: colours, credits or print settings."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        models = b"".join(archive.read(name) for name in names if name.lower().endswith(".model"))
    if _3MF_COLOURS.search(models):
        yield "colours"
    if _3MF_CREDITS.search(models):
        yield "credits or a description"
    others = [name for name in names if not _3MF_GEOMETRY.fullmatch(name.lower())]
    if _3MF_SETTINGS.search(models) or any("texture" not in name.lower() for name in others):
        yield "print settings"


def _gltf_extras(content: bytes) -> Iterator[str]:
    """Yield a description of each extra in a glTF file: materials, animation or cameras."""
    tree = split_container(content)[0]
    primitives = [entry for mesh in tree.get("meshes", ()) for entry in mesh.get("primitives", ())]
    attributes = {name for entry in primitives for name in entry.get("attributes", ())}
    if tree.get("materials") or attributes - {"POSITION", "NORMAL"}:
        yield "colours or materials"
    if tree.get("animations") or tree.get("skins") or any("targets" in p for p in primitives):
        yield "an animation"
    if tree.get("cameras") or len(tree.get("scenes", ())) > 1:
        yield "cameras or further scenes"


def _iges_extras(content: bytes) -> Iterator[str]:
    """Yield a description of the colours or notes in an IGES file, if it has any."""
    if _IGES_COLOURS_AND_NOTES.search(content):
        yield "colours or notes"


def _step_extras(file: ShapeFile) -> Iterator[Extra]:
    """Yield the extras of a STEP file: its solids, and any colours, tolerances or notes.

    Two exports of one part differ at least in the date in their header. So each extra is identified
    by its own content, and not by the digest of the whole file.
    """
    content = b"".join([file.content, *file.others.values()])
    yield Extra("STEP's solids")
    if colours := sorted({b"".join(entry.split()) for entry in _STEP_COLOURS.findall(content)}):
        yield Extra("colours", digest_of(colours))
    if _STEP_NOTES.search(content):
        yield Extra("tolerances or notes", digest_of([content.partition(b"ENDSEC")[2]]))


# For each format's name, the function that describes the extra content in a file's bytes.
_EXTRA_FINDERS: Mapping[str, Callable[[bytes], Iterable[str]]] = {
    "STL": _stl_extras,
    "OBJ": _obj_extras,
    "PLY": _ply_extras,
    "OFF": _off_extras,
    "3MF": _3mf_extras,
    "glTF": _gltf_extras,
    "IGES": _iges_extras,
    "STEP": lambda _: (),  # `_step_extras` finds these, with identities of their own
}
