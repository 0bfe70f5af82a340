import shutil
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

import opal
from opal.data.photos import open_photo


@pytest.fixture
def bird(toy):
    return toy.photo(0).image


@pytest.fixture(scope="session")
def heic_plugin():
    """For writing HEIC. test_host.py reads it without."""
    pillow_heif.register_heif_opener()


def difference(path, image):
    return np.abs(np.asarray(open_photo(path).image, float) - np.asarray(image.convert("RGB"))).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize(
    ("orientation", "turn"),
    [(3, Image.ROTATE_180), (6, Image.ROTATE_90), (8, Image.ROTATE_270), (5, Image.TRANSPOSE)],
)
def test_exif_rotation(heic_plugin, bird, tmp_path, suffix, orientation, turn):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    bird.transpose(turn).save(path := tmp_path / f"turned.{suffix}", exif=exif.tobytes())
    assert open_photo(path).size == bird.size and difference(path, bird) < 4
    with Image.open(path) as opened:
        assert difference(opened, bird) < 4


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.png", "L", 0),
        ("a.jpg", "CMYK", 3),
        ("a.png", "P", 0),
        ("a.gif", "P", 0),
        ("a.webp", "RGB", 3),
        ("a.tiff", "RGB", 0),
        ("a.heic", "RGB", 3),
        ("a.bmp", "1", 0),
    ],
)
def test_modes_and_formats_whatever_the_extension(heic_plugin, bird, tmp_path, name, mode, tolerance):
    bird.convert(mode).save(tmp_path / name)
    assert difference(shutil.move(tmp_path / name, tmp_path / "wrong.jpeg"), bird.convert(mode)) <= tolerance


@pytest.mark.parametrize("name", ["deep.png", "deep.tif", "deep.pgm"])
def test_sixteen_bit_grey(bird, tmp_path, name):
    Image.fromarray(np.asarray(bird.convert("L"), np.uint16) * 257).save(tmp_path / name)
    assert difference(tmp_path / name, bird.convert("L")) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(tmp_path, mode):
    Image.new("RGBA", (9, 9), (200, 0, 0, 0)).convert(mode).save(tmp_path / "clear.png")
    assert difference(tmp_path / "clear.png", Image.new("RGB", (9, 9), "white")) == 0


def test_a_phone_photo_is_decoded_small_but_explained_in_its_own_pixels(bird, tmp_path, model):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    bird.resize((6000, 8000)).transpose(Image.ROTATE_90).save(path := tmp_path / "phone.jpg", exif=exif)
    assert open_photo(path).image.size == (750, 1000)
    assert open_photo(path, (3000, 4000, 3400, 4300)).image.size == (
        400,
        300,
    )  # a small crop keeps its detail
    large, plain = model.explain([path, bird])
    moved = np.abs(large.boxes / np.tile([6000, 8000], 2) - plain.boxes / np.tile(bird.size, 2)).max(1)
    assert large.label == plain.label and np.median(moved) < 0.07


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [b"20000 10000", b"60000 60000"])
def test_the_pixel_limit_is_checked_on_the_header(tmp_path, size):
    (tmp_path / "vast.ppm").write_bytes(b"P6 " + size + b" 255\n")
    with pytest.raises(opal.OpalError, match="vast.ppm.*200 megapixels"):
        open_photo(tmp_path / "vast.ppm")


def test_a_mistyped_exif_tag_does_not_spoil_the_photo(bird, tmp_path):
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack(
        "<HHI4s", 0x0128, 2, 2, b"2"
    )  # a unit given as text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    bird.transpose(Image.ROTATE_90).save(tmp_path / "odd.jpg", exif=exif)
    assert difference(tmp_path / "odd.jpg", bird) < 4
