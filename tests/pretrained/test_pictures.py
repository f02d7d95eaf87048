import io
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from geojax._base.errors import ShapeError
from geojax.pretrained.pictures import network_images, read_picture


def drawing(ink="black", paper="white", mode="RGB", width=4, size=600, at=0):
    """Draw a house. It has no symmetry, so a mirrored one differs."""
    image = Image.new(mode, (size, size), paper)
    outline = np.array([(50, 400), (50, 200), (150, 60), (450, 200), (450, 400), (50, 400)]) + at
    ImageDraw.Draw(image).line(outline.ravel().tolist(), ink, width)
    return image


def photo():
    """Return blotches of colour, in an image that is wider than it is high."""
    colours = np.random.default_rng(0).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize((1600, 1200), Image.Resampling.BICUBIC)


def photographed(sketch):
    """Return the `sketch` on an unevenly lit sheet, with sensor noise."""
    light = np.linspace(0.55, 0.9, sketch.width)[:, None] * [1, 0.97, 0.9]
    noise = np.random.default_rng(0).normal(0, 2, (*sketch.size, 3))
    return Image.fromarray((np.maximum(sketch, 60) * light + noise).astype(np.uint8))


@pytest.fixture
def read_back(tmp_path):
    """A function that saves an image, reads it, and returns its kind and the network's input."""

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
def test_a_sketch_is_the_same_however_it_was_drawn(read_back, sketch):
    (kind, found), (_, plain) = read_back(sketch), read_back(drawing())
    assert kind == "sketch" and np.abs(found - plain).mean() < 4
    assert np.abs(read_back(ImageOps.mirror(drawing()))[1] - plain).mean() > 5


@pytest.mark.parametrize("name", ["IMG.JPG", "a.webp", "a.png", "a.tif"])
def test_a_photo_is_turned_as_its_exif_says(read_back, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    kind, found = read_back(photo().rotate(90, expand=True), name, exif=exif)
    assert kind == "photo" and np.abs(found - read_back(photo())[1]).mean() < 3


@pytest.mark.parametrize("mode", ["CMYK", "RGB"])
def test_the_colour_space_does_not_change_a_photo(read_back, mode):
    assert np.abs(read_back(photo().convert(mode), "a.jpg")[1] - read_back(photo())[1]).mean() < 3


def test_a_grey_picture_of_16_bits_is_a_depth_image(tmp_path):
    depths = np.arange(1000, 2200, dtype=np.uint16).reshape(30, 40)
    Image.fromarray(depths).save(tmp_path / "depth.png")
    picture = read_picture(tmp_path / "depth.png")
    assert picture.kind == "depth"
    np.testing.assert_array_equal(picture.pixels, depths)


def test_a_heic_photo_is_read_and_turned_as_its_exif_says(read_back, tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    small, exif = photo().resize((128, 96)), Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(small.rotate(90, expand=True)).save(
        tmp_path / "a.heic", exif=exif.tobytes(), quality=90
    )
    found = network_images(read_picture(tmp_path / "a.heic"), 64)[0]
    assert np.abs(found - read_back(small)[1]).mean() < 4


@pytest.mark.parametrize("brands", [b"heic\0\0\0\0mif1heic", b"mif1\0\0\0\0mif1heic"])
def test_only_a_heic_photo_needs_the_heic_extra(read_back, tmp_path, monkeypatch, brands):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftyp" + brands)
    with pytest.raises(ShapeError, match=r"pip install 'geojax\[heic\]'"):
        read_picture(tmp_path / "a.jpg")
    assert read_back(photo().resize((128, 96)), "a.avif")[0] == "photo"


def encode(image, format):
    image.save(file := io.BytesIO(), format)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "is empty"),
        (lambda: b"<html>Not found</html>", "not a picture"),
        (lambda: encode(photo(), "JPEG")[:9000], "damaged"),
        (lambda: encode(drawing(), "PNG")[:900], "damaged"),
        (lambda: encode(Image.new("RGB", (300, 200), "grey"), "JPEG"), "blank"),
        (lambda: encode(Image.new("RGBA", (300, 200)), "PNG"), "blank"),
        (lambda: encode(Image.new("RGB", (1, 1)), "PNG"), "blank"),
        (lambda: encode(Image.new("1", (9000, 9000)), "PNG"), "more pixels than the limit"),
        (lambda: encode(Image.new("1", (20_000, 20_000)), "PNG"), "more pixels than the limit"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.png").write_bytes(content())
    with pytest.raises(ShapeError, match=cause):
        read_picture(tmp_path / "a.png")


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_small_blurred_photo_is_no_sketch(mode):
    image = Image.new("RGB", (60, 50), (120, 100, 70))
    draw = ImageDraw.Draw(image)
    draw.ellipse((8, 10, 52, 44), (235, 215, 40))
    draw.point([(20, 20), (40, 22), (30, 36)], (150, 130, 20))
    assert read_picture(image.filter(ImageFilter.GaussianBlur(0.8)).convert(mode)).kind == "photo"


def test_the_user_can_say_which_kind_a_picture_is():
    assert read_picture(drawing(), "photo").kind == "photo"
    thick = drawing(width=30)
    assert (read_picture(thick).kind, read_picture(thick, "sketch").kind) == ("photo", "sketch")
    deep = Image.fromarray(257 * np.asarray(drawing().convert("L"), np.uint16))
    np.testing.assert_array_equal(
        read_picture(deep, "sketch").pixels, read_picture(drawing()).pixels
    )
