from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sample_datasets import write_files

from dpm3d import evaluate, train
from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.plausibility import label_warnings
from dpm3d.datasets.survey import Survey
from dpm3d.datasets.usable import skip_reasons
from dpm3d.errors import InputError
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


def signs(boxes, **columns):
    pictures = (Picture(f"{at}.jpg", None, own) for at, own in enumerate(Objects(boxes, "sign", **columns)))
    return Dataset(tuple(pictures))


def test_an_oddly_shaped_box_is_named_but_a_second_kind_of_view_is_not():
    (warning,) = label_warnings(signs([[0, 0, 70, 60]] * 11 + [[0, 0, 17, 51]]))
    assert "1 of 12 boxes" in warning and "17 x 51 in 11.jpg" in warning
    assert not list(label_warnings(signs([[0, 0, 70, 60]] * 8 + [[0, 0, 17, 51]] * 4)))


@pytest.mark.parametrize(
    ("azimuths", "columns", "warned"),
    [
        ([0] * 6 + [30, 77, 200, 310], {}, True),
        ([359] * 6 + [30, 77, 200, 310], {}, True),
        ([0, 90, 180, 270] * 6, {}, False),
        ([0] * 6 + [90, 180], {"azimuth_tolerances": 45}, False),
    ],
)
def test_azimuths_left_at_a_tools_default_are_pointed_out(azimuths, columns, warned):
    data = signs([[0, 0, 70, 60]] * len(azimuths), azimuths=azimuths, **columns)
    assert (f"6 of 10 azimuths are exactly {azimuths[0]}°" in Survey.of(data, Workers()).text()) == warned
    assert len(list(label_warnings(data))) == warned


def test_train_and_eval_refuse_a_picture_of_another_size_than_its_labels_state(tmp_path):
    write_files(tmp_path, {"a.jpg": None})
    data = Dataset((Picture("a.jpg", tmp_path / "a.jpg", Objects([[0, 0, 50, 50]], "car"), (80, 100)),))
    for use in (lambda: evaluate(data, data), lambda: train(data, label="car", features="hog")):
        with pytest.raises(InputError, match="is 100 x 80, but its labels say 80 x 100"):
            use()


def test_train_names_an_oddly_shaped_box_before_it_reads_a_picture(tmp_path, caplog):
    data = signs([[0, 0, 70, 60]] * 11 + [[0, 0, 17, 51]])
    with pytest.raises((InputError, FileNotFoundError)):
        train(
            Dataset(tuple(replace(own, path=tmp_path / own.name) for own in data)),
            label="sign",
            features="hog",
        )
    assert "17 x 51 in 11.jpg" in caplog.text
