"""Property tests of any small mesh: its reading, its repair, and the map back to its file."""

import gzip
import re
import struct
from typing import NamedTuple

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scenes import Gltf, mesh_xml, model_xml, package
from shapes import reordered, together, unwelded, write
from strategies import quick, seeds, similarities, surfaces

import geojax
from geojax._base.errors import ShapeError
from geojax.mesh.loading import from_memory, read_shape
from geojax.mesh.repair.vertex_map import vertex_map
from geojax.mesh.topology import components, drop_unused, half_edges, vertex_components


class Style(NamedTuple):
    """The choices of formatting in which writers differ, none of which changes the shape."""

    newline: str
    space: str
    number: str
    comments: bool
    blank_lines: bool
    gzipped: bool

    def numbers(self, row):
        return self.space.join(format(value, self.number) for value in row)

    def indices(self, row):
        return self.space.join(map(str, row))

    def text(self, lines, comment=""):
        end = (comment if self.comments else "") + self.newline * (1 + self.blank_lines)
        return "".join(line + end for line in lines).encode()


STYLES = st.builds(
    Style,
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    space=st.sampled_from([" ", "\t", "   "]),
    number=st.sampled_from(["", ".6f", "+.8f", ".10e", ".10E", ".12g"]),
    comments=st.booleans(),
    blank_lines=st.booleans(),
    gzipped=st.booleans(),
)


@st.composite
def meshes(draw):
    """Draw any triangles on distinct vertices. Coordinates are 64ths, which all formats keep."""
    point = st.tuples(*[st.integers(-64_000, 64_000)] * 3)
    vertices = np.array(draw(st.lists(point, min_size=3, max_size=20, unique=True))) / 64
    face = st.lists(st.integers(0, len(vertices) - 1), min_size=3, max_size=3, unique=True)
    return drop_unused(vertices, np.array(draw(st.lists(face, min_size=1, max_size=20))))


def off(vertices, faces, style):
    header = ["OFF", style.indices([len(vertices), len(faces), 0])]
    body = [*map(style.numbers, vertices), *(style.indices([3, *face]) for face in faces)]
    return style.text(header + body, " # note")


def obj(vertices, faces, style):
    lines = [f"v{style.space}{style.numbers(vertex)}" for vertex in vertices]
    lines += [f"f{style.space}{style.indices(face + 1)}" for face in faces]
    return style.text(lines, " # note")


def ply_header(encoding, vertices, faces, style):
    return [
        "ply",
        f"format {encoding} 1.0",
        *["comment neither binary nor big_endian"] * style.comments,
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header",
    ]


def text_ply(vertices, faces, style):
    body = [*map(style.numbers, vertices), *(style.indices([3, *face]) for face in faces)]
    return style.text(ply_header("ascii", vertices, faces, style) + body)


def binary_ply(name, order):
    def writer(vertices, faces, style):
        *lines, end = ply_header(f"binary_{name}_endian", vertices, faces, style)
        header = style.text(lines) + f"{end}\n".encode()
        body = b"".join(struct.pack(f"{order}B3i", 3, *face) for face in faces)
        return header + vertices.astype(f"{order}f4").tobytes() + body

    return writer


def text_stl(vertices, faces, style):
    lines = ["solid part"]
    for corners in vertices[faces]:
        points = (f"vertex{style.space}{style.numbers(corner)}" for corner in corners)
        lines += ["facet normal 0 0 0", "outer loop", *points, "endloop", "endfacet"]
    return style.text([*lines, "endsolid part"])


def binary_stl(vertices, faces, style):
    header = (b"solid part" if style.comments else b"").ljust(80) + struct.pack("<I", len(faces))
    return header + b"".join(struct.pack("<12fH", 0, 0, 0, *c.ravel(), 0) for c in vertices[faces])


def glb(vertices, faces, style):
    file = Gltf()
    primitive = file.primitive(vertices, faces)
    text = file.text(primitive, buffers=[{"byteLength": len(file.data)}]).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(file.data), b"BIN") + file.data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def threemf(vertices, faces, style):
    printed = [style.numbers(vertex).split() for vertex in vertices]
    model = model_xml(f'<object id="1">{mesh_xml(printed, faces)}</object>')
    return package(style.text(re.findall("<[^>]*>", model), "<!-- note -->"))


WRITERS = {
    "a.off": off,
    "a.obj": obj,
    "text.ply": text_ply,
    "little.ply": binary_ply("little", "<"),
    "big.ply": binary_ply("big", ">"),
    "text.stl": text_stl,
    "binary.stl": binary_stl,
    "a.glb": glb,
    "a.3mf": threemf,
}


def encode(name, shape, style):
    content = WRITERS[name](*shape, style)
    return (f"{name}.gz", gzip.compress(content, mtime=0)) if style.gzipped else (name, content)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    return lambda name, content: read_shape(write(folder / name, content))


def assert_read_exactly(raw, name, shape):
    vertices, faces = unwelded(*shape) if ".stl" in name else shape  # STL numbers no vertices
    np.testing.assert_array_equal(raw.vertices, vertices)
    np.testing.assert_array_equal(raw.faces, faces)


@pytest.mark.parametrize("name", WRITERS)
@quick()
@given(shape=meshes(), style=STYLES)
def test_a_written_mesh_reads_back_unchanged(read, name, shape, style):
    assert_read_exactly(read(*encode(name, shape, style)), name, shape)


