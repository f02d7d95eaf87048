"""Reading STEP and IGES, whose curved faces OpenCASCADE meshes, through cascadio."""

import re
import tempfile
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.optional import require
from geojax.mesh.io.gltf import scene_nodes
from geojax.mesh.io.gltf_data import split_container
from geojax.mesh.io.scenes import IDENTITY, ROOT, Geometry, Node, SceneGraph, count_faces, flatten
from geojax.mesh.io.step_files import REFERENCE, referenced_files
from geojax.mesh.records import RawMesh
from geojax.mesh.solids import closed_volume
from geojax.mesh.topology import vertex_components
from geojax.mesh.units import Unit

# Meshing tolerances: the chord error as a share of each edge's size, and the angle between
# neighbouring triangles in radians. These and the other thresholds were set by judgement.
_FINE = 0.001, 0.15
_COARSE = 0.01, 0.5  # for a file that is past either of the next two limits
_MAX_FINE_BYTES = 2**24  # the size of the file, with those that it refers to
_MAX_FINE_FACES = 1_000_000  # the triangles of the fine mesh
# The names that OpenCASCADE or an exporter gives to nodes that the author did not name.
_GENERIC_NAME = re.compile(r"COMPOUND|COMPSOLID|SOLID|SHELL|FACE|NAUO\d+|=>.*|Open CASCADE STEP .*")
# A solid's entity. The groups are its name and its outer shell.
_SOLID = re.compile(
    rb"=\s*(?:FACETED|MANIFOLD_SOLID)_BREP\s*\(\s*('(?:[^']|'')*')\s*,\s*(#\d+)\s*\)"
)
# The start of a face's entity.
_FACE = re.compile(rb"=\s*(?:ADVANCED_FACE|FACE_SURFACE|FACE)\s*\(")
# A number with nine decimals or more.
_LONG_NUMBER = re.compile(rb"(?<=[(,\s])-?\d+\.\d{9,}(?:[Ee][-+]?\d+)?(?=\s*[,)])")
# If faces are missing, meshing is tried again with the numbers rounded to each of these.
_RETRY_DECIMALS = (12, 9)
# A file is refused if more than this share of its faces cannot be meshed.
_MAX_MISSING_SHARE = 0.01
# The entities that define geometry or its placement, as opposed to colours or notes.
_GEOMETRY = re.compile(
    rb"(FACE|BOUND|LOOP|EDGE|SHELL|BREP|VOIDS|_POINT|_CURVE|KNOTS|_3D|OCCURRENCE|LINE|PLANE|CIRCLE"
    rb"|BREP_SHAPE_REPRESENTATION|_TRANSFORMATION)\s*\("
)

# cascadio positions the external files of an assembly, but does not mesh them. So each is replaced
# by this marker file: one triangle, whose width in metres is the file's number. The file is meshed
# separately, and its scene is attached wherever the marker ends up.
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

Tolerances = tuple[float, float]


class _MeshedScene(NamedTuple):
    """A scene graph, and the number of CAD faces that could not be meshed for it."""

    nodes: SceneGraph
    missing_faces: int = 0


def parse_step(content: bytes, others: Mapping[str, bytes]) -> RawMesh:
    """Mesh the bytes of a STEP file, in metres. `others` holds the files that it refers to."""

    def mesh_with(tolerances: Tolerances) -> _MeshedScene:
        """Mesh the file and each of its external parts, and join their scene graphs."""
        nodes, missing = _mesh_step_file("", content, tolerances)
        for file_key, other in others.items():
            try:
                part = _mesh_step_file(file_key, other, tolerances)
            except ShapeError as error:
                raise ShapeError(f"its part {file_key!r} {error}") from error
            nodes, missing = nodes | part.nodes, missing + part.missing_faces
        return _MeshedScene(nodes | {ROOT: nodes["", ROOT]}, missing)

    return _mesh_adaptively(mesh_with, len(content) + sum(map(len, others.values())), "m")


