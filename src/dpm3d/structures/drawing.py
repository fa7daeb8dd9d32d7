"""Detections drawn over their image: box, caption, heading arrow, parts and 3D box."""

import colorsys
import itertools
import math
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dpm3d.arrays import Floats, Pixels
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects
from dpm3d.structures.viewpoints import camera_axes

Colour: TypeAlias = tuple[int, int, int]

_BOX = (0, 230, 118)
_ARROW = (255, 214, 0)
_CUBOID = (225, 245, 255)
_INK = (16, 16, 16)
_GROUND_TILT = 35.0
"""Arrows lie on a ground plane seen from this elevation. At the true one, front and rear would vanish."""
_ARROW_OUTLINE = np.array(
    [(-0.7, 0.14), (0.3, 0.14), (0.3, 0.42), (1, 0), (0.3, -0.42), (0.3, -0.14), (-0.7, -0.14)]
)
CUBOID_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]
CUBOID_FRONT = [4, 5, 7, 6]


def part_colour(index: int) -> Colour:
    """A part's RGB colour. Hues step by the golden angle, so any run of parts is easy to tell apart."""
    saturation, value = ((0.9, 1.0), (0.5, 1.0), (1.0, 0.75))[index // 8 % 3]
    red, green, blue = colorsys.hsv_to_rgb(index * 0.381966 % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_objects(image: Pixels, objects: Objects, part_boxes: Floats, cuboids: Floats) -> Image.Image:
    """A copy of the image with the objects drawn on it, the best on top. `Detections.draw` calls this."""
    canvas = Image.fromarray(image).convert("RGB")
    rows = np.flatnonzero(np.isfinite(objects.boxes).all(axis=1))
    rows = rows[np.argsort(objects.scores[rows], kind="stable")]
    drawn = objects[rows]
    for box, parts, cuboid, azimuth in zip(
        drawn.boxes, part_boxes[rows], cuboids[rows], drawn.azimuths, strict=True
    ):
        side = math.sqrt(max(float(boxes.areas(box)), 1))
        stroke = max(1.0, min(max(canvas.size) / 350, side / 40))
        _draw_parts(canvas, parts, stroke)
        _draw_cuboid(canvas, cuboid, stroke)
        _draw_polygon(canvas, _corners(box), _BOX, stroke)
        _draw_heading(canvas, box, azimuth, side, stroke)
    for box, label, score in zip(drawn.boxes, drawn.labels, drawn.scores, strict=True):
        _draw_caption(canvas, box, label if np.isnan(score) else f"{label} {score:.2f}")
    return canvas


def _draw_parts(canvas: Image.Image, parts: Floats, stroke: float) -> None:
    """Parts overlap heavily, so each is a faint frame with a solid mark at its centre."""
    visible = [(part, part_colour(index)) for index, part in enumerate(parts) if np.isfinite(part).all()]
    for part, colour in visible:
        _draw_polygon(canvas, _corners(part), colour, stroke * 0.6, opacity=min(0.9, 8 / len(visible)))
    for part, colour in visible:
        mark = _corners(boxes.from_centres(boxes.centres(part), np.full(2, 3 * stroke)))
        _draw_polygon(canvas, mark, _INK, stroke * 0.8, opacity=0.7)
        _draw_polygon(canvas, mark, colour)


def _draw_cuboid(canvas: Image.Image, corners: Floats, stroke: float) -> None:
    if len(corners) == 8:
        _draw_polygon(canvas, corners[CUBOID_FRONT], _ARROW, opacity=0.12)
        for edge in CUBOID_EDGES:
            _draw_polygon(canvas, corners[list(edge)], _CUBOID, stroke * 0.6, opacity=0.85)


def _draw_heading(canvas: Image.Image, box: Floats, azimuth: float, side: float, stroke: float) -> None:
    length = max(0.28 * side, 7)
    ground_to_image = camera_axes(azimuth, _GROUND_TILT)[:2, :2]
    foot = ((box[0] + box[2]) / 2, min(box[3], canvas.height - 0.65 * length))
    arrow = foot + length * _ARROW_OUTLINE @ ground_to_image.T
    _draw_polygon(canvas, arrow, _INK, stroke * 1.4, opacity=0.8)
    _draw_polygon(canvas, arrow, _ARROW)


def _draw_caption(canvas: Image.Image, box: Floats, text: str) -> None:
    text = " ".join(text.split())
    if not text:
        return
    longest = max(canvas.size)
    height = max(9, round(np.clip((box[2] - box[0]) / 6, longest / 110, longest / 40)))
    font = ImageFont.load_default(height)
    tag = Image.new("RGB", (round(font.getlength(text) + height / 2), round(1.25 * height)), _BOX)
    ImageDraw.Draw(tag).text((tag.width / 2, tag.height / 2), text, _INK, font, anchor="mm")
    left = max(0, min(box[0], canvas.width - tag.width))
    canvas.paste(tag, (round(left), round(np.clip(box[1] - tag.height, 0, canvas.height))))


def _corners(box: Floats) -> Floats:
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def _draw_polygon(
    canvas: Image.Image, points: Floats, colour: Colour, stroke: float | None = None, opacity: float = 1.0
) -> None:
    """Fill a polygon, or outline it when `stroke` is given. One with an unknown corner is left out.

    Pillow does not antialias, so the shape is drawn enlarged on a mask of its own size, then reduced.
    """
    if not np.isfinite(points).all():
        return
    reach = (stroke or 0) + 1
    low = np.clip(points.min(axis=0) - reach, 0, canvas.size).astype(int)
    width, height = np.ceil(np.clip(points.max(axis=0) + reach, 0, canvas.size)).astype(int) - low
    if width == 0 or height == 0:
        return
    zoom = int(np.clip(1500 / math.sqrt(width * height), 1, 4))
    mask = Image.new("L", (width * zoom, height * zoom))
    path = [(x, y) for x, y in ((points - low) * zoom - 0.5).tolist()]
    strength = round(255 * opacity)
    if stroke is None:
        ImageDraw.Draw(mask).polygon(path, strength)
    else:
        ImageDraw.Draw(mask).line([*path, *path[:2]], strength, max(1, round(stroke * zoom)), joint="curve")
    canvas.paste(colour, (int(low[0]), int(low[1])), mask.reduce(zoom))
