import re

import pytest
from PIL import Image

from dpm3d import Dataset, InputError, Objects, Picture, train
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.memory import bytes_per_image, memory_limit, share_memory, threads_within
from dpm3d.training.methods import METHODS

SETUP = ClassSetup("person", METHODS["voc-vp"], views=8, parts=8)


@pytest.mark.parametrize(("text", "size"), [("2GB", 2e9), (" 1.5 g", 1.5e9), ("512MiB", 2**29), (77, 77)])
def test_amounts_of_memory(text, size):
    assert memory_limit(text) == size


def test_the_default_is_half_of_a_small_container(tmp_path, monkeypatch):
    (tmp_path / "limited").write_text("600000000\n")
    (tmp_path / "unlimited").write_text("max\n")
    paths = [tmp_path / name for name in ("limited", "unlimited", "absent")]
    monkeypatch.setattr("dpm3d.training.memory._CONTAINER_LIMITS", paths)
    assert memory_limit(None) == 300_000_000


@pytest.mark.parametrize("pixels", [200_000, 48_000_000])
@pytest.mark.parametrize("objects", [1, 500, 5000, 100_000])
def test_the_amount_that_a_refusal_asks_for_is_enough(objects, pixels):
    image_bytes = bytes_per_image(pixels, max_scale=1)
    with pytest.raises(InputError) as refusal:
        share_memory(SETUP, objects, 32, 10**8, image_bytes)
    limit = memory_limit(re.search(r"needs (\S+ GB)", str(refusal.value))[1])
    assert image_bytes < share_memory(SETUP, objects, 32, limit, image_bytes).expected_bytes <= limit


def test_ample_memory_leaves_the_setup_alone_and_large_pictures_get_fewer_threads():
    assert share_memory(SETUP, 5000, 32, 10**11, bytes_per_image(10**6, 1)).setup == SETUP
    assert [threads_within(8 * 10**9, 8, bytes_per_image(pixels, 1)) for pixels in (1e5, 1e8)] == [8, 1]


def test_a_photo_too_large_for_the_limit_is_refused_before_it_is_decoded(tmp_path):
    Image.new("1", (8000, 6000)).save(path := tmp_path / "large.png")
    path.write_bytes(path.read_bytes()[:200])
    data = Dataset((Picture(path.name, path, Objects([[0, 0, 90, 60]], "cow")),))
    with pytest.raises(InputError, match="pictures this large") as refusal:
        train(data, label="cow", features="hog", memory="800MB")
    limit = memory_limit(re.search(r"needs (\S+ GB)", str(refusal.value))[1])
    assert share_memory(SETUP, 6, 32, limit, bytes_per_image(8000 * 6000, 1)).expected_bytes <= limit
