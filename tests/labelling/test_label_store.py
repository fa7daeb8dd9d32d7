import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from dpm3d import InputError, load_dataset
from dpm3d.io.overwriting import claim_file
from dpm3d.labelling.annotations import Annotation
from dpm3d.labelling.opening import open_store
from dpm3d.labelling.store import Change
from dpm3d.labelling.summary import train_command
from dpm3d.structures.objects import Objects
from support.photos import write_photos

PHOTOS, LABELS, GIVEN = Path("photos"), Path("labels.csv"), Path("given.csv")
CAR = Annotation("a", 0, "car", (1, 2, 30, 40), "set", 90, azimuth_status="set")


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos(PHOTOS, 3)
    GIVEN.write_text(
        "image,label,x1,y1,x2,y2,azimuth,elevation,difficult,note,split\n"
        "photos/00.png,Car,1,2,30,40,left,10,1,=red,train\n"
        "photos/01.png,cow,5,6,50,60,,,0,,test\n"
        "photos/02.png,,,,,,,,,,train\n"
    )


def rows(path=LABELS):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.mark.parametrize("output", [LABELS, PHOTOS / LABELS, Path("deep/er/x.csv")])
def test_the_same_command_goes_on_and_takes_in_new_photos(output):
    open_store(PHOTOS, output, ["car"]).apply([Change(0, [CAR], reviewed=True), Change(1, reviewed=True)])
    write_photos(PHOTOS, 4)
    store = open_store(PHOTOS, output)
    assert store.labels == ("car",)
    assert [picture.reviewed_for for picture in store.pictures] == ["car", "car", "", ""]
    assert [replace(each, id="a") for each in store.annotations()] == [CAR]
    assert [(each.path.name, len(each.objects)) for each in load_dataset(output)] == [
        ("00.png", 1),
        ("01.png", 0),
    ]


def test_given_labels_keep_their_columns_through_an_edit_and_an_undone_deletion():
    before = GIVEN.read_bytes()
    store = open_store(GIVEN, LABELS, ["car"])
    [car] = store.annotations("Car")
    store.apply([Change(0, delete=[car.id])])
    store.apply([Change(0, [replace(car, difficult=False)])])
    open_store(GIVEN, LABELS, ["car"])
    first, empty = load_dataset(LABELS, "train")
    found = first.objects
    assert (found.azimuths, found.azimuth_tolerances, found.elevations, found.difficult) == (
        90,
        45,
        10,
        False,
    )
    assert not len(empty.objects) and load_dataset(LABELS, "test").labels == ["cow"]
    assert (rows()[0]["note"], rows()[0]["box_status"]) == ("'=red", "given")
    assert GIVEN.read_bytes() == before


def test_pictures_are_not_reviewed_for_a_label_that_nobody_looked_for():
    store = open_store(GIVEN, LABELS, ["bus"])
    assert not any(picture.reviewed_for for picture in store.pictures)
    store.apply([Change(2, reviewed=True)])
    assert open_store(GIVEN, LABELS, ["bus"]).labels == ("bus",)
    with pytest.raises(InputError, match="not reviewed for 'van'"):
        open_store(GIVEN, LABELS, ["van"])
    both = open_store(LABELS, Path("both.csv"), ["van"])
    assert both.labels == ("van", "bus") and not any(picture.reviewed_for for picture in both.pictures)


def test_detections_are_only_proposals():
    GIVEN.write_text(
        "image,label,x1,y1,x2,y2,score,azimuth,elevation\n"
        "photos/00.png,car,1,2,30,40,0.9,100,5\nphotos/00.png,cow,1,2,30,40,0.9,100,5\nphotos/01.png,,,,,,,,\n"
    )
    open_store(GIVEN, LABELS, ["car"])
    store = open_store(GIVEN, LABELS, ["car"])
    [car] = store.annotations()
    assert (car.box_status, car.azimuth, car.proposed_azimuth) == ("proposed", None, 100)
    assert train_command(store) is None
    store.apply([Change(0, [replace(car, box_status="accepted")], reviewed=True)])
    [picture] = load_dataset(LABELS)
    assert np.isnan([picture.objects.azimuths, picture.objects.elevations, picture.objects.scores]).all()


