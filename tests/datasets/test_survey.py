import numpy as np
import pytest
from PIL import Image
from sample_datasets import write_files

from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.survey import Survey
from dpm3d.datasets.usable import skip_reasons
from dpm3d.runtime.workers import Workers
from dpm3d.structures.objects import Objects
from dpm3d.visualization.contact_sheet import contact_sheet


@pytest.mark.parametrize(
    ("box", "flags", "reason"),
    [
        ([-20, 0, 6, 6], {}, ""),
        ([0, 0, np.inf, 9], {}, "box not finite"),
        ([9, 9, 0, 0], {}, "box inverted"),
        ([9, 0, 9, 9], {}, "box empty"),
        ([100, 0, 150, 50], {}, "outside the picture"),
        ([95, 0, 150, 50], {}, "under 6 px a side"),
        ([0, 0, 9, 9], {"difficult": True}, "marked difficult"),
        ([0, 0, 9, 9], {"crowd": True}, "crowd region"),
    ],
)
def test_skip_reasons(box, flags, reason):
    assert skip_reasons(Objects([box], **flags), (100, 80)).tolist() == [reason]


def test_faulty_pictures_are_listed(tmp_path):
    write_files(tmp_path, {"turned.jpg": None, "cut.jpg": None})
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-30])
    pictures = [
        Picture(name, tmp_path / name, size=(80, 100)) for name in ("turned.jpg", "cut.jpg", "gone.jpg")
    ]
    turned, cut, gone = Survey.of(Dataset(tuple(pictures)), Workers()).faults
    assert "EXIF rotation" in turned and "truncated" in cut and "no such file" in gone


def test_radians_and_fractions_are_pointed_out():
    def text(objects):
        return Survey.of(Dataset((Picture("a", None, objects),)), Workers()).text()

    assert "not radians" in text(Objects([[0, 0, 9, 9]] * 4, "car", azimuths=[0.1, 1.5, 3, 357]))
    assert "not fractions" in text(Objects([[0.1, 0.1, 0.9, 0.9]], "car"))


def test_the_contact_sheet_has_a_row_per_side_in_order(tmp_path):
    pictures = []
    for colour, azimuth in (("blue", np.nan), ("lime", 180), ("red", 350)):
        Image.new("RGB", (2000, 1500), colour).save(path := tmp_path / f"{colour}.jpg")
        pictures.append(Picture(colour, path, Objects([[400, 400, 1500, 1100]], "car", azimuths=azimuth)))
    sheet = contact_sheet(Survey.of(Dataset(tuple(pictures)), Workers()))
    first_crops = [sheet.getpixel((260, sheet.height * (2 * row + 1) // 6)) for row in range(3)]
    assert np.argmax(first_crops, axis=1).tolist() == [0, 1, 2]
