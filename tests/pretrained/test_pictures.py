import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from geojax._base.errors import ShapeError
from geojax.pretrained.pictures import network_images, read_picture


def drawing(ink="black", paper="white", mode="RGB", width=4, size=600, at=0):
    """A house. It has no symmetry, so a turned one differs."""
    image = Image.new(mode, (size, size), paper)
    outline = np.array([(50, 400), (50, 200), (150, 60), (450, 200), (450, 400), (50, 400)]) + at
    ImageDraw.Draw(image).line(outline.ravel().tolist(), ink, width)
    return image


def photo():
    """Blotches of colour, wider than they are high."""
    colours = np.random.default_rng(0).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize((1600, 1200), Image.Resampling.BICUBIC)


def photographed(sketch):
    """On a sheet that is unevenly lit, with a sensor's noise."""
    light = np.linspace(0.55, 0.9, sketch.width)[:, None] * [1, 0.97, 0.9]
    noise = np.random.default_rng(0).normal(0, 2, (*sketch.size, 3))
    return Image.fromarray((np.maximum(sketch, 60) * light + noise).astype(np.uint8))


@pytest.fixture
def seen(tmp_path):
    def read(image, name="picture.png", **options):
        image.save(tmp_path / name, **options)
        picture = read_picture(tmp_path / name)
        return picture.kind, network_images(picture, 64)[0].astype(int)

    return read


@pytest.mark.parametrize(
    "sketch",
    [
        drawing("white", "black"),
        drawing("#ddd", "#123"),
        drawing("black", (0, 0, 0, 0), "RGBA"),
        drawing("white", (255, 255, 255, 0), "RGBA"),
        drawing("blue", width=1),
        drawing(size=1200, at=600),
        drawing().convert("1"),
        drawing().convert("P"),
        photographed(drawing()),
    ],
)
def test_a_sketch_is_the_same_however_it_was_drawn(seen, sketch):
    (kind, found), (_, plain) = seen(sketch), seen(drawing())
    assert kind == "sketch" and np.abs(found - plain).mean() < 4
    assert np.abs(seen(ImageOps.mirror(drawing()))[1] - plain).mean() > 5


@pytest.mark.parametrize("name", ["IMG.JPG", "a.webp", "a.png", "a.tif"])
def test_a_photo_is_turned_as_its_exif_says(seen, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    kind, found = seen(photo().rotate(90, expand=True), name, exif=exif)
    assert kind == "photo" and np.abs(found - seen(photo())[1]).mean() < 3


@pytest.mark.parametrize("mode", ["CMYK", "RGB"])
def test_the_colour_space_does_not_count(seen, mode):
    assert np.abs(seen(photo().convert(mode), "a.jpg")[1] - seen(photo())[1]).mean() < 3


def test_a_grey_picture_of_16_bits_is_a_depth_image(tmp_path):
    depths = np.arange(1000, 2200, dtype=np.uint16).reshape(30, 40)
    Image.fromarray(depths).save(tmp_path / "depth.png")
    picture = read_picture(tmp_path / "depth.png")
    assert picture.kind == "depth"
    np.testing.assert_array_equal(picture.pixels, depths)


def saved(image, format):
    image.save(file := io.BytesIO(), format)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "is empty"),
        (lambda: b"<html>Not found</html>", "not a picture"),
        (lambda: saved(photo(), "JPEG")[:9000], "damaged"),
        (lambda: saved(drawing(), "PNG")[:900], "damaged"),
        (lambda: saved(Image.new("RGB", (300, 200), "grey"), "JPEG"), "blank"),
        (lambda: saved(Image.new("RGBA", (300, 200)), "PNG"), "blank"),
        (lambda: saved(Image.new("RGB", (1, 1)), "PNG"), "blank"),
        (lambda: saved(Image.new("1", (9000, 9000)), "PNG"), "more pixels than the limit"),
        (lambda: saved(Image.new("1", (20_000, 20_000)), "PNG"), "more pixels than the limit"),
    ],
)
def test_a_bad_picture_is_refused_by_its_cause(tmp_path, content, cause):
    (tmp_path / "a.png").write_bytes(content())
    with pytest.raises(ShapeError, match=cause):
        read_picture(tmp_path / "a.png")
