import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_datasets import FORMATS, write_files, write_sample

from dpm3d.datasets import default_split, load_dataset
from dpm3d.errors import InputError
from dpm3d.limits import MAX_ANNOTATION_BYTES

COCO_FILE = "annotations/instances_train2017.json"


@pytest.mark.parametrize(
    ("format", "name", "old", "new", "message"),
    [
        ("csv", "train.csv", ",50,", ",fifty,", "train.csv, line 2: x2 must be a number, not 'fifty'"),
        ("csv", "train.csv", ",50,", ",1e999,", "line 2: x2 must be a number"),
        ("kitti", "training/label_2/a.txt", " 0.3", "", "a.txt, line 1: a KITTI line has 15 fields"),
        ("kitti", "ImageSets/train.txt", "a", "gone", "gone.txt: no such file"),
        ("kitti", "ImageSets/train.txt", "a", "x" * 300, "x" * 300 + ".txt: no such file"),
        ("voc", "Annotations/a.xml", "<ymax>60</ymax>", "", "a.xml, object 1: 'ymax' is missing"),
        ("voc", "Annotations/a.xml", "</pose>", "", "a.xml: mismatched tag: line"),
        ("voc2006", "Annotations/a.txt", "(50, 60)", "", "a.txt, line 4: expected"),
        ("voc-results", "comp3_det_test_car.txt", " 60", "", "line 1: a VOC result line has 6 fields"),
        ("cvat", "annotations.xml", ">90<", ">up<", "image 'a.jpg': azimuth must be a number"),
        ("cvat", "annotations.xml", "<version>", "<track/><version>", "video tracks"),
        ("coco", COCO_FILE, '"image_id": 7', '"image_id": 8', "annotation 1: its image_id, 8, is not listed"),
        ("coco", COCO_FILE, '"car"', "null", "the label is missing"),
        ("coco", COCO_FILE, "90", "[" * 500_000, "Stack overflow"),
        ("yolo", "labels/train/a.txt", "0 0.3", "5 0.3", "a.txt, line 1: class 5 has no name"),
        ("yolo", "labels/train/a.txt", "0.3", "30", "not in pixels"),
        ("yolo", "data.yaml", "images/train", "x" * 300, "data.yaml: its train pictures are not at"),
        ("yolo", "data.yaml", "names:", "names: [", "data.yaml: while parsing"),
        ("epfl", "bbox_01.txt", "10 20 40 40\n", "", "sequence 1 has 3 frames"),
        ("3d-object-classes", "car/car_7/mask/car_A3_H1_S1.mask", " 1 ", " ", "S1.mask: a mask must hold"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_is_named_with_its_place(tmp_path, format, name, old, new, message):
    file = write_sample(format, tmp_path) / name
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=re.escape(message)):
        load_dataset(tmp_path, default_split(tmp_path, "train"))


@pytest.mark.parametrize("root", ["annotation", "annotations"])
def test_xml_entities_are_refused(tmp_path, root):
    xml = f'<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><{root}>&b;</{root}>'
    with pytest.raises(InputError, match="entities are refused"):
        load_dataset(write_files(tmp_path, {"a.xml": xml}) / "a.xml")


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.csv", "image"), ("a.json", "{"), ("a.xml", "<annotation>"), ("a.txt", "Car 0 0 0 1 2 3 4")],
)
def test_an_oversized_file_is_refused_unread(tmp_path, name, start):
    with (write_files(tmp_path, {name: start}) / name).open("ab") as file:
        file.truncate(MAX_ANNOTATION_BYTES + 1)
    with pytest.raises(InputError, match="limit for an annotation file"):
        load_dataset(tmp_path / name)


DAMAGE = [b"", b"nan", b"-1", b"0", b"1e999", b"null", b"[]", b"{}", b'"', b"\0", b"\xff", b"\n", b"<", b"%s"]


@pytest.mark.parametrize("format", FORMATS)
def test_any_damage_gives_a_data_set_or_one_line(tmp_path, format):
    write_sample(format, tmp_path)
    texts = (".csv", ".json", ".xml", ".txt", ".yaml", ".mask")
    files = sorted(path for path in tmp_path.rglob("*") if path.suffix in texts)

    @given(st.sampled_from(files), st.integers(0, 200), st.sampled_from(DAMAGE))
    def damage(file, place, replacement):
        sound = file.read_bytes()
        words = list(re.finditer(rb"[\w.-]+", sound))
        start, end = words[place % len(words)].span()
        file.write_bytes(sound[:start] + replacement + sound[end:])
        try:
            assert load_dataset(tmp_path, default_split(tmp_path, "train")).format == format
        except InputError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error)
        finally:
            file.write_bytes(sound)

    damage()
