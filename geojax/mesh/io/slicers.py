"""Reading the marks by which 3D-print slicers set some volumes of a 3MF file apart from the model.

PrusaSlicer lists ranges of an object's triangles in a file of settings. Bambu Studio and
OrcaSlicer list an object's components there. Cura marks whole objects in their metadata.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from geojax._base.errors import ShapeError

# A cutter is a volume that is subtracted from the print. A modifier, which includes blockers and
# supports, only changes how the model is printed.
Role = Literal["model", "cutter", "modifier"]

# The roles of PrusaSlicer's and Bambu Studio's types of volume. Any other type is a modifier.
_ROLES: Mapping[str, Role] = {
    "ModelPart": "model", "normal_part": "model",
    "NegativeVolume": "cutter", "negative_part": "cutter",
}  # fmt: skip
# The metadata keys by which Cura marks an object as a modifier.
_CURA_MARKS = ("anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh")


class ObjectConfig(NamedTuple):
    """A slicer's settings of one object.

    Attributes:
        name: The object's name.
        ranges: Ranges of its faces, each with its role (PrusaSlicer).
        components: The ids of its components, each with its role (Bambu Studio, OrcaSlicer).
    """

    name: str = ""
    ranges: Sequence[tuple[slice, Role]] = ()
    components: Sequence[tuple[str, Role]] = ()

    def component_roles(self, ids: Sequence[str]) -> Sequence[Role | None]:
        """Return the role of the component with each of these `ids`, or None if it has none.

        If the settings list the same ids in the same order, they are matched by position, since one
        mesh may be used both as a part and as a modifier.
        """
        if [number for number, _ in self.components] == list(ids):
            return [role for _, role in self.components]
        return list(map(dict(self.components).get, ids))


def is_config(name: str) -> bool:
    """Return whether the archive member with this lower-case `name` holds objects' settings."""
    return bool(re.fullmatch(r"metadata/(\w+_model|model_settings)\.config", name))


def read_config(content: bytes) -> dict[str, ObjectConfig]:
    """Parse the XML of a slicer's settings into the settings of each object, by its id."""
    try:
        tree = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ShapeError(f"has slicer settings that are damaged ({error}): save it again") from None
    configs = {}
    for element in tree.iterfind("object"):
        ranges, components = [], []
        for volume in (child for child in element if child.tag in ("volume", "part")):
            given, role = volume.attrib, _volume_role(volume)
            if "firstid" in given:
                ranges.append((slice(int(given["firstid"]), int(given["lastid"]) + 1), role))
            else:
                components.append((given["id"], role))
        name = _read_metadata(element).get("name", "")
        configs[element.attrib["id"]] = ObjectConfig(name, ranges, components)
    return configs


def object_role(kind: str, metadata: Mapping[str, str]) -> Role:
    """Return the role of a 3MF object, given its `type` attribute as `kind`, and its metadata."""
    marks = (text for key, text in metadata.items() if key.rpartition(":")[2] in _CURA_MARKS)
    if any(text.strip().lower() in ("true", "1") for text in marks):
        return "modifier"
    return "modifier" if kind in ("support", "solidsupport", "other") else "model"


def _volume_role(volume: ElementTree.Element) -> Role:
    """Return the role that a slicer's settings give to a `<volume>` or `<part>` element."""
    metadata = _read_metadata(volume)
    kind = volume.get("subtype") or metadata.get("volume_type") or metadata.get("part_type")
    if kind is None:
        return "modifier" if metadata.get("modifier") == "1" else "model"
    return _ROLES.get(kind, "modifier")


def _read_metadata(element: ElementTree.Element) -> dict[str, str]:
    """Return the keys and values of the `<metadata>` children of an `element`."""
    return {item.get("key", ""): item.get("value", "") for item in element.iterfind("metadata")}
