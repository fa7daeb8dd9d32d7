"""One small data set in every format.

Each has a training picture, 100 x 80, with a car at (10, 20, 50, 60) that shows its left side, and a test
picture with a bus at (20, 10, 80, 50) that shows its rear, as far as the format can say so.
"""

import json

import numpy as np
from PIL import Image
from scipy.io import savemat


def write_files(folder, contents):
    """Text by relative path; None stands for a picture."""
    for name, content in contents.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (100, 80), "grey").save(path)
        else:
            path.write_text(content, encoding="utf-8", newline="")
    return folder


def voc_xml(label, pose, box, more="", size=(100, 80)):
    xmin, ymin, xmax, ymax = box
    return f"""<annotation>
  <size><width>{size[0]}</width><height>{size[1]}</height></size>
  <object>
    <name>{label}</name>
    <pose>{pose}</pose>{more}
    <bndbox><xmin>{xmin}</xmin><ymin>{ymin}</ymin><xmax>{xmax}</xmax><ymax>{ymax}</ymax></bndbox>
  </object>
</annotation>
"""


def coco_json(name, label, bbox, **more):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": 100, "height": 80}],
            "categories": [{"id": 3, "name": label}],
            "annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": bbox, **more}],
        },
        indent=1,
    )


def _voc2006_text(label, corners):
    return (
        "# PASCAL Annotation Version 1.00\n\nImage size (X x Y x C) : 100 x 80 x 3\n"
        f'Bounding box for object 1 "{label}" (Xmin, Ymin) - (Xmax, Ymax) : {corners}\n'
    )


def _mask_text(x1, y1, x2, y2):
    mask = np.zeros((80, 100), int)
    mask[y1:y2, x1:x2] = 1
    return "80 100\n" + " ".join(map(str, mask.ravel(order="F")))


_CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <image id="0" name="a.jpg" subset="Train" width="100" height="80">
    <box label="car" occluded="0" xtl="10.00" ytl="20.00" xbr="50.00" ybr="60.00">
      <attribute name="Azimuth">90</attribute>
    </box>
  </image>
  <image id="1" name="b.jpg" subset="Test" width="100" height="80">
    <box label="bus" occluded="0" xtl="20.00" ytl="10.00" xbr="80.00" ybr="50.00">
      <attribute name="azimuth">rear</attribute>
    </box>
  </image>
</annotations>
"""
_VOC_LISTS = {
    "ImageSets/Main/trainval.txt": "a\n",
    "ImageSets/Main/test.txt": "b\n",
    "ImageSets/Main/car_test.txt": "b -1\n",
}
_FILES = {
    "csv": {
        "train.csv": "image,label,x1,y1,x2,y2,azimuth\na.jpg,car,10,20,50,60,90\n",
        "test.csv": "image,label,x1,y1,x2,y2,azimuth\nb.jpg,bus,20,10,80,50,-180\n",
        "a.jpg": None,
        "b.jpg": None,
    },
    "coco": {
        "annotations/instances_train2017.json": coco_json("a.jpg", "car", [10, 20, 40, 40], azimuth=90),
        "annotations/instances_val2017.json": coco_json(
            "b.jpg", "bus", [20, 10, 60, 40], attributes={"azimuth": "180"}
        ),
        "train2017/a.jpg": None,
        "val2017/b.jpg": None,
    },
    "cvat": {"annotations.xml": _CVAT, "images/Train/a.jpg": None, "images/Test/b.jpg": None},
    "voc": {
        "Annotations/a.xml": voc_xml("car", "Left", (11, 21, 50, 60)),
        "Annotations/b.xml": voc_xml("bus", "Rear", (21, 11, 80, 50)),
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        **_VOC_LISTS,
    },
    "voc2006": {
        "Annotations/a.txt": _voc2006_text("PAScarLeftTrunc", "(11, 21) - (50, 60)"),
        "Annotations/b.txt": _voc2006_text("PASbusRearDifficult", "(21, 11) - (80, 50)"),
        "PNGImages/a.png": None,
        "PNGImages/b.png": None,
        "ImageSets/trainval.txt": "a\n",
        "ImageSets/test.txt": "b\n",
    },
    "kitti": {
        "training/label_2/a.txt": f"car 0.00 0 {np.pi} 10 20 50 60 1.5 1.6 4.0 1.0 2.0 9.0 0.3\n",
        "training/label_2/b.txt": f"bus 0.00 0 {-np.pi / 2} 20 10 80 50 3.0 2.5 9.0 1.0 2.0 9.0 0.3\n",
        "training/image_2/a.png": None,
        "training/image_2/b.jpg": None,
        "ImageSets/train.txt": "a\n",
        "ImageSets/trainval.txt": "a\nb\n",
        "ImageSets/val.txt": "b\n",
        "ImageSets/test.txt": "a\n",
    },
    "yolo": {
        "data.yaml": "path: /elsewhere\ntrain: images/train\n"
        "val: ../images/val\nnames:\n  0: car\n  1: bus\n",
        "labels/train/a.txt": "0 0.3 0.5 0.4 0.5\n",
        "labels/val/b.txt": "1 0.5 0.375 0.6 0.5\n",
        "images/train/a.jpg": None,
        "images/val/b.jpg": None,
    },
    "pascal3d": {
        "PASCAL/VOCdevkit/VOC2012/ImageSets/Main/train.txt": "a\n",
        "PASCAL/VOCdevkit/VOC2012/ImageSets/Main/val.txt": "b\n",
        "Images/car_pascal/a.jpg": None,
        "Images/bus_pascal/b.jpg": None,
    },
    "3d-object-classes": {
        "car/car_7/car_A3_H1_S1.bmp": None,
        "car/car_7/mask/car_A3_H1_S1.mask": _mask_text(10, 20, 50, 60),
        "bus/bus_8/bus_A1_H2_S1.bmp": None,
        "bus/bus_8/mask/bus_A1_H2_S1.mask": _mask_text(20, 10, 80, 50),
    },
    "voc-results": {"comp3_det_test_car.txt": "a 0.9 11 21 50 60\n"},
    "epfl": {
        "tripod-seq.txt": "\n".join(
            [
                "11 100 80",
                "3 " * 11,
                "car_%02d_%03d.jpg",
                "bbox_%02d.txt",
                "3 " * 11,
                "2 " * 11,
                "1 " * 10 + "-1",
            ]
        ),
        "times.txt": "0 10 40\n" * 11,
        **{f"bbox_{sequence:02}.txt": "10 20 40 40\n" * 3 for sequence in range(1, 12)},
    },
}
FORMATS = list(_FILES)


def write_pascal3d(folder, name, label, objects):
    """`objects` are (class, bbox, viewpoint), saved as MATLAB saves an array of structs."""
    entries = np.empty(
        len(objects), [(field, object) for field in ("class", "bbox", "viewpoint", "difficult")]
    )
    for at, entry in enumerate(objects):
        entries[at] = (*entry, 0)
    path = folder / "Annotations" / label / f"{name}.mat"
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"record": {"objects": entries}})


def write_sample(format, folder):
    write_files(folder, _FILES[format])
    if format == "pascal3d":
        fitted = {"azimuth": 90, "azimuth_coarse": 80, "elevation": 12, "distance": 5}
        unfitted = {"azimuth": 0, "azimuth_coarse": 180, "elevation": 0, "distance": 0}
        write_pascal3d(
            folder, "a", "car_pascal", [("car", [11, 21, 50, 60], fitted), ("cat", [1, 1, 9, 9], [])]
        )
        write_pascal3d(folder, "b", "bus_pascal", [("bus", [21, 11, 80, 50], unfitted)])
    return folder
