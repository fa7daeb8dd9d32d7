import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dpm3d.io.images import read_image
from support.samples import texture

pytestmark = pytest.mark.usefixtures("thing", "photos")
DETECT = "detect thing.safetensors"


def test_each_picture_gets_one_row_with_a_view_whether_or_not_it_is_drawn(command):
    Image.fromarray(texture(0, 1600, 1200)).save("photos/large.jpg")
    plain, drawing = (command(f"{DETECT} photos --main {more}") for more in ("", "--draw drawn"))
    rows = list(csv.DictReader(io.StringIO(plain.output)))
    assert len(rows) == len({row["image"] for row in rows}) == 5 and all(row["view"] for row in rows)
    assert drawing.output == plain.output and Image.open("drawn/large.jpg").size == (1600, 1200)


def test_a_damaged_picture_is_named_once_and_the_others_are_answered(command):
    Image.fromarray(texture(0, 800, 600)).save("whole.jpg")
    Path("photos/cut.jpg").write_bytes(Path("whole.jpg").read_bytes()[:3000])
    finished = command(f"{DETECT} photos --main")
    assert finished.status == 1 and finished.output.count("thing") == 4
    assert finished.messages[0].count("cut.jpg") == 1


@pytest.mark.parametrize(
    ("options", "message"), [("--main --threshold 0", "takes no --boxes"), ("--draw-parts", "needs --draw")]
)
def test_options_that_contradict_are_refused(command, options, message):
    finished = command(f"{DETECT} photos {options}")
    assert finished.status == 1 and message in finished.messages[0]


def test_parts_are_drawn_on_request(command, thing, photos):
    command(f"{DETECT} photos/00.png --main --draw drawn --draw-parts")
    found = thing.detect(photos[0], main=True)
    assert np.array_equal(read_image("drawn/00.png"), found.draw(parts=True))
    assert found.draw(parts=True) != found.draw()


@pytest.mark.parametrize(("options", "times"), [("", 1), ("--main", 0), ("--min-size 300", 0)])
def test_a_full_search_of_large_pictures_says_once_how_to_shorten_it(command, options, times):
    for name in ("a", "b"):
        Image.new("RGB", (2500, 1700)).save(f"photos/large-{name}.jpg")
    assert sum("--min-size 100 " in line for line in command(f"{DETECT} photos {options}").messages) == times
