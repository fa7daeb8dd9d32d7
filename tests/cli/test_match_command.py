# ruff: noqa: F811
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import dpm3d
from support.toys import toys  # noqa: F401


@pytest.fixture(autouse=True)
def files(toys, tmp_path):
    toys.trained_by("3d2pm").save(tmp_path / "solid.safetensors")
    toys.trained_by("voc-vp").save(tmp_path / "flat.safetensors")
    for name, picture in zip(("front.png", "left.png"), toys.unseen, strict=False):
        shutil.copy(picture.path, tmp_path / name)


def test_match_prints_the_librarys_result_and_draws_it(command, toys):
    status, output, _ = command("match solid.safetensors front.png left.png --draw pairs/pair.png")
    printed, found = json.loads(output), dpm3d.match(toys.trained_by("3d2pm"), "front.png", "left.png")
    assert (status, printed["a"]["image"], printed["b"]["azimuth"]) == (
        0,
        "front.png",
        pytest.approx(90, abs=30),
    )
    for name, points, visible in zip("ab", found.points, found.visible, strict=True):
        np.testing.assert_allclose([part[name] for part in printed["parts"]], points, atol=0.06)
        assert [part[f"visible_in_{name}"] for part in printed["parts"]] == visible.tolist()
    np.testing.assert_allclose(printed["fundamental"], found.fundamental, atol=1e-6)
    assert Image.open("pairs/pair.png").width >= 2 * Image.open("left.png").width


def test_a_label_picks_one_of_several_classes(command, thing):
    alone = command("match solid.safetensors front.png left.png").output
    line = "match thing.safetensors,solid.safetensors front.png left.png"
    assert command(f"{line} --label lorry").output == alone != ""
    assert command(line).messages == ["the model has thing, lorry; choose one class with --label"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flat.safetensors front.png left.png", "model is 2D"),
        ("solid.safetensors front.png gone.png", "gone.png"),
        ("solid.safetensors front.png flat.safetensors", "not a picture"),
        ("solid.safetensors front.png left.png --threshold 99", "found in the first picture"),
        ("solid.safetensors front.png left.png --draw left.png", "is also an input"),
        ("solid.safetensors front.png left.png --draw pair.txt", "pair.txt: end the picture's name"),
    ],
)
def test_match_fails_in_one_line(command, line, message):
    status, output, [said] = command(f"match {line}")
    assert (status, output) == (1, "") and message in said
