import json
import math

import numpy as np
import pytest
from PIL import Image
from sample_datasets import FORMATS, coco_json, voc_xml, write_files, write_pascal3d, write_sample

from dpm3d.datasets import default_split, is_dataset, list_splits, load_dataset, load_results
from dpm3d.datasets.splits import standard_split
from dpm3d.errors import InputError


@pytest.mark.parametrize("format", [name for name in FORMATS if name not in ("epfl", "voc-results")])
@pytest.mark.parametrize(
    ("purpose", "label", "box", "azimuth"),
    [("train", "car", [10, 20, 50, 60], 90), ("test", "bus", [20, 10, 80, 50], 180)],
)
def test_every_format_gives_the_same_objects(tmp_path, format, purpose, label, box, azimuth):
    write_sample(format, tmp_path)
    dataset = load_dataset(tmp_path, default_split(tmp_path, purpose))
    (picture,) = dataset
    assert (dataset.format, list(picture.objects.labels)) == (format, [label])
    assert picture.path.is_file()
    np.testing.assert_allclose(picture.objects.boxes, [box])
    np.testing.assert_allclose(picture.objects.azimuths, math.nan if format == "yolo" else azimuth)
    assert load_dataset(tmp_path).labels == ["bus", "car"]


def test_an_unknown_split_names_the_known_ones(tmp_path):
    with pytest.raises(InputError, match=r"no split 'dev'; its splits are: test, trainval$"):
        load_dataset(write_sample("voc", tmp_path), "dev")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["train", "val", "trainval", "test"], ("trainval", "test")),
        (["train", "val", "trainval"], ("train", "val")),
        (["Train", "Validation"], ("Train", "Validation")),
        (["train2017", "val2017"], ("train2017", "val2017")),
        (["trainval"], ("trainval", None)),
        (["monday"], (None, None)),
    ],
)
def test_standard_splits_never_overlap(names, expected):
    assert (standard_split(names, "train"), standard_split(names, "test")) == expected


def test_pictures_lists_and_videos_are_not_data_sets(tmp_path):
    files = {
        "a.jpg": None,
        "list.txt": "a.jpg\nmy photo 1.jpg\n",
        "clip.mp4": "x",
        "found.csv": "",
        "e.txt": "",
    }
    write_files(tmp_path, files)
    assert not any(is_dataset(tmp_path / name) for name in (".", "a.jpg", "list.txt", "clip.mp4", "absent"))
    with pytest.raises(InputError, match="not labels or results in a known format"):
        load_dataset(tmp_path)


def test_voc_xml_beside_the_pictures(tmp_path, caplog):
    part = "<difficult>1</difficult><part><name>hand</name><bndbox><xmin>2</xmin></bndbox></part>"
    xml = voc_xml("person", "Unspecified", (1.5, 2, 30, 40), part)
    (picture,) = load_dataset(write_files(tmp_path, {"é 1.xml": xml, "é 1.JPG": None, "other.jpg": None}))
    assert (picture.path.name, picture.size) == ("é 1.JPG", (100, 80))
    assert picture.objects.boxes.tolist() == [[0.5, 1, 30, 40]]
    assert picture.objects.difficult.all() and np.isnan(picture.objects.azimuths).all()
    assert "1 pictures have no XML file" in caplog.text


def test_voc_is_found_inside_its_devkit_and_an_unlabelled_test_list_is_no_split(tmp_path):
    root = write_sample("voc", tmp_path / "VOCdevkit/VOC2012")
    (root / "Annotations/b.xml").unlink()
    assert list_splits(tmp_path) == ["trainval"]


def test_kitti_unknowns_and_dont_care(tmp_path):
    line = "DontCare -1 -1 -10 1 2 30 40 -1 -1 -1 -1000 -1000 -1000 -10\r\n\r\n"
    first, empty = load_dataset(write_files(tmp_path, {"0.txt": line, "1.txt": ""}))
    assert first.objects.crowd.all() and np.isnan(first.objects.azimuths).all()
    assert len(empty.objects) == 0


def test_cvat_rotated_box_and_unread_shapes(tmp_path, caplog):
    shapes = '<box label="a" xtl="0" ytl="20" xbr="60" ybr="40" rotation="90"/><points label="a"/>'
    xml = f'<annotations><image name="a.jpg">{shapes}</image></annotations>'
    (picture,) = load_dataset(write_files(tmp_path, {"job.xml": xml}) / "job.xml")
    np.testing.assert_allclose(picture.objects.boxes, [[20, 0, 40, 60]], atol=1e-9)
    assert "not read: points" in caplog.text


