"""Mean CPU time of the bundled models on one thread, with decoding, at their default thresholds."""

import time
from pathlib import Path

import typer
from timing import print_table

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
            start = time.process_time()
            for path in paths:
                detector.detect(path, threads=1)
            row.append(f"{1000 * (time.process_time() - start) / len(paths):.0f} ms")
        rows.append(row)
    print_table("A picture", ["Pictures", *detectors], rows)


if __name__ == "__main__":
    typer.run(main)
