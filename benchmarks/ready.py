"""Mean CPU time of the bundled models on one thread, with decoding, at their default thresholds."""

from pathlib import Path

import typer
from stopwatch import Stopwatch
from timing import ms, print_table

import dpm3d


def main(voc: Path, kitti: Path, pictures: int = 12) -> None:
    sets = {
        "VOC2007, with cars": [
            each for each in dpm3d.load_dataset(voc, "test") if each.objects.labelled("car").any()
        ],
        "KITTI": list(dpm3d.load_dataset(kitti, "val")),
    }
    detectors, rows = {name: dpm3d.load(name) for name in ("car", "all", "car-hog")}, []
    for title, shown in sets.items():
        paths, row = [each.path for each in shown[:: len(shown) // pictures][:pictures]], [title]
        for detector in detectors.values():
            detector.detect(paths[0], threads=1)
            with Stopwatch() as watch:
                for path in paths:
                    detector.detect(path, threads=1)
            row.append(ms(watch.cpu / len(paths)))
        rows.append(row)
    print_table("A picture", ["Pictures", *detectors], rows)


if __name__ == "__main__":
    typer.run(main)
