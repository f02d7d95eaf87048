"""Take one of the manual's pictures of the web app or of a report, on generated shapes.

python scripts/benchmarks/screenshot.py serve|segmentation|explanation|tubercle
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import trimesh
from manifold3d import Manifold
from playwright.sync_api import Page, sync_playwright

import geojax

# Where the screenshots are saved.
FIGURES = Path(__file__).resolve().parents[2] / "docs" / "figures"


def rod(radius: float, height: float, sides: int = 64) -> Manifold:
    """Return a cylinder that stands on the origin, along the z axis."""
    return Manifold.cylinder(height, radius, radius, sides)


def around(part: Manifold, count: int) -> Manifold:
    """Return `count` copies of a `part`, evenly spaced around the z axis."""
    return sum((part.rotate((0, 0, 360 * n / count)) for n in range(count)), Manifold())


def parts() -> Iterator[tuple[str, Manifold]]:
    """Yield the name and the solid of gears, flanges and knobs in four sizes."""
    for n in range(4):
        radius, teeth, holes = 16 + 5 * n, 12 + 4 * n, 3 + n
        tooth = Manifold.cube((3, 2.2, 7)).translate((radius - 0.5, -1.1, 0))
        tooth = (tooth + Manifold.cube((0.1, 5, 7)).translate((radius - 0.5, -2.5, 0))).hull()
        bores = around(rod(radius / 5, 9).translate((0.62 * radius, 0, 0)), holes) + rod(3, 20)
        yield (
            f"gears/spur gear {teeth} teeth",
            rod(radius, 7) + around(tooth, teeth) + rod(6, 12) - bores,
        )
        bolts = around(rod(2.5, 9).translate((0.8 * radius + 4, 0, 0)), holes + 1)
        flange = rod(radius + 6, 4) + rod(radius / 2 + 2, 10 + 3 * n) - bolts - rod(radius / 2, 40)
        yield f"flanges/flange {holes + 1} bolts", flange
        grips = around(rod(4, 14).translate((radius + 1, 0, 0)), holes + 3)
        yield f"knobs/knob {2 * radius} mm", rod(radius, 10) + rod(7, 18) - grips - rod(3, 20, 6)


def serve(page: Page) -> bytes:
    """Serve the generated parts, and return a picture of one gear's page."""
    for name, solid in parts():
        (path := Path("parts", f"{name}.stl")).parent.mkdir(parents=True, exist_ok=True)
        trimesh.Trimesh(solid.to_mesh().vert_properties, solid.to_mesh().tri_verts).export(path)
    command = [sys.executable, "-m", "geojax", "serve", "parts", "--out=index", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline())
            page.get_by_text("spur gear 20 teeth").click()
            page.get_by_text("Difference").first.wait_for(timeout=300_000)
            page.wait_for_timeout(5000)
            return page.screenshot()
        finally:
            server.terminate()


def first_shape(page: Page, result: object) -> bytes:
    """Return a picture of the first shape in the report on a `result`."""
    geojax.write_report(result, "report.html")
    page.goto(Path("report.html").resolve().as_uri())
    return page.locator(".painted").first.screenshot()


def segmentation(page: Page) -> bytes:
    """Return a picture of the worst test shape of a briefly trained segmentation model."""
    shapes = geojax.write_creatures("shapes", poses=16, parts=True)
    settings = {"copies": 2, "steps": 500}
    return first_shape(page, geojax.evaluate(shapes / "human", task="segment", settings=settings))


def explanation(page: Page) -> bytes:
    """Return a picture of why the default method takes an unseen creature for a giraffe."""
    model = geojax.train(geojax.write_creatures("shapes", poses=6))
    unseen = geojax.write_creatures("unseen", poses=1, seed=1)
    return first_shape(page, geojax.explain(model, unseen / "giraffe"))


def tubercle(_: Page) -> bytes:
    """Return the last figure of the tutorial on morphometrics."""
    study = geojax.write_bones("study")
    result = geojax.analyse(study / "scans", labels=study / "specimens.csv")
    geojax.plot_effect(result, "population").savefig("tubercle.png", dpi=110)
    return Path("tubercle.png").read_bytes()


def main() -> None:
    """Save the picture that the command line names."""
    takers = {take.__name__: take for take in (serve, segmentation, explanation, tubercle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", choices=takers)
    name = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as work, chdir(work), sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        (FIGURES / f"{name}.png").write_bytes(takers[name](page))


if __name__ == "__main__":
    main()