def parse_iges(content: bytes) -> RawMesh:
    """Mesh the bytes of an IGES file. The result is in millimetres, as cascadio returns it."""
    if not re.search(rb"^.{72}[SG][ \d]{7}", content[:4096], re.MULTILINE):
        raise ShapeError("is not an IGES file: it lacks the start section")
    if not re.search(rb"T[ \d]{6}\d", content[-1024:]):
        raise ShapeError("ends early: the terminate section is missing")
    if re.search(rb"^ {5}416.{64}D", content, re.MULTILINE):
        raise ShapeError("is an assembly of other IGES files: export it as one file")
    return _mesh_adaptively(partial(_run_mesher, content, "iges"), len(content), "mm")


def _mesh_adaptively(
    mesh_with: Callable[[Tolerances], _MeshedScene], size: int, unit: Unit
) -> RawMesh:
    """Mesh a CAD file finely, or coarsely if it is large, and flatten the scene into one mesh.

    `mesh_with` meshes the file at given tolerances, and `size` is the file's size in bytes.
    """
    result = mesh_with(_FINE) if size <= _MAX_FINE_BYTES else None
    if result is None or count_faces(result.nodes) > _MAX_FINE_FACES:
        result = mesh_with(_COARSE)
    if not count_faces(result.nodes):
        raise ShapeError("holds no surface: only curves, points or empty parts")
    raw = flatten(result.nodes, unit)
    return replace(raw, is_assembly=True, is_cad=True, unmeshed_faces=result.missing_faces)


def _mesh_step_file(file_key: str, content: bytes, tolerances: Tolerances) -> _MeshedScene:
    """Mesh one STEP file of an assembly into a scene graph.

    `file_key` is the file's relative path, which is empty for the main file. Each node's key is
    paired with it, so that the graphs of several files can be merged. A node that places an
    external file gets that file's root as its child.
    """
    if (start := content.find(b"ISO-10303-21", 0, 4096)) < 0:
        raise ShapeError("is not a STEP file: it does not start with ISO-10303-21")
    if b"END-ISO-10303-21" not in content:
        raise ShapeError("ends early: END-ISO-10303-21 is missing")
    _check_complete(content)
    references = referenced_files(content)
    names = list(dict.fromkeys(filter(None, references.values())))
    numbers = {name: number for number, name in enumerate(names, 1)}

    def point_to_marker(found: re.Match[bytes]) -> bytes:
        """Rewrite a file reference to name its marker, so that no other file is opened."""
        name = references[found[2]]
        is_folder = b"IDENTIFIER" in found[1]
        return found[1] + (f"'{numbers[name]}.stp'".encode() if name and not is_folder else b"''")

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for number in numbers.values():
            Path(f"{number}.stp").write_text(_MARKER.format(number))
        text = REFERENCE.sub(point_to_marker, content[start:]) if references else content[start:]
        # Read solids as plain shells: OpenCASCADE loses most faces of a solid that touches itself.
        text = _SOLID.sub(rb"=SHELL_BASED_SURFACE_MODEL(\1,(\2))", text)
        nodes, missing = _mesh_all_faces(text, tolerances)
    placed, unplaced = SceneGraph(), set(names)
    for key, node in nodes.items():
        children = [((file_key, child), transform) for child, transform in node.children]
        placed[file_key, key] = node._replace(children=children)
        if marked := _marker_number(node, len(names)):
            unplaced.discard(name := names[marked - 1])
            root = (PurePosixPath(file_key).parent / name).as_posix(), ROOT
            placed[file_key, key] = Node(PurePosixPath(name).stem, children=[(root, IDENTITY)])
    if unplaced:
        raise ShapeError(f"names the file {min(unplaced)!r}, but does not say where it belongs")
    return _MeshedScene(placed, missing)


