import shutil
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, PngImagePlugin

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


def write_tiff(path, values, changes=()):
    raw = values.tobytes()
    tags = {
        256: values.shape[1],
        257: len(values),
        258: 16,
        259: 1,
        262: 1,
        273: 8,
        277: 1,
        278: len(values),
        279: len(raw),
    }
    entries = [
        struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted((tags | dict(changes)).items())
    ]
    path.write_bytes(
        b"II*\0"
        + struct.pack("<I", 8 + len(raw))
        + raw
        + struct.pack("<H", len(entries))
        + b"".join(entries)
        + bytes(4)
    )
    return path


def write_deep_png(path, values):
    def chunk(name, content):
        return (
            struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))
        )

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0))
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    )
    return path


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deep_files_are_scaled_to_the_range_they_fill(bird, tmp_path, bits):
    colour, grey = (
        np.round(np.asarray(bird.convert(mode)) / 255 * (2**bits - 1)).astype("<u2") for mode in ("RGB", "L")
    )
    grey[0, 0] = 65535  # a hot pixel
    assert difference(write_tiff(tmp_path / "grey.tif", grey), bird.convert("L")) < 0.01
    assert difference(write_tiff(tmp_path / "colour.tif", colour, {262: 2, 277: 3}), bird) == 0
    assert difference(write_deep_png(tmp_path / "colour.png", colour), bird) == 0


def test_one_scale_serves_every_photo_of_a_run(toy, small, tmp_path):
    for index in range(12):
        (folder := tmp_path / "photos" / ["bright", "dim"][index % 2]).mkdir(parents=True, exist_ok=True)
        write_tiff(
            folder / f"{index}.tif",
            np.asarray(toy.photo(index).image.convert("L"), "<u2") * [16, 2][index % 2],
        )
    opal.fit(tmp_path / "photos", tmp_path / "run", **small)
    model = opal.load(tmp_path / "run")
    bright, dim = (
        np.median(model.explain(tmp_path / "photos" / name).photo.image)
        for name in ("bright/0.tif", "dim/1.tif")
    )
    assert model.white == 4095 and bright > 180 and 20 < dim < 32
    with pytest.raises(opal.OpalError, match="white is 4095"):
        model.explain(write_tiff(tmp_path / "full.tif", np.full((9, 9), 60000, "<u2")))


def test_white_is_zero(bird, tmp_path):
    negative = 65535 - 257 * np.asarray(bird.convert("L"), "<u2")
    assert difference(write_tiff(tmp_path / "a.tif", negative, {262: 0}), bird.convert("L")) == 0


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: write_tiff(path, np.full((4, 4), -5, "<i2"), {339: 2}), "negative values"),
        (lambda path: Image.fromarray(np.float32([[np.nan, 200]])).save(path), "NaN"),
        (lambda path: write_tiff(path, np.ones((4, 4, 3), "<u2"), {277: 3}), "bands"),
        (lambda path: write_tiff(path, np.ones((4, 4, 3), "<u2"), {262: 2, 277: 3, 284: 2}), "planes"),
        (lambda path: path.write_bytes(b"P6 1 1 65535\n" + b"\x0f\xff" * 3), "part of its 16 bits"),
        (lambda path: path.write_bytes(bytes(128) + b"DICM"), "DICOM.*PNG"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_cause(tmp_path, write, cause):
    write(tmp_path / "a.tif")
    with pytest.raises(opal.OpalError, match=cause):
        open_photo(tmp_path / "a.tif")


def test_broken_or_vast_metadata_does_not_spoil_the_pixels(bird, tmp_path):
    (info := PngImagePlugin.PngInfo()).add_text("history", "x" * 5_000_000, zip=True)
    bird.save(tmp_path / "vast.png", pnginfo=info, icc_profile=bytes(3_000_000))
    (tmp_path / "broken.png").write_bytes(
        (tmp_path / "vast.png").read_bytes().replace(b"history", b"mystery")
    )
    bird.save(tmp_path / "cut.jpg", exif=b"Exif\0\0II*\0", dpi=(72, 72))
    assert max(difference(path, bird) for path in tmp_path.iterdir()) < 3


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF", "PPM", "JPEG2000"]
)
def test_every_listed_format_is_found_by_its_content(heic_plugin, bird, tmp_path, kind):
    (tmp_path / "jay").mkdir()
    bird.save(tmp_path / "jay/scan001", kind)
    assert opal.load_data(tmp_path).checked().table.width[0] == bird.width
