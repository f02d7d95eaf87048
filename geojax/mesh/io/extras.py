"""What a shape's file holds besides its surface, such as colours or print settings.

The readers pass over all that, so two files of the same surface need not be worth the same. Where
it is not known that a file holds nothing more, it is taken to hold something.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from geojax._base.files import digest_of
from geojax.mesh.io.formats import FORMATS
from geojax.mesh.io.gltf_data import split_container
from geojax.mesh.io.reading import ShapeFile, content_of
from geojax.mesh.records import RawMesh

_PLY_GEOMETRY = {b"x", b"y", b"z", b"nx", b"ny", b"nz", b"vertex_index", b"vertex_indices"}
_3MF_GEOMETRY = re.compile(r".*(\.model|\.rels|/)|\[content_types\]\.xml|.*thumbnail.*")
_3MF_SETTINGS = re.compile(rb"slic3rpe:|cura:|paint_|BambuStudio", re.IGNORECASE)
_3MF_CREDITS = re.compile(rb'name="(Designer|Description|Copyright|LicenseTerms)"[^>/]*>[^<]')
_3MF_COLOURS = re.compile(rb"<(\w+:)?(basematerials|colorgroup|texture2d)\b")
_STEP_COLOURS = re.compile(rb"(?:COLOUR_RGB|DRAUGHTING_PRE_DEFINED_COLOUR)\s*\(([^)]*)\)")
_STEP_NOTES = re.compile(
    rb"DRAUGHTING_CALLOUT|DIMENSIONAL_(SIZE|LOCATION)|GEOMETRIC_TOLERANCE|DESCRIPTIVE_REPRESENTATION"
)
_IGES_COLOURS_AND_NOTES = re.compile(rb"^ +(314|212|406)\b.{64}D", re.MULTILINE)


class Extra(NamedTuple):
    """`what` a file holds, in words. Another holds it too if it has the same `identity`."""

    what: str
    identity: str = ""


def extras_of(file: ShapeFile, raw: RawMesh) -> frozenset[Extra]:
    """Return all that a `file` holds besides the triangles of its `raw` mesh."""
    known, identity = FORMATS[file.format], content_of(file.digest)
    held = _HELD.get(known.name, lambda _: iter([f"{known.name} data that is not compared"]))
    extras = {Extra(what, identity) for what in held(file.content)}
    if known.name == "STEP":
        extras.update(_step_extras(file))
    if len(names := sorted({part.name for part in raw.parts})) > 1:
        extras.add(Extra("named parts", ascii(names)))
    wanted = {"the exact CAD surfaces": raw.is_cad, "polygons": raw.polygons, "its unit": raw.unit}
    return frozenset(extras | {Extra(what) for what, has in wanted.items() if has})


def _stl(content: bytes) -> Iterator[str]:
    declared, count = int.from_bytes(content[80:84], "little"), (len(content) - 84) // 50
    if 0 < declared <= count or b"facet" not in content[:1024].lower().replace(b"\0", b""):
        records = np.frombuffer(content, np.uint8, 50 * min(declared or count, count), 84)
        attributes = records.reshape(-1, 50)[:, 48:]
        # Some programs pad with spaces.
        if b"COLOR=" in content[:80] or not np.isin(attributes, [0, ord(" ")]).all():
            yield "colours"
    elif content.lower().count(b"endsolid") > 1:
        yield "named parts"


def _obj(content: bytes) -> Iterator[str]:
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


def _ply(content: bytes) -> Iterator[str]:
    header = content.partition(b"end_header")[0]
    if names := set(re.findall(rb"property[^\r\n]*?(\S+)[ \t]*[\r\n]", header)) - _PLY_GEOMETRY:
        yield "colours" if any(b"red" in name for name in names) else "values at its vertices"


def _off(content: bytes) -> Iterator[str]:
    lines = [own for line in content.splitlines() if (own := line.partition(b"#")[0].split())]
    last = lines[-1]
    has_more = last[0].isdigit() and len(last) > max(int(last[0]) + 1, 3)
    if has_more or re.match(rb"(ST|C)N?C?OFF", lines[0][0]):
        yield "colours"


def _3mf(content: bytes) -> Iterator[str]:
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


def _gltf(content: bytes) -> Iterator[str]:
    tree = split_container(content)[0]
    primitives = [own for mesh in tree.get("meshes", ()) for own in mesh.get("primitives", ())]
    attributes = {name for own in primitives for name in own.get("attributes", ())}
    if tree.get("materials") or attributes - {"POSITION", "NORMAL"}:
        yield "colours or materials"
    if tree.get("animations") or tree.get("skins") or any("targets" in own for own in primitives):
        yield "an animation"
    if tree.get("cameras") or len(tree.get("scenes", ())) > 1:
        yield "cameras or further scenes"


def _iges(content: bytes) -> Iterator[str]:
    if _IGES_COLOURS_AND_NOTES.search(content):
        yield "colours or notes"


def _step_extras(file: ShapeFile) -> Iterator[Extra]:
    """Two exports of one part differ in their dates at least, so they go by what they hold."""
    content = b"".join([file.content, *file.others.values()])
    yield Extra("STEP's solids")
    if colours := sorted({b"".join(own.split()) for own in _STEP_COLOURS.findall(content)}):
        yield Extra("colours", digest_of(colours))
    if _STEP_NOTES.search(content):
        yield Extra("tolerances or notes", digest_of([content.partition(b"ENDSEC")[2]]))


_HELD: Mapping[str, Callable[[bytes], Iterator[str]]] = {
    "STL": _stl,
    "OBJ": _obj,
    "PLY": _ply,
    "OFF": _off,
    "3MF": _3mf,
    "glTF": _gltf,
    "IGES": _iges,
    "STEP": lambda _: iter(()),
}
