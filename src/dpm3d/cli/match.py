"""`dpm3d match`: the parts that two pictures of one object share."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dpm3d.cli import options


def match(
    model: Annotated[str, Argument(metavar="MODEL", help="A 3D model, such as car.")],
    first: Annotated[Path, Argument(metavar="A", help="A picture of the object.")],
    second: Annotated[Path, Argument(metavar="B", help="Another, from any side.")],
    draw: Annotated[
        Path | None,
        Option(
            "--draw", metavar="FILE", help="Write the two pictures side by side, with their parts joined."
        ),
    ] = None,
    label: options.OneClass = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="The minimum score.", show_default="the model's")
    ] = None,
    camera: options.Camera = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
) -> None:
    """Match an object's parts between two pictures, and print them with the fundamental matrix as JSON.

    \b
    dpm3d match car front.jpg side.jpg --draw pair.jpg
    """
    from PIL import Image

    from dpm3d.detector import load, model_paths
    from dpm3d.errors import InputError
    from dpm3d.io.images import WRITABLE_IMAGE_ENDINGS
    from dpm3d.io.overwriting import claim_file
    from dpm3d.io.records import writing_drawing
    from dpm3d.pose import matching
    from dpm3d.visualization.side_by_side import draw_match

    if draw:
        if draw.suffix.lower() not in WRITABLE_IMAGE_ENDINGS:
            raise InputError(f"{draw}: end the picture's name with .jpg or .png")
        claim_file(draw, overwrite, [first, second, *model_paths(model)])
    detector = load(model)[label] if label else load(model)
    found = matching.match(detector, first, second, camera=camera, threshold=threshold, threads=threads)
    pictures = {
        name: {
            "image": str(path),
            "box": own.boxes[0].round(1).tolist(),
            "azimuth": round(own.azimuths[0], 1),
            "score": round(own.scores[0], 3),
        }
        for name, path, own in zip("ab", (first, second), found.detections, strict=True)
    }
    parts = [
        {"part": part_id, "a": a, "b": b, "visible_in_a": in_a, "visible_in_b": in_b}
        for part_id, (a, b, in_a, in_b) in enumerate(
            zip(*found.points.round(1).tolist(), *found.visible.tolist(), strict=True)
        )
    ]
    print(
        json.dumps(
            {**pictures, "parts": parts, "fundamental": found.fundamental.tolist()}, ensure_ascii=False
        )
    )
    if draw:
        with writing_drawing(draw) as scratch:
            Image.fromarray(draw_match(found)).save(scratch)
