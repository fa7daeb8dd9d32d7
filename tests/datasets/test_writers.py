import ntpath
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sample_datasets import FORMATS, coco_json, write_files, write_sample

from dpm3d.datasets import Dataset, Picture, load_dataset, load_split, save_dataset
from dpm3d.errors import InputError
from dpm3d.structures.objects import Objects

EVERYTHING = Objects(
    boxes=[[0.1, 2, 30.7, 40], [5, 6, 70, 80]],
    labels="car",
    scores=[0.123456789, -2],
    azimuths=[359.5, np.nan],
    azimuth_tolerances=[45, 0],
    azimuth_confidences=[0.5, np.nan],
    elevations=[-10, np.nan],
    difficult=[True, False],
    truncations=[0.25, 0],
    occlusions=[2, 0],
    instances=["mine", ""],
)
BEYOND_KITTI = ["azimuth_tolerance", "azimuth_confidence", "elevation", "difficult", "instance"]


def dataset_of(**objects):
    return Dataset(tuple(Picture(name, None, own) for name, own in objects.items()))


@pytest.mark.parametrize(
    ("name", "format", "kept"),
    [
        ("out.CSV", None, [name for name in EVERYTHING.columns() if name != "extras"]),
        ("out.json", None, list(EVERYTHING.columns())),
        ("out", None, ["boxes", "labels", "scores", "azimuths", "truncations", "occlusions"]),
        ("out", "voc-results", ["boxes", "labels", "scores"]),
    ],
)
def test_output_reads_back_the_same(tmp_path, name, format, kept):
    save_dataset(dataset_of(a=EVERYTHING), tmp_path / "new" / name, format)
    (picture,) = load_dataset(tmp_path / "new" / name)
    assert picture.name == "a"
    for column in kept:
        assert getattr(picture.objects, column) == pytest.approx(getattr(EVERYTHING, column), nan_ok=True)


def test_each_format_says_what_it_cannot_hold(tmp_path):
    crowd = Objects([[1, 2, 3, 4]], "toy car", crowd=True)
    dataset = dataset_of(a=EVERYTHING, b=crowd, c=Objects([[1, 2, 3, 4]], "../toy car"), d=Objects())
    assert save_dataset(dataset, tmp_path / "a.csv") == save_dataset(dataset, tmp_path / "a.json") == []
    assert save_dataset(dataset, tmp_path / "kitti") == [
        *BEYOND_KITTI,
        "the labels of crowd regions (written as DontCare)",
        "the label '../toy car' (written as .._toy_car)",
    ]
    lost = save_dataset(dataset, tmp_path / "voc", "voc-results")
    assert {"azimuth", "crowd regions", "pictures without objects", *BEYOND_KITTI} < set(lost)
    assert load_dataset(tmp_path / "voc").labels == [".._toy_car", "car"]


@pytest.mark.parametrize("format", ["csv", "coco", "kitti", "voc-results"])
def test_results_without_a_detection_read_back(tmp_path, format):
    path = tmp_path / {"csv": "out.csv", "coco": "out.json"}.get(format, "out")
    save_dataset(dataset_of(a=Objects()), path, format)
    assert (load_dataset(path).format, load_dataset(path).labels) == (format, [])


def test_pycocotools_loads_and_scores_the_export(tmp_path):
    save_dataset(load_dataset(write_sample("kitti", tmp_path)), tmp_path / "out.json")
    truth = COCO(tmp_path / "out.json")
    assert (truth.imgs[1]["width"], truth.anns[1]["bbox"]) == (100, [10, 20, 40, 40])
    scoring = COCOeval(truth, truth.loadRes([{**own, "score": 1} for own in truth.anns.values()]), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_nothing_is_overwritten_or_merged(tmp_path):
    write_files(tmp_path, {"in.csv": "image,label,x1,y1,x2,y2\na/1.jpg\nb/1.jpg\n", "full/keep.txt": "x"})
    dataset = load_dataset(tmp_path / "in.csv")
    refusals = {
        "in.csv": "also an input",
        "full": "already exists",
        "new": "keep them apart",
        "a.xls": "end the",
    }
    for name, message in refusals.items():
        with pytest.raises(InputError, match=message):
            save_dataset(dataset, tmp_path / name)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["full", "in.csv", "keep.txt"]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        (Objects([[0, 0, np.nan, 1]], "car"), "not finite"),
        (Objects([[0, 0, 1, 1]], "\udcff"), "not valid text"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(tmp_path, objects, message):
    with pytest.raises(InputError, match=message):
        save_dataset(dataset_of(a=objects), tmp_path / "out.csv")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("format", "name"), [("csv", "test.csv"), ("coco", "annotations/instances_val2017.json")]
)
def test_a_file_of_the_source_folder_is_not_overwritten(tmp_path, format, name):
    with pytest.raises(InputError, match="also an input"):
        save_dataset(load_dataset(write_sample(format, tmp_path)), tmp_path / name)


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "voc-results"])
def test_csv_keeps_the_splits(tmp_path, format):
    source = write_sample(format, tmp_path / "in")
    assert save_dataset(load_dataset(source), tmp_path / "out.csv") == []
    for purpose in ("train", "test"):
        before, after = (load_split(path, purpose) for path in (source, tmp_path / "out.csv"))
        assert [own.path for own in before] == [own.path for own in after]
    assert "the splits" in save_dataset(load_dataset(source), tmp_path / "out.json")[0]


def test_coco_results_keep_the_truths_ids(tmp_path):
    write_files(tmp_path, {"truth.json": coco_json("a.jpg", "car", [1, 2, 3, 4])})
    (picture,) = load_dataset(tmp_path / "truth.json")
    results = Dataset((replace(picture, objects=Objects([[1, 2, 4, 6]] * 2, ["bus", "Car"], 0.5)),))
    save_dataset(results, tmp_path / "full.json")
    save_dataset(results, tmp_path / "list.json", "coco-results")
    for read in (
        COCO(tmp_path / "full.json"),
        COCO(tmp_path / "truth.json").loadRes(str(tmp_path / "list.json")),
    ):
        assert [(own["image_id"], own["category_id"]) for own in read.anns.values()] == [(7, 4), (7, 3)]


@pytest.mark.parametrize("name", ["a\rb.jpg", "a\nb.jpg", "a\r\nb.jpg"])
def test_a_line_break_in_a_name_stays_in_its_row(tmp_path, name):
    save_dataset(dataset_of(**{name: EVERYTHING}), tmp_path / "out.csv")
    assert [(own.name, len(own.objects)) for own in load_dataset(tmp_path / "out.csv")] == [(name, 2)]


def test_a_picture_on_another_drive_is_named_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.relpath", lambda *_: ntpath.relpath("D:/a.jpg", "C:/out"))
    save_dataset(Dataset((Picture("a", tmp_path / "a.jpg"),)), tmp_path / "out.csv")
    assert load_dataset(tmp_path / "out.csv").pictures[0].name == (tmp_path / "a.jpg").as_posix()
