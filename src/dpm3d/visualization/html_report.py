"""An evaluation as one self-contained HTML page."""

import base64
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import jinja2
import numpy as np
from PIL import Image

from dpm3d.arrays import Floats
from dpm3d.datasets import Dataset
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.io.files import PathLike, atomic_write
from dpm3d.metrics import Evaluation, LabelResult, Matches
from dpm3d.metrics.assignment import best_in_picture
from dpm3d.metrics.summary import level_rows
from dpm3d.structures import boxes, viewpoints
from dpm3d.visualization import charts
from dpm3d.visualization.thumbnails import crop_objects

_SHOWN = 12
_CROP = (480, 360)
"""Over twice the size of a tile, so that there is detail to enlarge."""
_NOTABLE_ERROR = 22.5


class _Tile(NamedTuple):
    image: str | None
    caption: str
    picture: str


class _Gallery(NamedTuple):
    title: str
    total: int
    tiles: list[_Tile]


def write_report(evaluation: Evaluation, path: PathLike) -> None:
    """Write the figures, charts and worst mistakes. A mistake whose picture is absent is only named."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dpm3d.visualization", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    sections = [_section(result, evaluation.truth) for result in evaluation.attempted]
    page = templates.get_template("evaluation.html.jinja").render(evaluation=evaluation, sections=sections)
    with atomic_write(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _section(result: LabelResult, truth: Dataset) -> dict[str, Any]:
    drawn = {"Precision and recall": charts.precision_chart(result)}
    if result.confusion.any():
        drawn["View confusion"] = charts.confusion_chart(result)
    if result.median_error is not None:
        drawn["Error by azimuth"] = charts.error_chart(result)
    galleries = [gallery(result.matches, truth) for gallery in (_false_alarms, _misses, _wrong_views)]
    return {
        "label": result.label,
        "levels": level_rows(result) if result.levels else None,
        "charts": {title: _data_url("image/svg+xml", svg) for title, svg in drawn.items()},
        "galleries": [gallery for gallery in galleries if gallery.total],
    }


def _false_alarms(matches: Matches, truth: Dataset) -> _Gallery:
    alarms = matches.found[matches.false]
    nearest, ious = best_in_picture(alarms, matches.truth)
    true_boxes = np.vstack([matches.truth.objects.boxes, np.full(4, np.nan)])[nearest]
    captions = (
        f"score {score:.3g}, " + (f"IoU {iou:.2f}" if iou else "on no true box")
        for score, iou in zip(alarms.objects.scores, ious, strict=True)
    )
    title = "False alarms (yellow) with the nearest true box (blue), highest score first"
    return _gallery(title, truth, alarms, captions, true_boxes)


def _misses(matches: Matches, truth: Dataset) -> _Gallery:
    missed = matches.missed
    missed = missed[np.argsort(-boxes.areas(missed.objects.boxes), kind="stable")]
    captions = (f"{width:.0f} × {height:.0f} px" for width, height in boxes.sizes(missed.objects.boxes))
    return _gallery("Misses, largest first", truth, missed, captions)


def _wrong_views(matches: Matches, truth: Dataset) -> _Gallery:
    """A coarse label shows a direction to be wrong when it lies outside the label's tolerance."""
    predicted, true = matches.found.objects.azimuths, matches.true_azimuths
    tolerances = matches.of_matched_gt(matches.truth.objects.azimuth_tolerances, 0)
    errors = viewpoints.distance(predicted, true, matches.symmetry)
    wrong = np.flatnonzero(errors > np.maximum(tolerances, _NOTABLE_ERROR))
    worst = wrong[np.argsort(-errors[wrong], kind="stable")]
    captions = (
        f"said {predicted[at]:.0f}°, is {true[at]:.0f}°"
        + (f" ± {tolerances[at]:g}°" if tolerances[at] else "")
        for at in worst
    )
    title = f"Directions off by over {_NOTABLE_ERROR}° and their label's tolerance, worst first"
    return _gallery(title, truth, matches.found[worst], captions)


def _gallery(
    title: str,
    truth: Dataset,
    worst_first: ObjectTable,
    captions: Iterable[str],
    true_boxes: Floats | None = None,
) -> _Gallery:
    shown = worst_first[np.arange(min(len(worst_first), _SHOWN))]
    tiles = [
        _Tile(_jpeg_url(crop) if crop else None, caption, truth.pictures[picture].name)
        for crop, picture, caption in zip(
            crop_objects(truth, shown, _CROP, true_boxes), shown.pictures, captions, strict=False
        )
    ]
    return _Gallery(title, len(worst_first), tiles)


def _jpeg_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return _data_url("image/jpeg", buffer.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
