from pathlib import Path

import pytest
from sample_datasets import write_files

from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.pairing import pair_pictures
from dpm3d.errors import InputError


def named(folder, *names):
    return Dataset(tuple(Picture(name, Path(folder, name) if folder else None) for name in names))


@pytest.mark.parametrize(
    ("truth", "results", "partners"),
    [
        (named("/d", "a/1.jpg", "b/1.jpg"), named("/d/out", "../b/1.jpg", "../a/1.jpg"), [1, 0]),
        (named("/d", "a/1.jpg", "b/1.jpg"), named("/moved", "C:/old/b/1.jpg"), [1]),
        (named("/d", "a/1.jpg"), named("/d", "b/1.jpg"), [None]),
        (named("/d", "1.jpg"), named("/d", "b/1.jpg", "1.jpg"), [None, 0]),
        (named(None, "01", "02"), named("/d", "image_2/02.PNG", "03.png"), [1, None]),
        (named("/d", "images/v.1.jpg", "images/v.2.jpg"), named(None, "v.2"), [1]),
        (named("/d", "1.jpg", "1.png"), named("/e", "1.png"), [1]),
        (named("/d", "caf\u00e9.jpg"), named("/e", "cafe\u0301.jpg"), [0]),
    ],
)
def test_pictures_pair_by_place_then_by_name(truth, results, partners):
    assert pair_pictures(truth, results) == partners


def test_a_name_that_fits_two_pictures_is_refused():
    twins, bare = named("/d", "a/1.jpg", "b/1.jpg"), named(None, "1")
    for truth, results in ((twins, bare), (bare, twins)):
        with pytest.raises(InputError, match=r"'1' could be '/d/a/1\.jpg' or '/d/b/1\.jpg'"):
            pair_pictures(truth, results)


def test_a_copy_pairs_but_another_picture_of_that_name_does_not(tmp_path):
    write_files(tmp_path, {"a/1.jpg": "pixels", "copy/1.jpg": "pixels", "b/1.jpg": "other pixels"})
    truth = named(tmp_path / "a", "1.jpg")
    assert pair_pictures(truth, named(tmp_path / "copy", "1.jpg")) == [0]
    assert pair_pictures(truth, named(tmp_path / "b", "1.jpg")) == [None]
