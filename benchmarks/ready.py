"""The bundled models beside YOLO11 with an orientation network: CPU time on one thread, with decoding.

The YOLO files are ONNX exports with a free input size. Untrained weights do, as only the time counts. The
orientation network is DINOv2-small at 224×224 in float32, run once for each labelled car.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer
from timing import ms, print_table

import dpm3d
from dpm3d import Dataset, Detections, Detector, Picture
from dpm3d.io.images import read_image
from dpm3d.networks import dinov2
from dpm3d.networks.session import open_session

YOLO_STRIDE, CROP_SIDE = 32, 224


class Peer:
    """It leaves out YOLO's NMS and the orientation network's last layers, which favours it a little."""

    def __init__(self, yolo: Path) -> None:
        self._session = open_session(yolo.read_bytes())

    def __call__(self, picture: Picture, long_side: int | None) -> None:
        pixels = read_image(picture.path)
        size = np.array(pixels.shape[1::-1]) * (long_side / max(pixels.shape) if long_side else 1)
        resized = cv2.resize(pixels, np.ceil(size / YOLO_STRIDE).astype(int) * YOLO_STRIDE)
        self._session.run(None, {"images": resized.transpose(2, 0, 1)[None] / np.float32(255)})
        cars = picture.objects[picture.objects.labelled("car") & ~picture.objects.difficult]
        for left, top, right, bottom in cars.boxes.astype(int):
            crop = cv2.resize(pixels[top : bottom + 1, left : right + 1], (CROP_SIDE, CROP_SIDE))
            dinov2.tokens_of(crop, "float32")


def detect(detector: Detector, picture: Picture) -> Detections:
    return replace(detector.detect(picture.path, threads=1), image=None)


def compare(title: str, truth: Dataset, runs: dict[str, Callable[[Picture], Detections | None]]) -> None:
    """The runs take turns on each picture, because a shared machine's speed drifts."""
    seconds, results = dict.fromkeys(runs, 0.0), {name: [] for name in runs}
    for run in runs.values():
        run(truth.pictures[0])
    for picture in truth:
        for name, run in runs.items():
            start = time.process_time()
            found = run(picture)
            seconds[name] += time.process_time() - start
            if found is not None:
                results[name].append(replace(picture, objects=found))
    rows = []
    for name, spent in seconds.items():
        accuracy = ["", ""]
        if results[name]:
            result = dpm3d.evaluate(truth, Dataset(tuple(results[name])), label="car", overlap=0.5)["car"]
            point = replace(result, threshold=-np.inf).operating_point
            accuracy = [f"{point.recall:.1f}", f"{point.precision:.1f}"]
        rows.append([name, ms(spent / len(truth)), f"{spent / seconds['car']:.2f}", *accuracy])
    print_table(f"{title}, {len(truth)} pictures", ["", "Time", "× `car`", "Recall", "Precision"], rows)


def main(
    voc: Path,
    kitti: Path,
    yolo: Annotated[list[Path] | None, typer.Argument(help="Such as yolo11n.onnx yolo11s.onnx.")] = None,
    pictures: Annotated[int, typer.Option(min=1, help="Of each set, spread over it.")] = 40,
) -> None:
    """Run it on an idle machine."""
    cv2.setNumThreads(1)
    ours = {name: partial(detect, dpm3d.load(name)) for name in ("car", "all", "car-hog")}
    peers = {path.stem: Peer(path) for path in yolo or ()}
    test, frames = dpm3d.load_dataset(voc, "test"), dpm3d.load_dataset(kitti, "val")
    with_cars = replace(test, pictures=tuple(each for each in test if each.objects.labelled("car").any()))
    for title, whole, long_side in (("VOC2007, with cars", with_cars, 640), ("KITTI", frames, None)):
        chosen = replace(whole, pictures=whole.pictures[:: max(len(whole) // pictures, 1)][:pictures])
        theirs = {name: partial(peer, long_side=long_side) for name, peer in peers.items()}
        compare(title, chosen, ours | theirs)


if __name__ == "__main__":
    typer.run(main)
