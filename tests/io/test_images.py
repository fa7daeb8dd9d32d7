import io

import numpy as np
import pytest
from PIL import Image

from dpm3d.errors import InputError
from dpm3d.io import images
from dpm3d.io.images import find_images, image_size, read_image, without_ending

NOISE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


@pytest.mark.parametrize(
    ("mode", "colour", "format", "expected"),
    [
        ("L", 100, "PNG", (100, 100, 100)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("I;16", 100 * 257, "PNG", (100, 100, 100)),
        ("I;16B", 100 * 257, "TIFF", (100, 100, 100)),
        ("F", 0.2, "TIFF", (51, 51, 51)),
        ("P", (200, 10, 30), "GIF", (200, 10, 30)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 128), "PNG", (127, 127, 127)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
    ],
)
def test_any_mode_under_any_name_becomes_rgb(tmp_path, mode, colour, format, expected):
    Image.new(mode, (6, 4), colour).save(path := tmp_path / "café photo.JPG", format)
    pixels = read_image(path)
    assert (pixels.shape, pixels.dtype) == ((4, 6, 3), np.uint8)
    np.testing.assert_allclose(pixels[0, 0], expected, atol=1)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_exif_rotation_is_applied(tmp_path, ending):
    stored = np.zeros((32, 64), np.uint8)
    stored[:16, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save(path := tmp_path / f"a.{ending}", exif=exif)
    assert image_size(path) == (32, 64)
    for source in (path, Image.open(io.BytesIO(path.read_bytes()))):
        assert np.abs(read_image(source)[..., 0] - np.rot90(stored, -1).astype(int)).mean() < 3


@pytest.mark.parametrize("ending", ["jpg", "png", "bmp", "tif", "webp"])
def test_a_truncated_picture_is_an_error(tmp_path, ending):
    Image.fromarray(NOISE).save(path := tmp_path / f"a.{ending}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=path.name):
        read_image(path)


@pytest.mark.parametrize(
    "array",
    [NOISE, NOISE / 255, NOISE.astype(float), NOISE.astype(np.uint16) * 257, np.asfortranarray(NOISE)],
)
def test_arrays_of_any_depth_and_order(array):
    pixels = read_image(array)
    assert pixels.flags.c_contiguous and np.array_equal(pixels, NOISE)


@pytest.mark.parametrize(
    "array", [NOISE[:0], NOISE[None], NOISE.transpose(2, 0, 1), NOISE * np.nan, NOISE - 300.0, NOISE * 1j]
)
def test_an_array_that_is_no_picture_is_refused(array):
    with pytest.raises(InputError, match="picture"):
        read_image(array)


def test_an_oversized_picture_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    Image.fromarray(NOISE).save(tmp_path / "big.png")
    with pytest.raises(InputError, match=r"big\.png.* 100 pixels"):
        read_image(tmp_path / "big.png")


def test_pictures_are_found_by_ending_in_any_case(tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ("b.JPG", "inner/a.png", "._b.JPG", "notes.txt"):
        (tmp_path / name).touch()
    assert find_images(tmp_path) == [tmp_path / "b.JPG", tmp_path / "inner/a.png"]
    assert [without_ending(name) for name in ("a.b.JPG", "frame.12", "jpg")] == ["a.b", "frame.12", "jpg"]