def test_a_late_proposal_never_enters_a_picture_that_is_begun_or_reviewed():
    store, found = open_store(PHOTOS, LABELS, ["car"]), Objects([[5, 5, 50, 50]], "car")
    store.apply([Change(0, [CAR]), Change(1, reviewed=True)])
    for picture in range(3):
        store.propose_boxes(picture, found)
    assert [row["box_status"] for row in rows()] == ["set", "", "proposed"]
    store.apply([Change(2, reviewed=True)])
    assert [row["box_status"] for row in rows()] == ["set", "", ""]


def test_photos_beside_per_picture_label_files_are_still_to_do():
    box = "<xmin>1</xmin><ymin>1</ymin><xmax>30</xmax><ymax>30</ymax>"
    (PHOTOS / "01.xml").write_text(
        f"<annotation><object><name>car</name><bndbox>{box}</bndbox></object></annotation>"
    )
    states = {each.path.name: each.reviewed_for for each in open_store(PHOTOS, LABELS).pictures}
    assert states == {"00.png": "", "01.png": "(given)", "02.png": ""}


@pytest.mark.parametrize(
    ("data", "output", "labels", "message"),
    [
        ("photos", "given.csv", [], "`dpm3d label` did not write it"),
        ("given.csv", "given.csv", [], "`dpm3d label` did not write it"),
        ("labels.csv", "labels.csv", [], "is also an input"),
        ("others", "labels.csv", [], "holds the labels of other pictures"),
        ("photos", "new.json", [], r"end the name with \.csv"),
        ("nowhere", "new.csv", [], "no such file or folder"),
        ("empty", "new.csv", [], "holds no pictures"),
        ("photos", "new.csv", [" "], "must not be empty"),
        ("photos", "new.csv", ["a + b"], "cannot be a label"),
    ],
)
def test_refusals_change_nothing(data, output, labels, message):
    open_store(PHOTOS, LABELS)
    write_photos(Path("others"), 2, size=(50, 50))
    Path("empty").mkdir()
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    with pytest.raises(InputError, match=message):
        open_store(Path(data), Path(output), labels)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_an_edit_by_another_program_is_kept_and_read():
    store = open_store(PHOTOS, LABELS, ["car"])
    store.apply([Change(0, [CAR], reviewed=True)])
    LABELS.write_text(
        edited := "\ufeff" + LABELS.read_text().replace(",90,", ",12.5,").replace(",", ";"), "utf-8"
    )
    with pytest.raises(InputError, match="another program has changed it"):
        store.apply([Change(1, reviewed=True)])
    assert LABELS.read_text("utf-8") == edited and not store.pictures[1].reviewed_for
    assert open_store(PHOTOS, LABELS).annotations()[0].azimuth == 12.5


def test_no_other_command_replaces_the_labels():
    open_store(PHOTOS, LABELS)
    with pytest.raises(InputError, match="already exists"):
        claim_file(LABELS, overwrite=False)


def test_odd_names_stay_text():
    label, output = "=a'; $(b)", Path("-my labels.csv")
    (PHOTOS / "00.png").rename(PHOTOS / ' =1,"2\n.png')
    (PHOTOS / "01.png").rename(PHOTOS / "\udcff.png")
    open_store(PHOTOS, output, [label]).apply([Change(0, [replace(CAR, label=label)], reviewed=True)])
    store = open_store(PHOTOS, output, [label])
    assert [picture.path.is_file() for picture in store.pictures] == [True, True]
    assert f"'{label}" in output.read_text("utf-8")
    assert shlex.split(train_command(store))[:5] == ["dpm3d", "train", f"./{output}", "--label", label]