def _mesh_all_faces(text: bytes, tolerances: Tolerances) -> _MeshedScene:
    """Mesh the `text` of a STEP file, retrying if faces are lost, and count those that stay lost.

    OpenCASCADE silently skips a face that it cannot mesh. That happens when noise in the last
    digits puts a seam edge slightly off its surface's seam, so the retries round the numbers.

    Raises:
        ShapeError: More than one face in a hundred is still missing.
    """
    declared, attempts = len(_FACE.findall(text)), []
    for decimals in (None, *_RETRY_DECIMALS):
        rounded = text if decimals is None else _round_numbers(text, decimals)
        nodes = _run_mesher(rounded, "step", tolerances).nodes
        geometries = {geometry for node in nodes.values() for geometry in node.geometries}
        missing = declared - sum(map(_count_cad_faces, geometries))
        # Healing drops faces that have no area, which leaves the solids closed.
        if missing <= 0 or all(closed_volume(g.vertices, g.faces) is not None for g in geometries):
            return _MeshedScene(nodes)
        attempts.append(_MeshedScene(nodes, missing))
    best = min(attempts, key=lambda attempt: attempt.missing_faces)
    if best.missing_faces > _MAX_MISSING_SHARE * declared:
        share = f"{best.missing_faces:,} of {declared:,} faces"
        raise ShapeError(f"has {share} that OpenCASCADE cannot mesh: export it as a mesh")
    return best


def _round_numbers(text: bytes, decimals: int) -> bytes:
    """Return the `text` of a STEP file with its long numbers rounded to that many `decimals`."""
    return _LONG_NUMBER.sub(lambda number: b"%.*f" % (decimals, float(number[0])), text)


def _count_cad_faces(geometry: Geometry) -> int:
    """Return the number of CAD faces in a meshed `geometry`.

    Each was meshed with vertices of its own, so it is one connected piece.
    """
    return len(
        np.unique(vertex_components(len(geometry.vertices), geometry.faces)[geometry.faces[:, 0]])
    )


def _check_complete(content: bytes) -> None:
    """Raise `ShapeError` if a geometric entity of a STEP file refers to one that is missing.

    OpenCASCADE would silently leave out the affected face or solid.
    """
    bare = re.sub(rb"(?s)'[^']*'|/\*.*?\*/", b"", content)
    absent = set(re.findall(rb"#(\d+)", bare)) - set(re.findall(rb"#(\d+)\s*=", bare))
    for entity in bare.split(b";") if absent else ():
        if absent.intersection(re.findall(rb"#(\d+)", entity)) and _GEOMETRY.search(entity):
            number = entity.partition(b"=")[0].strip().decode(errors="replace")
            raise ShapeError(f"is damaged: its entity {number} refers to one that it lacks")


def _marker_number(node: Node, count: int) -> int | None:
    """Return the number of the external STEP file that a `node` stands in for, or None.

    Such a node holds one marker triangle, whose width is the number, from 1 to `count`.
    """
    if not count or [len(geometry.faces) for geometry in node.geometries] != [1]:
        return None
    width, height, depth = np.ptp(node.geometries[0].vertices, axis=0)
    is_marker = np.allclose([height, depth], [1, 0]) and 0.5 < width < count + 0.5
    return round(width) if is_marker else None


def _run_mesher(
    content: bytes, kind: Literal["step", "iges"], tolerances: Tolerances
) -> _MeshedScene:
    """Mesh STEP or IGES `content` with cascadio, and return the scene with its parts' names."""
    cascadio = require("cascadio")
    glb = cascadio.load(content, kind, *tolerances, tol_relative=True, use_parallel=False)
    if not glb:
        raise ShapeError(f"holds no geometry, or is not valid {kind.upper()}")
    tree, binary = split_container(glb)
    # Prefer the mesh's name, which is the part's, to the node's, which is the instance's.
    for node in tree.get("nodes", ()):
        mesh = tree["meshes"][node["mesh"]] if "mesh" in node else {}
        names = (mesh.pop("name", ""), node.get("name", ""))
        node["name"] = next((n for n in names if n and not _GENERIC_NAME.fullmatch(n)), "")
    return _MeshedScene(scene_nodes(tree, binary, {}))
