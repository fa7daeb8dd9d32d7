"""Labelled objects in rows by azimuth, so that a wrong angle convention is seen at a glance."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dpm3d.arrays import Ints
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.datasets.survey import Survey
from dpm3d.errors import InputError
from dpm3d.io.text_tables import printable
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects
from dpm3d.visualization.thumbnails import crop_objects

_COLUMNS = 8
_CROP = (144, 104)
_CELL = (148, 142)
_MARGIN = 190
_FACING = (
    "the camera",
    "near left",
    "left",
    "far left",
    "away",
    "far right",
    "right",
    "near right",
)
_HEADINGS = [
    *(
        f"{angle}° {side}\nshould face {facing}"
        for (angle, side), facing in zip(viewpoints.SIDES.items(), _FACING, strict=True)
    ),
    "no azimuth",
]


def contact_sheet(survey: Survey) -> Image.Image:
    """A row for each side that the usable objects show, headed by the way that they should face."""
    table = survey.usable
    table = table[survey.readable[table.pictures]]
    if not len(table):
        raise InputError(f"{survey.dataset.source}: no usable object has a picture to show")
    azimuths = table.objects.azimuths
    sides = np.where(
        np.isnan(azimuths), len(_FACING), viewpoints.bin_of(np.nan_to_num(azimuths), len(_FACING))
    )
    rows = np.unique(sides)
    sheet = Image.new("RGB", (_MARGIN + _COLUMNS * _CELL[0], len(rows) * _CELL[1] + 4), "white")
    for at, side in enumerate(rows):
        row = table[sides == side]
        shown = row[_clearest(row.objects)]
        count = f"{len(shown)} of {len(row):,} shown" if len(shown) < len(row) else f"all {len(row)} shown"
        _draw_row(sheet, 4 + at * _CELL[1], f"{_HEADINGS[side]}\n{count}", survey, shown)
    return sheet


def _clearest(objects: Objects) -> Ints:
    """An even sample of the larger and least hidden objects, by azimuth."""
    clearest = np.lexsort((-boxes.areas(objects.boxes), objects.occlusions, objects.truncations))
    clearest = clearest[: max(_COLUMNS, len(objects) // 3)]
    turns = viewpoints.difference(objects.azimuths[clearest], objects.azimuths[0])
    in_order = clearest[np.argsort(turns, kind="stable")]
    sample: Ints = in_order[np.unique(np.linspace(0, len(in_order) - 1, _COLUMNS).round().astype(int))]
    return sample


def _draw_row(sheet: Image.Image, top: int, heading: str, survey: Survey, row: ObjectTable) -> None:
    pen = ImageDraw.Draw(sheet)
    pen.multiline_text((10, top + _CROP[1] / 2), heading, "black", ImageFont.load_default(16), anchor="lm")
    crops = crop_objects(survey.dataset, row, _CROP)
    for column, (crop, label, azimuth) in enumerate(
        zip(crops, row.objects.labels, row.objects.azimuths, strict=True)
    ):
        left = _MARGIN + column * _CELL[0]
        if crop:
            sheet.paste(crop, (left, top))
        caption = printable(label)[:16] + ("" if np.isnan(azimuth) else f" {azimuth:.0f}°")
        pen.text((left, top + _CROP[1] + 2), caption, "black", ImageFont.load_default(13))
        name, font = printable(survey.dataset.pictures[row.pictures[column]].name), ImageFont.load_default(12)
        while pen.textlength(name, font) > _CROP[0]:  # the end of a path tells the most
            name = f"...{name[4:]}"
        pen.text((left, top + _CROP[1] + 17), name, "dimgrey", font)