def test_yolo_fractions_are_of_the_upright_picture(tmp_path):
    write_files(tmp_path, {"classes.txt": "no\n", "a.txt": "0 0.5 0.5 1 1 0.7\n", "background.png": None})
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 80)).save(tmp_path / "a.jpg", exif=exif)
    labelled, background = load_dataset(tmp_path)
    assert labelled.objects.boxes.tolist() == [[0, 0, 80, 100]]
    assert (labelled.objects.scores[0], len(background.objects)) == (0.7, 0)


def test_pascal3d_joins_the_files_of_one_picture(tmp_path):
    write_sample("pascal3d", tmp_path)
    both = [("car", [1, 1, 9, 9], []), ("bus", [1, 1, 20, 20], {"azimuth": 30, "distance": 4})]
    write_pascal3d(tmp_path, "a", "bus_pascal", both)
    write_files(tmp_path, {"PASCAL/VOCdevkit/VOC2012/ImageSets/Main/train.txt": "a\nempty\n"})
    picture, empty = load_dataset(tmp_path, "train")
    assert dict(zip(picture.objects.labels, picture.objects.azimuths, strict=True)) == {"bus": 30, "car": 90}
    assert len(empty.objects) == 0


def test_epfl_azimuth_follows_time_and_sense(tmp_path):
    write_sample("epfl", tmp_path)
    train, test = load_dataset(tmp_path, "train"), load_dataset(tmp_path, "test")
    assert (len(train), test.pictures[0].name) == (30, "car_11_001.jpg")
    assert [picture.objects.azimuths[0] for picture in train.pictures[:3]] == [270, 0, 270]
    assert [picture.objects.azimuths[0] for picture in test] == [90, 0, 90]
    assert test.pictures[0].objects.boxes.tolist() == [[10, 20, 50, 60]]


def test_3d_object_classes_bicycles_turn_the_other_way(tmp_path):
    files = {"bicycle_1/b_A2_H1_S1.bmp": None, "bicycle_1/mask/b_A2_H1_S1.mask": "1 2 0 1"}
    (picture,) = load_dataset(write_files(tmp_path, files))
    assert (picture.objects.azimuths[0], picture.objects.instances[0]) == (225, "bicycle_1")


def test_a_coco_result_list_takes_its_names_from_the_truth(tmp_path):
    results = json.dumps([{"image_id": 7, "category_id": 3, "bbox": [1, 2, 3, 4], "score": 0.5}])
    write_files(tmp_path, {"truth.json": coco_json("a.jpg", "car", [1, 2, 3, 4]), "found.json": results})
    (picture,) = load_results(tmp_path / "found.json", load_dataset(tmp_path / "truth.json"))
    assert (picture.name, picture.objects.labels[0], picture.objects.scores[0]) == ("a.jpg", "car", 0.5)
    with pytest.raises(InputError, match="only ids"):
        load_dataset(tmp_path / "found.json")


def test_real_data_sets(shared_data):
    kitti = load_dataset(shared_data / "kitti", default_split(shared_data / "kitti", "train"))
    assert len(kitti) == 575 and all(picture.path.is_file() for picture in kitti)
    assert len(load_dataset(shared_data / "voc2007-sample", "test")) == 200
    assert load_dataset(shared_data / "eth80", "test").labels == ["car", "cow", "cup"]
    cat, car, cows = load_dataset(shared_data / "voc2006-annotations")
    assert (cat.size, cat.objects.boxes.tolist()) == ((375, 500), [[10, 134, 333, 410]])
    assert (car.objects.labels[0], car.objects.truncations[0]) == ("car", 1)
    assert cows.objects.azimuths.tolist() == [270, 90]


@pytest.mark.parametrize(
    ("format", "file", "cause"),
    [
        ("pascal3d", "PASCAL/VOCdevkit/VOC2012/ImageSets/Main/train.txt", "split 'train' has no pictures"),
        ("3d-object-classes", "car/car_7/mask/car_A3_H1_S1.mask", "a number for each pixel"),
    ],
)
def test_a_file_that_a_failed_export_left_empty_is_refused(tmp_path, format, file, cause):
    (write_sample(format, tmp_path) / file).write_text("")
    with pytest.raises(InputError, match=cause):
        load_dataset(tmp_path, "train")
