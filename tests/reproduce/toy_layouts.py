"""Photos of the toy lorry, called a car, in the layout of each data set that the papers use."""

from dataclasses import replace

import numpy as np
from PIL import Image

from datasets.sample_datasets import voc_xml, write_files, write_pascal3d
from dpm3d import Dataset, save_dataset

_POSES = {0: "Frontal", 90: "Left", 180: "Rear", 270: "Right"}


def write_layouts(folder, train, test):
    """Both sets turn once from azimuth 0, in even steps."""
    for write in (_voc, _voc2006, _pascal3d, _epfl, _object_classes, _csv, _kitti):
        write(folder / write.__name__.lstrip("_"), train, test)


def _place(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(picture.path) as image:
        image.save(path)
    return path


def _listed(folder, **splits):
    """Each picture with an id, its corners as VOC counts them, and its azimuth. Writes the splits' lists."""
    for split, data in splits.items():
        ids = [f"{split}{number}" for number in range(len(data))]
        write_files(folder, {f"{split}.txt": "\n".join(ids)})
        for name, picture in zip(ids, data, strict=True):
            yield (
                name,
                picture,
                picture.objects.boxes[0].round().astype(int) + np.array([1, 1, 0, 0]),
                picture.objects.azimuths[0],
            )


def _voc(folder, train, test):
    for name, picture, box, azimuth in _listed(folder / "ImageSets/Main", trainval=train, test=test):
        _place(picture, folder / "JPEGImages" / f"{name}.jpg")
        xml = voc_xml("car", _POSES.get(azimuth, "Unspecified"), box, size=picture.size)
        write_files(folder, {f"Annotations/{name}.xml": xml})


def _voc2006(folder, train, test):
    for name, picture, (x1, y1, x2, y2), azimuth in _listed(folder / "ImageSets", trainval=train, test=test):
        _place(picture, folder / "PNGImages" / f"{name}.png")
        text = (
            f'# PASCAL Annotation Version 1.00\nBounding box for object 1 "PAScar{_POSES.get(azimuth, "")}" '
            f"(Xmin, Ymin) - (Xmax, Ymax) : ({x1}, {y1}) - ({x2}, {y2})\n"
        )
        write_files(folder, {f"Annotations/{name}.txt": text})


def _pascal3d(folder, train, test):
    lists = folder / "PASCAL/VOCdevkit/VOC2012/ImageSets/Main"
    for name, picture, box, azimuth in _listed(lists, train=train, val=test):
        _place(picture, folder / "Images/car_pascal" / f"{name}.jpg")
        write_pascal3d(folder, name, "car_pascal", [("car", box, {"azimuth": azimuth, "distance": 5})])


def _epfl(folder, train, test):
    """The sequences between the first and the eleventh have no frames."""
    sequences = [train, *[Dataset(())] * 9, test]
    for number, data in enumerate(sequences, 1):
        for frame, picture in enumerate(data, 1):
            _place(picture, folder / f"car_{number:02}_{frame:03}.jpg")
        corners = (picture.objects.boxes[0] for picture in data)
        lines = (f"{x1} {y1} {x2 - x1} {y2 - y1}\n" for x1, y1, x2, y2 in corners)
        write_files(folder, {f"bbox_{number:02}.txt": "".join(lines)})
    frames, turns = (" ".join(str(len(data) + more) for data in sequences) for more in (0, 1))
    index = ["11 112 96", frames, "car_%02d_%03d.jpg", "bbox_%02d.txt", turns, "1 " * 11, "1 " * 11]
    times = (" ".join(map(str, range(len(data) + 1))) for data in sequences)
    write_files(folder, {"tripod-seq.txt": "\n".join(index), "times.txt": "\n".join(times)})


def _object_classes(folder, train, test):
    for instance, data in (("car_1", train), ("car_8", test)):
        for picture in data:
            side, remainder = divmod(180 - picture.objects.azimuths[0], 45)
            if not remainder:
                name, own = f"car_A{side % 8 + 1:.0f}_H1_S1", folder / "car" / instance
                with Image.open(_place(picture, own / f"{name}.bmp")) as image:
                    mask = np.zeros(image.size, int)
                x1, y1, x2, y2 = picture.objects.boxes[0].round().astype(int)
                mask[x1:x2, y1:y2] = 1
                write_files(own, {f"mask/{name}.mask": " ".join(map(str, [*mask.T.shape, *mask.ravel()]))})


def _as_cars(data):
    return Dataset(tuple(replace(each, objects=replace(each.objects, labels="car")) for each in data))


def _csv(folder, train, test):
    folder.mkdir()
    for split, data in (("train", train), ("test", test)):
        save_dataset(_as_cars(data), folder / f"{split}.csv")


def _kitti(folder, train, test):
    """Every other object is said to be largely hidden."""
    frames = []
    for name, picture, *_ in _listed(folder / "ImageSets", train=train, val=test):
        path = _place(picture, folder / "training/image_2" / f"{name}.png")
        objects = replace(picture.objects, occlusions=len(frames) % 2 * 2)
        frames.append(replace(picture, name=name, path=path, objects=objects))
    save_dataset(_as_cars(frames), folder / "training/label_2")
