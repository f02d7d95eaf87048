"""How slicers mark the volumes of a 3MF project that are not part of the model.

PrusaSlicer lists ranges of an object's triangles in a file of settings. Bambu Studio and
OrcaSlicer list an object's components there. Cura marks whole objects in their metadata.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from geojax._base.errors import ShapeError

# A cutter is taken out of the print. A modifier, blocker or support only changes how it is made.
Role = Literal["model", "cutter", "modifier"]

_ROLES: Mapping[str, Role] = {
    "ModelPart": "model", "normal_part": "model",
    "NegativeVolume": "cutter", "negative_part": "cutter",
}  # fmt: skip
_CURA_MARKS = ("anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh")


@dataclass(frozen=True)
class Config:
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
        """The role of each of these components, or None where the settings give none.

        They are matched by order where that agrees, since one mesh may serve both as a part and as
        a modifier.
        """
        if [number for number, _ in self.components] == list(ids):
            return [role for _, role in self.components]
        return list(map(dict(self.components).get, ids))


def is_config(name: str) -> bool:
    """Whether this member of an archive, named in lower case, holds the settings of objects."""
    return bool(re.fullmatch(r"metadata/(\w+_model|model_settings)\.config", name))


def read_config(content: bytes) -> dict[str, Config]:
    """Parse the XML of a slicer's settings. Returns each object's, by its id."""
    try:
        tree = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ShapeError(f"has slicer settings that are damaged ({error}): save it again") from None
    configs = {}
    for element in tree.iterfind("object"):
        volumes = [child for child in element if child.tag in ("volume", "part")]
        ranges = [
            (slice(int(v.attrib["firstid"]), int(v.attrib["lastid"]) + 1), _role(v))
            for v in volumes
            if "firstid" in v.attrib
        ]
        components = [(v.attrib["id"], _role(v)) for v in volumes if "firstid" not in v.attrib]
        name = _metadata(element).get("name", "")
        configs[element.attrib["id"]] = Config(name, ranges, components)
    return configs


def object_role(kind: str, metadata: Mapping[str, str]) -> Role:
    """The role of an object, by its `type` and its metadata."""
    marks = (text for key, text in metadata.items() if key.rpartition(":")[2] in _CURA_MARKS)
    if any(text.strip().lower() in ("true", "1") for text in marks):
        return "modifier"
    return "modifier" if kind in ("support", "solidsupport", "other") else "model"


def _role(volume: ElementTree.Element) -> Role:
    metadata = _metadata(volume)
    kind = volume.get("subtype") or metadata.get("volume_type") or metadata.get("part_type")
    if kind is None:
        return "modifier" if metadata.get("modifier") == "1" else "model"
    return _ROLES.get(kind, "modifier")


def _metadata(element: ElementTree.Element) -> dict[str, str]:
    return {item.get("key", ""): item.get("value", "") for item in element.iterfind("metadata")}
