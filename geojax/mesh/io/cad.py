"""Reading STEP and IGES, whose curved faces OpenCASCADE meshes, through cascadio."""

import re
import tempfile
from collections.abc import Callable, Hashable, Mapping
from contextlib import chdir
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

import cascadio
import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.gltf import scene_nodes
from geojax.mesh.io.gltf_data import split_container
from geojax.mesh.io.scenes import IDENTITY, ROOT, Geometry, Node, flatten, placed_faces
from geojax.mesh.io.step_files import REFERENCE, named_files
from geojax.mesh.records import RawMesh
from geojax.mesh.solids import closed_volume
from geojax.mesh.topology import pieces
from geojax.mesh.units import Unit

# The chord error as a share of each edge's size, and the angle between triangles in radians.
_FINE, _COARSE = (0.001, 0.15), (0.01, 0.5)
_MOST_FINE_BYTES, _MOST_FINE_FACES = 2**24, 1_000_000
_UNNAMED = re.compile(r"COMPOUND|COMPSOLID|SOLID|SHELL|FACE|NAUO\d+|=>.*|Open CASCADE STEP .*")
_SOLID = re.compile(
    rb"=\s*(?:FACETED|MANIFOLD_SOLID)_BREP\s*\(\s*('(?:[^']|'')*')\s*,\s*(#\d+)\s*\)"
)
_FACE = re.compile(rb"=\s*(?:ADVANCED_FACE|FACE_SURFACE|FACE)\s*\(")
_LONG_NUMBER = re.compile(rb"(?<=[(,\s])-?\d+\.\d{9,}(?:[Ee][-+]?\d+)?(?=\s*[,)])")
_FEWER_DECIMALS = (12, 9)
_MAX_MISSING_SHARE = 0.01
_GEOMETRY = re.compile(
    rb"(FACE|BOUND|LOOP|EDGE|SHELL|BREP|VOIDS|_POINT|_CURVE|KNOTS|_3D|OCCURRENCE|LINE|PLANE|CIRCLE"
    rb"|BREP_SHAPE_REPRESENTATION|_TRANSFORMATION)\s*\("
)

# cascadio places the other files of an assembly, but meshes none. So each is replaced by this
# triangle, whose width in metres is its number, and its own mesh then takes that one's place.
_MARKER = """ISO-10303-21; HEADER;
FILE_DESCRIPTION((''),'2;1'); FILE_NAME('','',(''),(''),'','','');
FILE_SCHEMA(('AP242_MANAGED_MODEL_BASED_3D_ENGINEERING_MIM_LF')); ENDSEC; DATA;
#1=APPLICATION_CONTEXT(''); #2=PRODUCT_CONTEXT('',#1,''); #3=PRODUCT('','','',(#2));
#4=PRODUCT_DEFINITION_FORMATION('','',#3); #5=PRODUCT_DEFINITION_CONTEXT('',#1,'');
#6=PRODUCT_DEFINITION('','',#4,#5); #7=PRODUCT_DEFINITION_SHAPE('','',#6);
#8=(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT($,.METRE.));
#9=(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT((#8))
REPRESENTATION_CONTEXT('','')); #10=COORDINATES_LIST('',3,((0.,0.,0.),({}.,0.,0.),(0.,1.,0.)));
#11=TRIANGULATED_FACE('',#10,3,(),$,(),((1,2,3))); #12=TESSELLATED_SHELL('',(#11),$);
#13=TESSELLATED_SHAPE_REPRESENTATION('',(#12),#9); #14=SHAPE_DEFINITION_REPRESENTATION(#7,#13);
ENDSEC; END-ISO-10303-21;
"""

Nodes = dict[Hashable, Node]
Tolerances = tuple[float, float]


class _Meshed(NamedTuple):
    """A scene graph, and the number of CAD faces that could not be meshed for it."""

    nodes: Nodes
    missing_faces: int = 0


def parse_step(content: bytes, others: Mapping[str, bytes]) -> RawMesh:
    """Mesh the bytes of a STEP file, with those of the `others` that it names, in metres."""

    def meshed(tolerances: Tolerances) -> _Meshed:
        nodes, missing = _step_nodes("", content, tolerances)
        for place, other in others.items():
            try:
                own = _step_nodes(place, other, tolerances)
            except ShapeError as error:
                raise ShapeError(f"its part {place!r} {error}") from error
            nodes, missing = nodes | own.nodes, missing + own.missing_faces
        return _Meshed(nodes | {ROOT: nodes["", ROOT]}, missing)

    return _assembled(meshed, len(content) + sum(map(len, others.values())), "m")


def parse_iges(content: bytes) -> RawMesh:
    """Mesh the bytes of an IGES file, in millimetres: cascadio leaves those as they are."""
    if not re.search(rb"^.{72}[SG][ \d]{7}", content[:4096], re.MULTILINE):
        raise ShapeError("is not an IGES file: it lacks the start section")
    if not re.search(rb"T[ \d]{6}\d", content[-1024:]):
        raise ShapeError("ends early: the terminate section is missing")
    if re.search(rb"^ {5}416.{64}D", content, re.MULTILINE):
        raise ShapeError("is an assembly of other IGES files: export it as one file")
    return _assembled(lambda limits: _Meshed(_meshed(content, "iges", limits)), len(content), "mm")


def _assembled(meshed: Callable[[Tolerances], _Meshed], size: int, unit: Unit) -> RawMesh:
    """A part is meshed finely. A large assembly is not, since it would have too many triangles."""
    fine = meshed(_FINE) if size <= _MOST_FINE_BYTES else None
    nodes, missing = (
        fine if fine and placed_faces(fine.nodes) <= _MOST_FINE_FACES else meshed(_COARSE)
    )
    if not placed_faces(nodes):
        raise ShapeError("holds no surface: only curves, points or empty parts")
    return replace(flatten(nodes), unit=unit, is_assembly=True, is_cad=True, unmeshed_faces=missing)