@pytest.mark.parametrize("name", WRITERS)
@quick(20)
@given(shape=meshes(), style=STYLES, seed=seeds())
def test_a_file_cut_short_is_refused_or_whole(read, name, shape, style, seed):
    """Two cuts leave a valid file of another shape, so no reader can always tell.

    OBJ declares no counts, so it may lose any lines: what remains must be the start of the shape.
    In any text format, the last index may lose digits: that cut is left out.
    """
    name, content = encode(name, shape, style)
    anywhere = np.random.default_rng(seed).integers(len(content), size=6)
    for size in [*anywhere, *range(len(content) - 6, len(content))]:
        kept, lost = content[:size], content[size:]
        in_a_number = kept[-1:].isdigit() and lost[:1].isdigit()
        in_last_index = in_a_number and not re.search(rb"\s\d", lost)
        if (name in ("a.off", "text.ply") and in_last_index) or (name == "a.obj" and in_a_number):
            continue
        try:
            raw = read(name, kept)
        except ShapeError as error:
            assert len(str(error).splitlines()) == 1
            continue
        if name == "a.obj":
            vertices, faces = shape
            start = vertices if len(raw.faces) else vertices[: len(raw.vertices)]
            assert_read_exactly(raw, name, (start, faces[: len(raw.faces)]))
        else:
            assert_read_exactly(raw, name, shape)


@quick()
@given(shape=meshes(), style=STYLES, data=st.data())
def test_a_gltf_primitive_keeps_its_unused_vertices(read, shape, style, data):
    """Up to half may be unused. Beyond that, the array is taken to be shared with other parts."""
    vertices, faces = shape
    unused = data.draw(st.integers(1, len(vertices)))
    padded = np.vstack([vertices, np.full((unused, 3), 2000.0)])
    shape = reordered(padded, faces, np.random.default_rng(data.draw(seeds())))
    assert_read_exactly(read(*encode("a.glb", shape, style)), "a.glb", shape)


def shuffled(shape, seed, unweld):
    return reordered(*(unwelded(*shape) if unweld else shape), np.random.default_rng(seed))


@quick()
@given(surfaces(), similarities(), seeds(), st.booleans())
def test_repair_ignores_order_and_unwelding(shape, move, seed, unweld):
    shape = move(shape[0]), shape[1]
    first, second = geojax.load(shape), geojax.load(shuffled(shape, seed, unweld))
    for name in ("vertices", "faces", "links"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@quick()
@given(st.lists(surfaces(), min_size=1, max_size=3), st.floats(0.5, 6), similarities())
def test_repair_keeps_the_area_and_connects_all_pieces(parts, spacing, move):
    placed = ((v + np.array([n * spacing, 0, 0]), f) for n, (v, f) in enumerate(parts))
    vertices, faces = together(*placed)
    mesh = geojax.load((move(vertices), faces))
    area = trimesh.triangles.area(vertices[faces]).sum()
    assert mesh.area / move.scale**2 == pytest.approx(area)
    assert not components(len(mesh.vertices), np.vstack([half_edges(mesh.faces), mesh.links])).any()


def load_with_vertex_map(shape):
    mesh = geojax.load(shape)
    return mesh, vertex_map(from_memory(shape), mesh)


@quick()
@given(surfaces(), similarities(), seeds(), st.booleans())
def test_each_stored_vertex_maps_to_its_own_position(shape, move, seed, unweld):
    vertices, faces = shuffled((move(shape[0]), shape[1]), seed, unweld)
    mesh, indices = load_with_vertex_map((vertices, faces))
    assert indices.min() >= 0
    np.testing.assert_array_equal(mesh.vertices[indices], vertices)


@quick()
@given(surfaces(), st.lists(st.sampled_from([5, -1e9, np.nan, np.inf]), min_size=1), seeds())
def test_far_unused_vertices_and_those_not_finite_map_to_nothing(shape, extras, seed):
    padded = np.vstack([shape[0], np.outer(extras, np.ones(3))])
    vertices, faces = reordered(padded, shape[1], np.random.default_rng(seed))
    indices = load_with_vertex_map((vertices, faces))[1]
    np.testing.assert_array_equal(indices == -1, ~np.isin(np.arange(len(vertices)), faces))


@quick()
@given(surfaces(), surfaces(), similarities(), seeds())
def test_surfaces_that_touch_in_a_point_keep_their_own_vertices(left, right, move, seed):
    vertices, faces = together(
        (left[0] - left[0][left[0][:, 0].argmax()], left[1]),
        (right[0] - right[0][right[0][:, 0].argmin()], right[1]),
    )
    vertices, faces = shuffled((move(vertices), faces), seed, unweld=False)
    mesh, indices = load_with_vertex_map((vertices, faces))
    assert len(set(indices)) == len(vertices) == len(np.unique(vertices, axis=0)) + 1
    before, after = (
        vertex_components(len(vertices), faces),
        vertex_components(len(mesh.vertices), mesh.faces)[indices],
    )
    np.testing.assert_array_equal(before == before[0], after == after[0])


@quick(8)
@given(surfaces(), similarities(), seeds())
def test_the_points_of_a_cloud_map_to_near_vertices(shape, move, seed):
    surface = trimesh.Trimesh(move(shape[0]), shape[1], process=False)
    points = np.array(trimesh.sample.sample_surface(surface, 1500, seed=seed)[0])
    mesh, indices = load_with_vertex_map(points)
    assert indices.min() >= 0
    spacing = np.sqrt(mesh.area / len(points))
    assert np.linalg.norm(mesh.vertices[indices] - points, axis=1).max() < 2 * spacing
