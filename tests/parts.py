"""Machine parts by constructive solid geometry. Each takes the number of sides of a circle."""

import numpy as np
from manifold3d import CrossSection, JoinType, Manifold
from scipy.spatial.transform import Rotation


def arrays(solid):
    mesh = solid.to_mesh64()
    return np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, np.int64)


def moved(shape, seed=0, scale=1.0, mirror=False):
    """Turned and shifted, and rounded as an STL file rounds."""
    vertices, faces = shape
    turned = Rotation.random(rng=seed).apply(vertices * [-1 if mirror else 1, 1, 1])
    return (scale * (turned + 7)).astype(np.float32).astype(float), faces


def union(solids):
    return sum(solids[1:], solids[0])


def rod(sides, diameter, length, at=(0, 0, 0)):
    return Manifold.cylinder(length, diameter / 2, diameter / 2, sides).translate(at)


def block(size, at=(0, 0, 0)):
    return Manifold.cube(size).translate(at)


def plate(sides, hole=3.0, x=20.0, thickness=3.0):
    holes = rod(sides, hole, 9, (x, 12, -1)) + rod(sides, 8, 9, (70, 40, -1))
    return arrays(block((100, 60, thickness)) - holes)


def pinholed(sides, pinhole=0.3):
    solid = block((100, 60, 2))
    return arrays(solid - rod(sides, pinhole, 9, (31, 17, -1)) if pinhole else solid)


def disc(sides, thickness=2.0, angle=70.0):
    holes = rod(sides, 4, 9, (30, 0, -1)) + rod(sides, 1, 9, (20, 0, -1)).rotate((0, 0, angle))
    return arrays(rod(sides, 100, thickness) - holes)


def stamped(sides, strokes=2, depth=0.1):
    """A thick shaft, with strokes in its side that are shallower than the sag of 24 sides."""
    skin = rod(sides, 60, 40) - rod(sides, 60 - 2 * depth, 40)
    marks = union([block((9, 2, 0.4), (25, 2, 9 + n)) for n in range(strokes)])
    return arrays(rod(sides, 60, 40) - (skin ^ marks))


def die(sides, pips=3):
    """Its principal axes are all alike."""
    dents = [rod(sides, 2, 1, (4 + 4 * n, 5, 19.5)) for n in range(pips)]
    return arrays(block((20, 20, 20)) - union([*dents, rod(sides, 3, 1, (6, 9, -0.5))]))


def nut(sides, bore=5.0):
    return arrays(rod(6, 11.5, 5) - rod(sides, bore, 9, (0, 0, -1)))


def keyed(sides, key=2.0):
    return arrays(
        rod(sides, 30, 8) - rod(sides, 10, 10, (0, 0, -1)) - block((3, key, 10), (3, -1, -1))
    )


def cross_drilled(sides, height=12.0):
    return arrays(
        rod(sides, 12, 40)
        - rod(sides, 4, 20, (0, 0, -10)).rotate((90, 0, 0)).translate((0, 0, height))
    )


def ring(sides, thickness=3.0):
    return arrays(CrossSection.circle(thickness, sides).translate((10, 0)).revolve(sides))


def knob(sides, diameter=20.0):
    return arrays(Manifold.sphere(diameter / 2, sides) + rod(sides, 6, 25))


def roof(sides, ridge=5.0):
    """Its ridge is as gentle as the steps of a curve."""
    outline = [(0, 0), (100, 0), (100, 10), (40, 10 + ridge), (0, 10)]
    return arrays(CrossSection([outline]).extrude(50) - rod(sides, 4, 60, (70, 5, -1)))


def rounded(sides, radius=5.0):
    outline = CrossSection.square((60 - 2 * radius, 40 - 2 * radius))
    return arrays(outline.offset(radius, JoinType.Round, 2, sides).extrude(6))


def with_speck(sides, speck=True):
    return arrays(union([rod(sides, 20, 30)] + [block((0.5, 0.5, 0.5), (12, 0, 15))] * speck))
