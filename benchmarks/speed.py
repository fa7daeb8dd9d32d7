"""Time dpm3d beside FFLD2, and print the measurements behind docs/speed.md."""

import math
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from ffld2 import Ffld2
from PIL import Image
from subjects import TILE, mosaics, widened
from timing import (
    in_turns,
    ms,
    peak_megabytes,
    picture_seconds,
    print_table,
    process_seconds,
    stage_seconds,
    wall_seconds,
)

import dpm3d
from dpm3d.datasets import default_split
from dpm3d.runtime.simd import LANES

SIZES = {TILE: 16, (1242, 375): 6, (1920, 1080): 2}
"""Each with the number of pictures timed."""
LARGE = 6000, 4000
MODES = {"exact": False, "fast": True}
FOLDER_SIZE = 200


class Bench(NamedTuple):
    detector: dpm3d.Detector
    train: dpm3d.Dataset
    test: dpm3d.Dataset
    peer: Ffld2 | None


def ratios(bench: Bench) -> None:
    rows = []
    for (width, height), count in SIZES.items():
        pictures = mosaics(bench.test, width, height, count)
        peer = partial(bench.peer.seconds, pictures) if bench.peer else lambda: math.nan
        searches = [partial(picture_seconds, bench.detector, pictures, fast=fast) for fast in MODES.values()]
        theirs, *ours = in_turns([peer, *searches], rounds=3)
        rows.append([f"{width}×{height}", ms(theirs), *(f"{ms(own)} ({theirs / own:.1f}×)" for own in ours)])
    print_table(f"Beside FFLD2, with {LANES} lanes", ["Picture", "FFLD2", *MODES], rows)


def stages(bench: Bench) -> None:
    pictures = mosaics(bench.test, *TILE, SIZES[TILE])
    spent = {mode: stage_seconds(bench.detector, pictures, fast=fast) for mode, fast in MODES.items()}
    rows = [[mode, *map(ms, own.values())] for mode, own in spent.items()]
    print_table("Stages at 500×375", ["Search", *spent["exact"]], rows)


def memory(bench: Bench) -> None:
    rows = []
    for size in (TILE, LARGE):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, megabytes = fresh.submit(_time_and_memory, bench.detector, bench.test, size).result()
        per_pixel = f"{seconds / math.prod(size) * 1e9:.0f} ns"
        rows.append([f"{size[0]}×{size[1]}", ms(seconds), per_pixel, f"{megabytes:,.0f} MB"])
    print_table("Large pictures", ["Picture", "exact", "A pixel", "Peak memory"], rows)


def _time_and_memory(
    detector: dpm3d.Detector, data: dpm3d.Dataset, size: tuple[int, int]
) -> tuple[float, float]:
    return picture_seconds(detector, mosaics(data, *size, SIZES.get(size, 1)), runs=1), peak_megabytes()


def views(bench: Bench) -> None:
    many = dpm3d.calibrate(dpm3d.Detector(widened(bench.detector.model, views=36, parts=12)), bench.train)
    pictures, rows = mosaics(bench.test, *TILE, 8), []
    for detector in (bench.detector, many):
        compiled = detector.pipeline().classes[0].compiled
        filters = len(compiled.root_blocks) + len(compiled.part_filters)
        exact, fast = (picture_seconds(detector, pictures, runs=1, fast=fast) for fast in MODES.values())
        name = f"{len(compiled)} views of {detector.model.part_count} parts"
        rows.append(
            [
                name,
                str(filters),
                ms(exact),
                f"{exact / filters * 1e6:.0f} µs",
                f"{ms(fast)} ({exact / fast:.1f}×)",
            ]
        )
    print_table("Many views at 500×375", ["Model", "Filters", "exact", "A filter", "fast"], rows)


def threads(bench: Bench) -> None:
    detect, paths = bench.detector.detect, [picture.path for picture in bench.test.pictures[:40]]
    jobs = {f"One {w}×{h} picture": partial(detect, *mosaics(bench.test, w, h, 1)) for w, h in SIZES}
    jobs[f"{len(paths)} files"] = lambda threads: list(bench.detector.detect_many(paths, threads=threads))
    rows = []
    for name, job in jobs.items():
        timings = [partial(wall_seconds, partial(job, threads=count), runs=1) for count in (1, 2)]
        one, two = in_turns(timings, rounds=9)
        rows.append([name, ms(one), f"{ms(two)} ({one / two:.2f}×)"])
    print_table("Threads, by the wall clock", ["Exact search of", "One thread", "Two"], rows)


def command(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model, folder = Path(scratch, "model.safetensors"), Path(scratch, "photos")
        bench.detector.save(model)
        folder.mkdir()
        paths = [folder / f"{number}.jpg" for number in range(FOLDER_SIZE)]
        for path, pixels in zip(paths, mosaics(bench.test, *TILE, FOLDER_SIZE), strict=True):
            Image.fromarray(pixels).save(path)
        warm = process_seconds("detect", model, paths[0])
        cold = process_seconds("detect", model, paths[0], runs=1, NUMBA_CACHE_DIR=scratch)
        whole = process_seconds("detect", model, folder, "--threads=1", runs=1)
        library = wall_seconds(lambda: list(bench.detector.detect_many(paths, threads=1)), 1)
    rate, library_rate = (FOLDER_SIZE - 1) / (whole - warm), FOLDER_SIZE / library
    rows = [
        ["`dpm3d --help`", f"{process_seconds('--help'):.2f} s"],
        ["`dpm3d detect` on one photo", f"{warm:.2f} s"],
        ["The same the first time, which compiles", f"{cold:.1f} s"],
        [
            "Each further photo of a folder, one thread",
            f"{rate:.0f} a second, {rate / library_rate:.0%} of the library's rate",
        ],
    ]
    print_table("The command, by the wall clock", ["Whole process", "Time"], rows)


SECTIONS = {section.__name__: section for section in (ratios, stages, memory, views, threads, command)}


def main(
    model: Annotated[Path, typer.Argument(help="voc-release5's car_final.mat.")],
    data: Annotated[
        Path, typer.Argument(help="VOC2007: calibrated on its training split, timed on its test split.")
    ],
    ffld2: Annotated[
        tuple[Path, Path] | None,
        typer.Option(exists=True, help="FFLD2's `test` program, and the same model in its format."),
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help=f"Any of: {', '.join(SECTIONS)}.")] = None,
) -> None:
    """Time dpm3d beside FFLD2, and print the measurements behind docs/speed.md."""
    if unknown := set(only or ()) - set(SECTIONS):
        raise typer.BadParameter(f"no section is called {', '.join(sorted(unknown))}")
    train, test = (dpm3d.load_dataset(data, default_split(data, purpose)) for purpose in ("train", "test"))
    bench = Bench(dpm3d.calibrate(dpm3d.load(model), train), train, test, ffld2 and Ffld2(*ffld2))
    for name in only or SECTIONS:
        SECTIONS[name](bench)


if __name__ == "__main__":
    typer.run(main)
