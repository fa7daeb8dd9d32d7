import io
import os
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from dpm3d.errors import InputError
from dpm3d.io import images
from dpm3d.io.images import find_images, image_size, read_image, read_reduced, without_ending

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


SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(NOISE).save(path := tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(path), ImageOps.exif_transpose(Image.open(path)))


def test_a_mistyped_exif_tag_does_not_matter(tmp_path):
    main = struct.pack("<HHHIIHHIII", 2, 0x0112, 3, 1, 6, 0x8825, 4, 1, 38, 0)
    text_for_a_number = struct.pack("<HHHI4sI", 1, 31, 2, 4, b"abc\0", 0)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + main + text_for_a_number
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg", exif=exif)
    assert read_image(path).shape == (60, 40, 3) and image_size(path) == (40, 60)


def test_a_decoder_error_of_any_type_names_the_picture():
    with pytest.raises(InputError, match=r"bad\.avif: "):
        read_image(SAMPLES / "bad.avif")


def test_heic_is_found_and_read():
    assert SAMPLES / "plain.heic" in find_images(SAMPLES)
    assert read_image(SAMPLES / "plain.heic").shape[1::-1] == image_size(SAMPLES / "plain.heic")


def test_a_jpeg_needs_no_end_marker(tmp_path):
    Image.fromarray(NOISE).save(whole := tmp_path / "a.jpg")
    (tmp_path / "b.jpg").write_bytes(whole.read_bytes()[:-2])
    assert np.array_equal(read_image(tmp_path / "b.jpg"), read_image(whole))


GREY = NOISE[..., 0]


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("thermal.tif", GREY.astype(np.uint16) + 7600),
        ("10-bit.png", GREY.astype(np.uint16) * 4),
        ("14-bit.png", GREY.astype(np.uint16) * 64),
        ("10-bit-colour.png", NOISE.astype(np.uint16) * 4),
        ("12-bit-colour.tif", NOISE.astype(np.uint16) * 16),
        ("winter.tif", GREY.astype(np.float32) / 10 - 12),
        ("summer.tif", GREY.astype(np.float32) / 20 + 20),
        ("kelvin.tif", GREY.astype(np.float32) / 10 + 280),
    ],
)
@pytest.mark.parametrize("dead_pixels", [False, True])
def test_a_deep_picture_keeps_its_grey_levels(tmp_path, name, samples, dead_pixels):
    samples = samples.copy()
    if dead_pixels:
        samples[0, :30] = 65535
    cv2.imwrite(str(tmp_path / name), samples)
    expected = NOISE[..., ::-1] if samples.ndim == 3 else GREY[..., None]
    assert np.abs(read_image(tmp_path / name).astype(int) - expected)[1:].max() <= 1


def test_a_dim_8_bit_picture_is_the_same_in_a_wider_type():
    dim = NOISE // 16 + 40
    assert np.array_equal(read_image(dim / 255), dim) and np.array_equal(read_image(dim.astype(int)), dim)


def test_linked_folders_are_followed_once_and_never_upwards(tmp_path):
    for name in ("photos/real/a.jpg", "elsewhere/b.jpg", "neighbour.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name, target in {"linked": "../elsewhere", "alias": "real", "loop": ".", "up": ".."}.items():
        (tmp_path / "photos" / name).symlink_to(target)
    assert find_images(tmp_path / "photos") == [tmp_path / f"photos/{n}.jpg" for n in ("linked/b", "real/a")]


def test_a_folder_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    def scandir(folder, scandir=os.scandir):  # permissions do not bind a superuser
        if Path(folder).name == "locked":
            raise PermissionError(13, "Permission denied", str(folder))
        return scandir(folder)

    (tmp_path / "locked").mkdir()
    (tmp_path / "a.jpg").touch()
    (tmp_path / "unmounted").symlink_to("absent")
    monkeypatch.setattr(os, "scandir", scandir)
    faults = []
    assert find_images(tmp_path, faults.append) == [tmp_path / "a.jpg"]
    assert [Path(fault.rsplit(":", 1)[0]).name for fault in faults] == ["unmounted", "locked"]
    with pytest.raises(InputError, match="unmounted"):
        find_images(tmp_path)


def test_importing_leaves_the_warning_filters_alone():
    program = """
import warnings, numba, numpy, scipy.optimize, scipy.sparse, scipy.special  # these add filters of their own
before = list(warnings.filters)
import dpm3d.batch, dpm3d.cli, dpm3d.io.video
assert warnings.filters == before, [each for each in warnings.filters if each not in before]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(("ending", "orientation"), [("jpg", 1), ("jpg", 6), ("png", 8), ("tiff", 6)])
def test_a_reduced_picture_is_the_upright_one_made_small(tmp_path, ending, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(NOISE[:4, :6]).resize((1001, 667)).save(path := tmp_path / f"a.{ending}", exif=exif)
    whole, (small, size) = Image.fromarray(read_image(path)), read_reduced(path, 100)
    assert size == whole.size and max(small.shape) == 100
    assert np.abs(small - np.asarray(whole.resize(small.shape[1::-1]), float)).mean() < 3


def test_a_reduced_jpeg_is_never_decoded_whole(tmp_path):
    Image.new("RGB", (2400, 1600), "red").save(tmp_path / "a.jpg")
    tracemalloc.start()
    read_reduced(tmp_path / "a.jpg", 300)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2400 * 1600


def test_a_small_picture_is_not_enlarged():
    pixels, size = read_reduced(NOISE, 100)
    assert np.array_equal(pixels, NOISE) and size == (60, 40)
