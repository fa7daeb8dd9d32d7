import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sample_datasets import write_files, write_sample

from dpm3d.datasets import Dataset, Picture, load_dataset, save_dataset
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
        ("out.CSV", None, list(EVERYTHING.columns())),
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
