import re

import pytest

from dpm3d import InputError
from dpm3d.training.config import TrainConfig
from dpm3d.training.memory import memory_limit, share_memory, threads_within
from dpm3d.training.methods import METHODS

RECIPE = TrainConfig("person", METHODS["voc-vp"], views=8, parts=8)


@pytest.mark.parametrize(("text", "size"), [("2GB", 2e9), (" 1.5 g", 1.5e9), ("512MiB", 2**29), (77, 77)])
def test_amounts_of_memory(text, size):
    assert memory_limit(text) == size


def test_the_default_is_half_of_a_small_container(tmp_path, monkeypatch):
    (tmp_path / "limited").write_text("600000000\n")
    (tmp_path / "unlimited").write_text("max\n")
    paths = [tmp_path / name for name in ("limited", "unlimited", "absent")]
    monkeypatch.setattr("dpm3d.training.memory._CONTAINER_LIMITS", paths)
    assert memory_limit(None) == 300_000_000


@pytest.mark.parametrize("objects", [1, 500, 5000, 100_000])
def test_the_amount_that_a_refusal_asks_for_is_enough(objects):
    with pytest.raises(InputError) as refusal:
        share_memory(RECIPE, objects, 32, 10**8)
    limit = memory_limit(re.search(r"needs (\S+ GB)", str(refusal.value))[1])
    budget = share_memory(RECIPE, objects, 32, limit)
    assert budget.expected_bytes <= limit and budget.config.rivals >= 1 and budget.config.negative_bytes > 0


def test_ample_memory_leaves_the_recipe_alone_and_large_pictures_get_fewer_threads():
    assert share_memory(RECIPE, 5000, 32, 10**11).config == RECIPE
    assert [threads_within(8 * 10**9, 8, pixels) for pixels in (1e5, 1e8)] == [8, 1]