def _step_nodes(place: str, content: bytes, tolerances: Tolerances) -> _Meshed:
    """One file's nodes, with its `place` in each key. They lead on to other files' roots."""
    if (start := content.find(b"ISO-10303-21", 0, 4096)) < 0:
        raise ShapeError("is not a STEP file: it does not start with ISO-10303-21")
    if b"END-ISO-10303-21" not in content:
        raise ShapeError("ends early: END-ISO-10303-21 is missing")
    _check_complete(content)
    references = named_files(content)
    names = list(dict.fromkeys(filter(None, references.values())))
    numbers = {name: number for number, name in enumerate(names, 1)}

    def renamed(found: re.Match[bytes]) -> bytes:
        """So the library opens no file but the markers."""
        name = references[found[2]]
        is_folder = b"IDENTIFIER" in found[1]
        return found[1] + (f"'{numbers[name]}.stp'".encode() if name and not is_folder else b"''")

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for number in numbers.values():
            Path(f"{number}.stp").write_text(_MARKER.format(number))
        text = REFERENCE.sub(renamed, content[start:]) if references else content[start:]
        # Making a solid of a shell that touches itself loses most of its faces.
        nodes, missing = _meshed_whole(
            _SOLID.sub(rb"=SHELL_BASED_SURFACE_MODEL(\1,(\2))", text), tolerances
        )
    placed, unplaced = Nodes(), set(names)
    for key, node in nodes.items():
        children = [((place, child), to) for child, to in node.children]
        placed[place, key] = node._replace(children=children)
        if marked := _marker_number(node, len(names)):
            unplaced.discard(name := names[marked - 1])
            root = (PurePosixPath(place).parent / name).as_posix(), ROOT
            placed[place, key] = Node(PurePosixPath(name).stem, children=[(root, IDENTITY)])
    if unplaced:
        raise ShapeError(f"names the file {min(unplaced)!r}, but does not say where it belongs")
    return _Meshed(placed, missing)


def _meshed_whole(text: bytes, tolerances: Tolerances) -> _Meshed:
    """Mesh the `text` of a STEP file, and count the faces that are left out.

    OpenCASCADE passes over a face that it cannot mesh, and says nothing. That happens where noise
    in the last digits puts a seam just off its surface's own, so the numbers are then rounded.

    Raises:
        ShapeError: More than one face in a hundred is still missing.
    """
    declared, attempts = len(_FACE.findall(text)), []
    for decimals in (None, *_FEWER_DECIMALS):
        nodes = _meshed(text if decimals is None else _rounded(text, decimals), "step", tolerances)
        geometries = {geometry for node in nodes.values() for geometry in node.geometries}
        missing = declared - sum(map(_face_count, geometries))
        # Healing drops faces that have no area, which leaves the solids closed.
        if missing <= 0 or all(map(_is_closed, geometries)):
            return _Meshed(nodes)
        attempts.append(_Meshed(nodes, missing))
    best = min(attempts, key=lambda attempt: attempt.missing_faces)
    if best.missing_faces > _MAX_MISSING_SHARE * declared:
        raise ShapeError(
            f"has {best.missing_faces:,} of {declared:,} faces that OpenCASCADE cannot mesh: "
            "export it as a mesh"
        )
    return best


def _rounded(text: bytes, decimals: int) -> bytes:
    return _LONG_NUMBER.sub(lambda number: b"%.*f" % (decimals, float(number[0])), text)


def _face_count(geometry: Geometry) -> int:
    """Return the number of CAD faces in a `geometry`. Each was meshed with vertices of its own."""
    return len(np.unique(pieces(len(geometry.vertices), geometry.faces)[geometry.faces[:, 0]]))


def _is_closed(geometry: Geometry) -> bool:
    return closed_volume(geometry.vertices, geometry.faces) is not None


def _check_complete(content: bytes) -> None:
    """The library leaves out a face or a solid that lacks an entity, and says nothing."""
    bare = re.sub(rb"(?s)'[^']*'|/\*.*?\*/", b"", content)
    absent = set(re.findall(rb"#(\d+)", bare)) - set(re.findall(rb"#(\d+)\s*=", bare))
    for entity in bare.split(b";") if absent else ():
        if absent.intersection(re.findall(rb"#(\d+)", entity)) and _GEOMETRY.search(entity):
            number = entity.partition(b"=")[0].strip().decode(errors="replace")
            raise ShapeError(f"is damaged: its entity {number} refers to one that it lacks")


def _marker_number(node: Node, count: int) -> int | None:
    if not count or [len(geometry.faces) for geometry in node.geometries] != [1]:
        return None
    width, height, depth = np.ptp(node.geometries[0].vertices, axis=0)
    return (
        round(width) if np.allclose([height, depth], [1, 0]) and 0.5 < width < count + 0.5 else None
    )


def _meshed(content: bytes, kind: Literal["step", "iges"], tolerances: Tolerances) -> Nodes:
    glb = cascadio.load(content, kind, *tolerances, tol_relative=True, use_parallel=False)
    if not glb:
        raise ShapeError(f"holds no geometry, or is not valid {kind.upper()}")
    tree, binary = split_container(glb)
    # A node is named for its place in the assembly, and its mesh for the part.
    for node in tree.get("nodes", ()):
        mesh = tree["meshes"][node["mesh"]] if "mesh" in node else {}
        names = (mesh.pop("name", ""), node.get("name", ""))
        node["name"] = next((name for name in names if name and not _UNNAMED.fullmatch(name)), "")
    return scene_nodes(tree, binary, {})
