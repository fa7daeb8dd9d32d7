"""dpm3d beside a small neural detector with views as classes, on the same KITTI photos and cores.

It needs an environment of its own: pip install torchvision huggingface_hub .
"""

import math
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated

import torch
import typer
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from stopwatch import Stopwatch
from timing import ms, print_table
from view_network import WEIGHTS, ViewNetwork

import dpm3d
from dpm3d import Dataset, Objects
from dpm3d.arrays import Pixels
from dpm3d.datasets import default_split
from dpm3d.io.images import read_image
from dpm3d.metrics.results import HEADLINES, figure_text

TIME_FACTOR = 3
FIGURES = ("ap", "aos", "recall", "median_error", "mean_error")
_GPU_PACKAGES = ("nvidia-", "cuda-", "triton")


def tested(detect: Callable[[Pixels], Objects], test: Dataset, label: str) -> list[str]:
    """The figures, and a frame's time by the wall clock once warm, without decoding."""
    detect(read_image(test.pictures[0].path))
    watch, pictures = Stopwatch(), []
    for picture in test:
        pixels = read_image(picture.path)
        with watch:
            pictures.append(replace(picture, objects=detect(pixels)))
    result = dpm3d.evaluate(test, Dataset(tuple(pictures)), protocol="kitti", label=label)[label]
    return [*(figure_text(getattr(result, name)) for name in FIGURES), ms(watch.wall / len(test))]


def install_size(package: str) -> str:
    """Of the package and all that it requires, as installed here."""
    sizes: dict[str, int] = {}
    waiting, seen = [Requirement(package)], set()
    while waiting:
        requirement = waiting.pop()
        if requirement not in seen:
            seen.add(requirement)
            installed = distribution(requirement.name)
            sizes[canonicalize_name(requirement.name)] = sum(file.size or 0 for file in installed.files or ())
            waiting += [
                each
                for each in map(Requirement, installed.requires or ())
                if not each.marker
                or any(each.marker.evaluate({"extra": extra}) for extra in ("", *requirement.extras))
            ]
    for_gpus = sum(size for name, size in sizes.items() if name.startswith(_GPU_PACKAGES))
    return f"{sum(sizes.values()) / 1e6:,.0f} MB" + (
        f", {for_gpus / 1e6:,.0f} of them for GPUs" if for_gpus else ""
    )


def main(
    kitti: Annotated[Path, typer.Argument(exists=True, help="KITTI, with lists of train and val frames.")],
    label: str = "car",
    views: Annotated[int, typer.Option(min=1, help="The network's classes.")] = 16,
    threads: Annotated[int, typer.Option(min=1)] = 2,
    seconds: Annotated[
        float | None,
        typer.Option(
            min=1,
            help=f"Train only the network, for so long. By default it gets {TIME_FACTOR}× dpm3d's time.",
        ),
    ] = None,
    bfloat16: Annotated[bool, typer.Option(help="Quicker where the CPU has instructions for it.")] = False,
    test_pictures: Annotated[int | None, typer.Option(min=1, help="Test on only the first so many.")] = None,
) -> None:
    """Train both detectors and print their figures on the moderate level. Run it on an idle machine."""
    train, test = (dpm3d.load_dataset(kitti, default_split(kitti, purpose)) for purpose in ("train", "test"))
    test, rows = replace(test, pictures=test.pictures[:test_pictures]), []
    if seconds is None:
        with Stopwatch() as watch:
            detector = dpm3d.train(train, label=label, threads=threads)
        figures = tested(
            lambda pixels: replace(detector.detect(pixels, threshold=-math.inf, threads=threads), image=None),
            test,
            label,
        )
        rows.append(["dpm3d", *figures, str(watch), install_size("dpm3d")])
        seconds = TIME_FACTOR * watch.wall

    torch.set_num_threads(threads)
    network = ViewNetwork(label, views, bfloat16)
    with Stopwatch() as watch:
        crops = network.train(train, seconds)
    figures = tested(network.detect, test, label)
    rows.append([f"Faster R-CNN, {views} views", *figures, str(watch), install_size("torchvision")])
    header = ["Detector", *(HEADLINES[name] for name in FIGURES), "A frame", "Training", "Install size"]
    print_table(f"KITTI {label}, {len(test)} frames, threads: {threads}", header, rows)
    print(
        f"\nThe network saw {crops:,} crops. Its backbone starts from {WEIGHTS}, and its heads from scratch."
    )


if __name__ == "__main__":
    typer.run(main)
