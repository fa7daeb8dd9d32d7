"""Timing FFLD2, the fastest other DPM, through its own `test` program."""

import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from PIL import Image

from dpm3d.arrays import Pixels

_ANNOTATION = (
    "<annotation><filename>{}.jpg</filename><size><width>{}</width><height>{}</height></size></annotation>"
)


class Ffld2(NamedTuple):
    program: Path
    model: Path

    def seconds(self, pictures: list[Pixels]) -> float:
        """CPU time for a picture once warm, without decoding. FFTW's plans are kept beside the program."""
        with tempfile.TemporaryDirectory() as folder:
            listing = _write_as_voc([pictures[0], *pictures], Path(folder))
            command = [self.program.resolve(), "--model", self.model.resolve(), "--interval", "10", listing]
            with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=self.program.parent) as process:
                assert process.stdout is not None
                # It prints a percentage after each picture.
                clock = [
                    sum(psutil.Process(process.pid).cpu_times()[:2])
                    for letter in iter(lambda: process.stdout.read(1), b"")
                    if letter == b"%"
                ]
            if len(clock) <= len(pictures):
                raise SystemExit(f"{self.program} did not get through its pictures")
            return (clock[len(pictures)] - clock[0]) / len(pictures) - _decoding_seconds(Path(folder))


def _write_as_voc(pictures: list[Pixels], folder: Path) -> Path:
    for name in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    names = [f"{number:06d}" for number in range(len(pictures))]
    for name, pixels in zip(names, pictures, strict=True):
        Image.fromarray(pixels).save(folder / "JPEGImages" / f"{name}.jpg", quality=95)
        (folder / "Annotations" / f"{name}.xml").write_text(_ANNOTATION.format(name, *pixels.shape[1::-1]))
    listing = folder / "ImageSets" / "Main" / "test.txt"
    listing.write_text("".join(f"{name} 1\n" for name in names))
    return listing


def _decoding_seconds(folder: Path) -> float:
    paths, start = list(folder.glob("JPEGImages/*.jpg")), time.process_time()
    for path in paths:
        Image.open(path).load()
    return (time.process_time() - start) / len(paths)
