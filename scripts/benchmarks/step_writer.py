"""Write small STEP assemblies, for the scripts and the tests."""

from collections.abc import Iterable

import numpy as np

_UNITS = {"mm": "SI_UNIT(.MILLI.,.METRE.)", "m": "SI_UNIT($,.METRE.)"}


class Step:
    """A STEP file under construction. Entities are added one by one, and `text` returns the file.

    A product is a pair of references: to its definition, and to its shape.
    """

    def __init__(self, unit: str = "mm") -> None:
        self.entities: list[str] = []
        self.application = self.add("APPLICATION_CONTEXT('')")
        length = self.add(f"(LENGTH_UNIT()NAMED_UNIT(*){_UNITS[unit]})")
        angle = self.add("(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.))")
        self.context = self.add(
            f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({length},{angle}))"
            "REPRESENTATION_CONTEXT('',''))"
        )
        self.origin = self.frame(np.eye(4))

    def add(self, entity: str) -> str:
        """Add an `entity`, and return its reference."""
        self.entities.append(entity)
        return f"#{len(self.entities)}"

    def vector(self, kind: str, values: Iterable[float]) -> str:
        """Add a point or a direction, as `kind` says, and return its reference."""
        return self.add(f"{kind}('',({','.join(f'{value:.15E}' for value in values)}))")

    def frame(self, transform: np.ndarray) -> str:
        """Add the placement of a 4 × 4 `transform`, and return its reference."""
        z, x = (self.vector("DIRECTION", transform[:3, column]) for column in (2, 0))
        place = self.vector("CARTESIAN_POINT", transform[:3, 3])
        return self.add(f"AXIS2_PLACEMENT_3D('',{place},{z},{x})")

    def product(self, name: str, solid: str = "", kind: str = "") -> tuple[str, str]:
        """Add a product with this `solid`. Without a solid, it is an assembly."""
        context = self.add(f"PRODUCT_CONTEXT('',{self.application},'mechanical')")
        product = self.add(f"PRODUCT('{name}','{name}','',({context}))")
        version = self.add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
        stage = self.add(
            f"PRODUCT_DEFINITION_CONTEXT('part definition',{self.application},'design')"
        )
        definition = self.add(f"PRODUCT_DEFINITION('','',{version},{stage})")
        items = ",".join(filter(None, [self.origin, solid]))
        shape = self.add(f"{kind}SHAPE_REPRESENTATION('',({items}),{self.context})")
        about = self.add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
        self.add(f"SHAPE_DEFINITION_REPRESENTATION({about},{shape})")
        return definition, shape

    def faceted(self, name: str, vertices: np.ndarray, faces: np.ndarray) -> tuple[str, str]:
        """Add a solid with a flat face for each triangle."""
        points, sides = [self.vector("CARTESIAN_POINT", vertex) for vertex in vertices], []
        for a, b, c in faces:
            normal = np.cross(along := vertices[b] - vertices[a], vertices[c] - vertices[a])
            if not normal.any():
                continue
            z, x = (self.vector("DIRECTION", v / np.linalg.norm(v)) for v in (normal, along))
            frame = self.add(f"AXIS2_PLACEMENT_3D('',{points[a]},{z},{x})")
            plane = self.add(f"PLANE('',{frame})")
            loop = self.add(f"POLY_LOOP('',({points[a]},{points[b]},{points[c]}))")
            bound = self.add(f"FACE_OUTER_BOUND('',{loop},.T.)")
            sides.append(self.add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
        shell = self.add(f"CLOSED_SHELL('',({','.join(sides)}))")
        return self.product(name, self.add(f"FACETED_BREP('',{shell})"), "FACETED_BREP_")

    def ball(self, name: str, radius: float) -> tuple[str, str]:
        """Add a sphere, which is a solid with one curved face."""
        pole = self.add(f"VERTEX_POINT('',{self.vector('CARTESIAN_POINT', (0, 0, -radius))})")
        loop = self.add(f"VERTEX_LOOP('',{pole})")
        bound = self.add(f"FACE_BOUND('',{loop},.T.)")
        surface = self.add(f"SPHERICAL_SURFACE('',{self.origin},{radius:.12E})")
        face = self.add(f"ADVANCED_FACE('',({bound}),{surface},.T.)")
        shell = self.add(f"CLOSED_SHELL('',({face}))")
        return self.product(name, self.add(f"MANIFOLD_SOLID_BREP('',{shell})"), "ADVANCED_BREP_")

    def frustum(self, name: str, noise: float) -> tuple[str, str]:
        """Add a truncated cone with radii 2 and 8 and height 3.

        Its seam is half a turn, plus some `noise`, from the start of its surface.
        """

        def frame(z: float, across: tuple[float, float]) -> str:
            matrix = np.eye(4)
            matrix[:2, 0], matrix[:3, 3] = across, (0, 27.5, z)
            return self.frame(matrix)

        def face(surface: str, sense: str, *edges: tuple[str, str]) -> str:
            sides = ",".join(self.add(f"ORIENTED_EDGE('',*,*,{e},.{way}.)") for e, way in edges)
            loop = self.add(f"EDGE_LOOP('',({sides}))")
            bound = self.add(f"FACE_OUTER_BOUND('',{loop},.T.)")
            return self.add(f"ADVANCED_FACE('',({bound}),{self.add(surface)},.{sense}.)")

        starts, ends, rims = [], [], []
        for radius, z in ((2.0, -3), (8.0, 0)):
            starts.append(self.vector("CARTESIAN_POINT", (-radius, 27.5 - radius * noise, z)))
            ends.append(self.add(f"VERTEX_POINT('',{starts[-1]})"))
            circle = self.add(f"CIRCLE('',{frame(z, (-1, -noise))},{radius})")
            rims.append(self.add(f"EDGE_CURVE('',{ends[-1]},{ends[-1]},{circle},.T.)"))
        along = self.vector("DIRECTION", np.array([-2, -2 * noise, 1]) / 5**0.5)
        step = self.add(f"VECTOR('',{along},1.)")
        line = self.add(f"LINE('',{starts[0]},{step})")
        seam = self.add(f"EDGE_CURVE('',{ends[0]},{ends[1]},{line},.T.)")
        cone = f"CONICAL_SURFACE('',{frame(0, (1, noise))},8.,{np.arctan(2):.15E})"
        faces = (
            face(cone, "T", (rims[0], "T"), (seam, "T"), (rims[1], "F"), (seam, "F")),
            face(f"PLANE('',{frame(-3, (1, 0))})", "F", (rims[0], "F")),
            face(f"PLANE('',{frame(0, (1, 0))})", "T", (rims[1], "T")),
        )
        shell = self.add(f"CLOSED_SHELL('',({','.join(faces)}))")
        return self.product(name, self.add(f"MANIFOLD_SOLID_BREP('',{shell})"), "ADVANCED_BREP_")

    def elsewhere(self, name: str, file: str) -> tuple[str, str]:
        """Add a product whose shape is in another `file`."""
        product, kind = self.product(name), self.add("DOCUMENT_TYPE('geometry')")
        document = self.add(f"DOCUMENT_FILE('{file}','','',{kind},'',$)")
        role = self.add("IDENTIFICATION_ROLE('external document id and location',$)")
        source = self.add("EXTERNAL_SOURCE(IDENTIFIER(''))")
        self.add(
            f"APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT('{file}',{role},{source},({document}))"
        )
        self.add(f"APPLIED_DOCUMENT_REFERENCE({document},'',({product[0]}))")
        return product

    def place(self, whole: tuple[str, str], part: tuple[str, str], transform: np.ndarray) -> None:
        """Put a `part` into the assembly `whole`, under a `transform`."""
        number = len(self.entities)
        use = self.add(f"NEXT_ASSEMBLY_USAGE_OCCURRENCE('{number}','','',{whole[0]},{part[0]},$)")
        move = self.add(f"ITEM_DEFINED_TRANSFORMATION('','',{self.origin},{self.frame(transform)})")
        relation = self.add(
            f"(REPRESENTATION_RELATIONSHIP('','',{part[1]},{whole[1]})"
            f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({move})"
            "SHAPE_REPRESENTATION_RELATIONSHIP())"
        )
        about = self.add(f"PRODUCT_DEFINITION_SHAPE('','',{use})")
        self.add(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relation},{about})")

    def text(self) -> str:
        """Return the contents of the file."""
        header = (
            "FILE_DESCRIPTION((''),'2;1');\nFILE_NAME('','',(''),(''),'','','');\n"
            "FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
        )
        data = "".join(f"#{number}={entity};\n" for number, entity in enumerate(self.entities, 1))
        return (
            f"ISO-10303-21;\nHEADER;\n{header}\nENDSEC;\nDATA;\n{data}ENDSEC;\nEND-ISO-10303-21;\n"
        )
