"""Check the groups that `duplicates` finds in a library, by measures that it does not use.

    python scripts/benchmarks/groups.py FOLDER

For each further file of a group, trimesh gives its area and its volume against the first's.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import trimesh

import geojax


def main() -> None:
    """Print the number of groups, and the largest differences within them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    found = geojax.duplicates(parser.parse_args().folder)
    worst = np.zeros(3)
    for group in found.groups:
        first, *others = (trimesh.load_mesh(copy.path) for copy in group)
        for other, copy in zip(others, group[1:], strict=True):
            changes = 100 * (other.area / first.area - 1), 100 * (other.volume / first.volume - 1)
            worst = np.maximum(worst, np.abs([copy.deviation, *changes]))
    print(
        f"{found.shapes} shapes, {len(found.groups)} groups of {sum(map(len, found.groups))} files"
    )
    print("largest differences: {:.4f} mm, {:.4f} % of area, {:.4f} % of volume".format(*worst))
    print("related:", dict(Counter(pair.relation for pair in found.related)))


if __name__ == "__main__":
    main()
