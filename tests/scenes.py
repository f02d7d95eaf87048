"""Writers of small glTF and 3MF files, so that each test file can have exactly one feature."""

import base64
import io
import json
import zipfile

import numpy as np

_COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_NAMESPACES = (
    'xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02" '
    'xmlns:p="http://schemas.microsoft.com/3dmanufacturing/production/2015/06"'
)


class Gltf:
    """A builder of a glTF file with one embedded buffer."""

    def __init__(self):
        self.data, self.views, self.accessors = b"", [], []

    def view(self, content):
        """Append `content` to the buffer, and return the index of its buffer view."""
        self.views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(content)})
        self.data += content + bytes(-len(content) % 4)
        return len(self.views) - 1

    def accessor(self, values, kind="f4", stored=True, **more):
        """Add an accessor of `values`, and return its index. Unless `stored`, it has no data."""
        array = np.asarray(values, kind).reshape(len(values), -1)
        accessor = {"componentType": _COMPONENTS[kind], "count": len(array)}
        accessor |= {"type": _TYPES[array.shape[1]]} | more
        self.accessors.append(
            accessor | ({"bufferView": self.view(array.tobytes())} if stored else {})
        )
        return len(self.accessors) - 1

    def primitive(self, vertices, faces, **more):
        """Store a mesh's arrays, and return the JSON of a primitive that uses them."""
        indices = self.accessor(np.ravel(faces), "u4")
        return {"attributes": {"POSITION": self.accessor(vertices)}, "indices": indices} | more

    def text(self, primitive=None, nodes=({"mesh": 0},), roots=(0,), **more):
        """Return the file's JSON text. Further keywords replace its top-level entries."""
        uri = f"data:application/octet-stream;base64,{base64.b64encode(self.data).decode()}"
        tree = {
            "asset": {"version": "2.0"},
            "buffers": [{"uri": uri, "byteLength": len(self.data)}],
            "bufferViews": self.views,
            "accessors": self.accessors,
            "meshes": [{"primitives": [primitive]}],
            "nodes": list(nodes),
            "scenes": [{"nodes": list(roots)}],
        }
        return json.dumps(tree | more)


def mesh_xml(vertices, faces, more=""):
    """Return a 3MF `<mesh>` element, with any XML in `more` at its end."""
    corners = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in vertices)
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in faces)
    return f"<mesh><vertices>{corners}</vertices><triangles>{triangles}</triangles>{more}</mesh>"


def model_xml(objects, items='<item objectid="1"/>', unit="millimeter"):
    """Return a 3MF model with the XML of these `objects` and build `items`."""
    body = f"<resources>{objects}</resources><build>{items}</build>"
    return f'<model unit="{unit}" {_NAMESPACES}>{body}</model>'


def package(model, others=()):
    """Return the bytes of a 3MF archive of a root `model`, and `others` by name."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in {"3D/3dmodel.model": model, **dict(others)}.items():
            archive.writestr(name, content)
    return packed.getvalue()


def plain_3mf(shape, unit="millimeter"):
    """Return the bytes of a 3MF file that holds one shape."""
    return package(model_xml(f'<object id="1">{mesh_xml(*shape)}</object>', unit=unit))


def plain_gltf(shape):
    """Return the text of a glTF file that holds one shape."""
    file = Gltf()
    return file.text(file.primitive(*shape))
