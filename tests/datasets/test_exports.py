"""Labels as labelling tools export them. Unless a test says otherwise, each picture holds the one car."""

import json

import pytest
from sample_datasets import coco_json, voc_xml, write_files

from dpm3d.datasets import is_dataset, list_splits, load_dataset, load_split
from dpm3d.errors import InputError

BOX = [10, 20, 50, 60]
YOLO = "0 0.3 0.5 0.4 0.5\n"
VOC = voc_xml("car", "Left", (11, 21, 50, 60))
TENSORFLOW = "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,80,car,10,20,50,60\n"
TRAIN, VALID = "train/images/a.jpg", "valid/images/a.jpg"
BOTH = {TRAIN: None, VALID: None, "train/labels/a.txt": YOLO, "valid/labels/a.txt": YOLO}


def coco(name="a.jpg", bbox=(10, 20, 40, 40), **more):
    return coco_json(name, "car", bbox, **more)


def labelme(*shapes, image="a.jpg"):
    shapes = shapes or [{"points": [[50, 60], [10, 20]], "shape_type": "rectangle"}]
    return json.dumps({"shapes": [{"label": "car", **shape} for shape in shapes], "imagePath": image})


def cvat(shape):
    return f'<annotations><image name="a.jpg">{shape}</image></annotations>'


def yaml(text, files=BOTH):
    return {"data.yaml": f"names: [car]\n{text}", **files}


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def in_splits(files):
    return below("train", files) | below("valid", files)


LAYOUTS = {
    "yolo, roboflow": yaml("train: ../train/images\nval: ../valid/images\ntest: ../test/images"),
    "yolo, project prefix": yaml("train: cars-1/train/images\nvalidation: cars-1/valid/images"),
    "yolo, foreign path": yaml(
        "path: C:\\me\\set\ntrain: train/images\nvalid: valid/images", below("set", BOTH)
    ),
    "yolo, capitals": yaml("train: images", {"Images/a.JPG": None, "Labels/A.TXT": YOLO}),
    "yolo, cvat": yaml(
        "train: train.txt",
        {"train.txt": "data/images/train/a.jpg", "images/train/a.jpg": None, "labels/train/a.txt": YOLO},
    ),
    "yolo, darknet": {
        "obj.data": "train = data/train.txt\nnames = data/obj.names",
        "obj.names": "car",
        "train.txt": "data/obj_train_data/a.jpg",
        **below("obj_train_data", {"a.jpg": None, "a.txt": YOLO}),
    },
    "yolo, classes in labels": {"labels/classes.txt": "car", "labels/a.txt": YOLO, "images/a.jpg": None},
    "yolo, blank class": {"classes.txt": "bus\n\ncar\nvan", "a.txt": "2" + YOLO[1:], "a.jpg": None},
    "yolo, names per folder": {
        **below("train", {"classes.txt": "car\nbus", "a.txt": YOLO, "a.jpg": None}),
        **below("valid", {"classes.txt": "bus\ncar", "a.txt": "1" + YOLO[1:], "a.jpg": None}),
    },
    "yolo, polygon": {"classes.txt": "car", "a.txt": "0 .1 .25 .5 .3 .2 .75", "a.jpg": None},
    "yolo, keypoints": yaml("kpt_shape: [1, 2]", {"a.txt": YOLO.strip() + " .9 .9", "a.jpg": None}),
    "voc, split folders": in_splits({"a.xml": VOC, "a.jpg": None}),
    "voc, any folders": below("monday", {"a.xml": VOC, "a.jpg": None}),
    "voc, subfolders": {
        **below("Annotations", {"a.xml": VOC, "day2/a.xml": VOC}),
        **below("JPEGImages", {"a.jpg": None, "day2/a.jpg": None}),
    },
    "voc, renamed": {"b.xml": VOC.replace("<size>", "<filename>a.png</filename><size>"), "b.jpg": None},
    "coco, one roboflow split": {"_annotations.coco.json": coco(), "a.jpg": None},
    "coco, fiftyone": in_splits({"labels.json": coco(), "data/a.jpg": None}),
    "coco, label studio": {"result.json": coco("/label-studio/upload/1/a.jpg"), "images/a.jpg": None},
    "coco, polygon only": {"c.json": coco(bbox=[], segmentation=[[10, 20, 50, 30, 20, 60]]), "a.jpg": None},
    "coco, cvat mask": {
        "c.json": coco(iscrowd=1, segmentation={"counts": [1]}, attributes={"occluded": False}),
        "a.jpg": None,
    },
    "csv, roboflow": in_splits({"_annotations.csv": TENSORFLOW, "a.jpg": None}),
    "csv, tensorflow": {"train_labels.csv": TENSORFLOW, "images/train/a.jpg": None},
    "labelme": in_splits({"a.json": labelme(), "a.jpg": None}),
    "labelme, apart": {"json/a.json": labelme(image="..\\pics\\a.jpg"), "pics/a.jpg": None},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_each_picture_its_box(tmp_path, layout):
    dataset = load_dataset(write_files(tmp_path, LAYOUTS[layout]))
    pictures = sorted(tmp_path / name for name, content in LAYOUTS[layout].items() if content is None)
    assert sorted(picture.path.resolve() for picture in dataset) == pictures
    for picture in dataset:
        assert (picture.objects.boxes.tolist(), picture.objects.labels[0]) == ([BOX], "car")
        assert not picture.objects.crowd.any()
    if any("valid" in name for name in LAYOUTS[layout]):
        assert "valid" in load_split(tmp_path, "test").pictures[0].path.parts


TURNED = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
PIECES = [
    {"points": points, "shape_type": "polygon", "group_id": 1}
    for points in ([[10, 20], [15, 30]], [[40, 40], [50, 60]])
]
TALL = [20, 0, 40, 60]


@pytest.mark.parametrize(
    ("name", "text", "box"),
    [
        ("f.csv", TENSORFLOW, BOX),
        ("f.csv", "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncar,10,20,40,40,a.jpg", BOX),
        ("f.csv", "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax\na,car,1,0.1,0.5,0.25,0.75", BOX),
        ("f.csv", "a.jpg,10,20,50,60,car\n", BOX),
        ("f.csv", '"image","xmin","ymin","xmax","ymax","label"\n"a.jpg",10,20,50,60,"car"', BOX),
        ("f.xml", cvat('<polygon label="car" points="10,20;50,30;20,60"/>'), BOX),
        ("f.xml", cvat('<mask label="car" rle="1" left="10" top="20" width="40" height="40"/>'), BOX),
        ("f.xml", cvat('<ellipse label="car" cx="30" cy="40" rx="20" ry="20" rotation="45"/>'), BOX),
        ("f.json", coco(attributes={"azimuth": "__undefined__"}), BOX),
        ("f.json", coco(bbox=[0, 20, 60, 20], attributes={"rotation": 90}), TALL),
        ("a.xml", voc_xml("car", "", (1, 21, 60, 40), TURNED), TALL),
        ("a.xml", voc_xml("car", "", (0, 0, 99, 79)), [0, 0, 99, 79]),
        ("a.json", labelme({"points": [[30, 40], [30, 60]], "shape_type": "circle"}), BOX),
        ("a.json", labelme(*PIECES), BOX),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_every_shape_and_header_gives_its_box(tmp_path, name, text, box):
    (picture,) = load_dataset(write_files(tmp_path, {name: text, "a.jpg": None}) / name)
    assert (picture.path.name, picture.objects.boxes.tolist()) == ("a.jpg", [box])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"f.json": '{"a": {"regions": [{"shape_attributes": {}}]}}'}, "VIA's JSON.*COCO"),
        ({"f.json": '[{"annotations": [{"result": []}]}]'}, "Label Studio.*COCO"),
        ({"f.json": '[{"annotations": [{"coordinates": {}}]}]'}, "CreateML.*COCO"),
        ({"f.json": '{"things": 1}'}, "not COCO's JSON"),
        ({"labels.csv": "file,class,x,y,w,h"}, "a corner or the centre"),
        (yaml("train: train.txt", {"train.txt": ""}), "found no pictures"),
        ({"labels.csv": TENSORFLOW.replace(",", ";").replace("100", "1.000")}, "decimals or thousands"),
        ({"a.txt": YOLO, "a.jpg": None}, "YOLO label files need their names"),
        ({"a.xml": VOC, "a.jpg": None, "a.png": None}, "could be 'a.jpg' or 'a.png'"),
        ({"classes.txt": "car", "a.txt": YOLO, "a.jpg": None, "a.png": None}, "could belong to"),
        (
            yaml("train: train/images\nval: other", BOTH | {"other/b.jpg": None}),
            "split 'val' has a YOLO label",
        ),
    ],
)
def test_what_is_foreign_ambiguous_or_unmatched_is_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_files(tmp_path, files))


