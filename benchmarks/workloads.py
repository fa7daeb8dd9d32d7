"""Time the bundled `car` on a 12 MP photo, on given boxes, on two threads and as a whole process."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import av
import typer
from PIL import Image
from timing import ms, peak_megabytes, print_table, process_seconds

import dpm3d
from dpm3d.io.images import read_image

LARGE = 4000, 3000
LARGE_SEARCHES = {"`--main`": {"main": True}, "`--min-size 160`": {"min_size": 160}, "the full search": {}}
FILES = 30


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def large_photo(small: Path, large: Path) -> list[list[str]]:
    """In a process of its own, for its peak memory."""
    detect = partial(dpm3d.load("car").detect, threads=1)
    detect(small)
    rows = [
        [f"12 MP, {name}", ms(cpu_seconds(partial(detect, large, **options)))]
        for name, options in LARGE_SEARCHES.items()
    ]
    return [*rows, ["12 MP, peak memory", f"{peak_megabytes():,.0f} MB"]]


def boxes_a_second(pictures: list[dpm3d.Picture]) -> float:
    detect = partial(dpm3d.load("car").detect, threads=1)
    given = [(each.path, each.objects.boxes[each.objects.labelled("car")]) for each in pictures]
    detect(given[0][0], boxes=given[0][1])
    seconds = cpu_seconds(lambda: [detect(path, boxes=own) for path, own in given])
    return sum(len(own) for _, own in given) / seconds


def write_video(paths: list[Path], path: Path) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", rate=10, width=500, height=376)
        for each in paths:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(read_image(each))))
        container.mux(stream.encode())


def main(voc: Path) -> None:
    """Run it on an idle machine, under Linux."""
    pictures = [each for each in dpm3d.load_dataset(voc, "test") if each.objects.labelled("car").any()][
        :FILES
    ]
    paths = [each.path for each in pictures]
    with tempfile.TemporaryDirectory() as scratch:
        large, listing, video = (Path(scratch, name) for name in ("large.jpg", "photos.txt", "clip.mp4"))
        Image.open(paths[0]).resize(LARGE).save(large, quality=92)
        listing.write_text("".join(f"{path.resolve()}\n" for path in paths))
        write_video(paths, video)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            rows = fresh.submit(large_photo, paths[0], large).result()
        rows.append(["`--boxes`", f"{boxes_a_second(pictures):.0f} a second"])
        whole = process_seconds("detect", "car", paths[0])
        for name, source in (("photos", listing), ("a video", video)):
            one, two = (
                process_seconds("detect", "car", source, f"--threads={n}", runs=1) - whole for n in (1, 2)
            )
            rows.append([f"two threads on {name}, start aside", f"{one / two:.2f}×"])
        cold = process_seconds(
            "detect", "car", paths[0], runs=1, NUMBA_CACHE_DIR=scratch, HF_ASSETS_CACHE=scratch
        )
    rows += [
        ["the command on one photo", f"{whole:.1f} s"],
        ["its first run, download aside", f"{cold:.0f} s"],
    ]
    print_table("The bundled car", ["Work", "Result"], rows)


if __name__ == "__main__":
    typer.run(main)