def test_a_label_files_name_leads_to_its_splits_pictures(tmp_path):
    files = {"csv/val_labels.csv": TENSORFLOW, "images/train/a.jpg": None, "images/val/a.jpg": None}
    (picture,) = load_dataset(write_files(tmp_path, files) / "csv/val_labels.csv")
    assert picture.path == tmp_path / "images/val/a.jpg"


def test_voc_takes_the_picture_that_it_names(tmp_path):
    xml = VOC.replace("<size>", "<filename>a.jpg</filename><size>")
    (picture,) = load_dataset(write_files(tmp_path, {"a.xml": xml, "a.jpg": None, "a.png": None}))
    assert picture.path.name == "a.jpg"


def test_an_unlabelled_test_split_can_be_searched_but_is_never_background(tmp_path, caplog):
    write_files(
        tmp_path, yaml("train: train/images\nval: valid/images\ntest: new", BOTH | {"new/b.jpg": None})
    )
    assert (len(load_dataset(tmp_path, "test")), load_split(tmp_path, "test").split) == (1, "val")
    assert len(load_dataset(tmp_path)) == 2 and "test pictures have no label files" in caplog.text


@pytest.mark.parametrize("absent", ["test/images", "holdout/images"])
def test_another_splits_pictures_never_stand_in(tmp_path, absent):
    files = {"images/train/a.jpg": None, "labels/train/a.txt": YOLO, "images/a.jpg": None}
    write_files(tmp_path, yaml(f"train: images/train\ntest: {absent}", files) | {"c.json": coco("val/a.jpg")})
    assert list_splits(tmp_path / "data.yaml") == ["train"]
    assert load_dataset(tmp_path / "c.json").pictures[0].path == tmp_path / "val/a.jpg"


def test_photos_of_which_some_are_labelled_stay_a_folder_of_photos(tmp_path, caplog):
    write_files(tmp_path, {"a.json": labelme(), "a.jpg": None, "b.jpg": None})
    assert not is_dataset(tmp_path)
    assert len(load_dataset(tmp_path)) == 1 and "1 pictures have no JSON file" in caplog.text


def test_labels_that_look_alike_are_one_label(tmp_path):
    names = ("caf\u00e9 cart", "cafe\u0301\u00a0cart", "\u200bcaf\u00e9  cart")
    text = "image,label,x1,y1,x2,y2\n" + "".join(f"a.jpg,{name},1,2,3,4\n" for name in names)
    assert load_dataset(write_files(tmp_path, {"labels.csv": text})).labels == [names[0]]
