"""Detections drawn over their image: a box or 3D box, a heading arrow, a label and, on request, parts."""

import itertools
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dpm3d.arrays import Floats, Pixels
from dpm3d.structures import boxes
from dpm3d.structures.colours import INK, Colour, class_colours, part_colour, track_colour
from dpm3d.structures.label_placement import place_labels
from dpm3d.structures.objects import NO_TRACK, Objects
from dpm3d.structures.viewpoints import camera_axes

DOUBTFUL = 0.6
"""An azimuth with less confidence gets a hollow arrow and a question mark."""
_GROUND_TILT = 35.0
"""Arrows lie on a ground plane seen from this elevation. At the true one, front and rear would vanish."""
_ARROW_OUTLINE = np.array(
    [(-0.7, 0.14), (0.3, 0.14), (0.3, 0.42), (1, 0), (0.3, -0.42), (0.3, -0.14), (-0.7, -0.14)]
)
_MIN_CUBOID_SHARE = 1 / 10
"""Of the picture's mean side. A smaller object gets a plain box, as a 3D one would be a tangle."""
_MAX_LABEL_LENGTH = 40
CUBOID_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]
CUBOID_FRONT = [4, 6, 7, 5]
_CUBOID_FACES = [CUBOID_FRONT, [0, 1, 3, 2], [2, 3, 7, 6], [0, 4, 5, 1], [1, 5, 7, 3], [0, 2, 6, 4]]
"""Each runs anticlockwise, seen from outside."""


def draw_objects(image: Pixels, objects: Objects, cuboids: Floats, part_boxes: Floats) -> Image.Image:
    """A copy of the image with the objects drawn on it. `Detections.draw` calls this."""
    canvas = Image.fromarray(image).convert("RGB")
    rows = np.flatnonzero(np.isfinite(objects.boxes).all(axis=1))
    rows = rows[np.argsort(objects.boxes[rows, 3], kind="stable")]  # lower in the picture is mostly nearer
    drawn, unit = objects[rows], _mean_side(canvas)
    by_label = class_colours(drawn.labels)
    colours = [
        by_label[label] if track == NO_TRACK else track_colour(track)
        for label, track in zip(drawn.labels, drawn.tracks.tolist(), strict=True)
    ]
    sides = np.sqrt(np.maximum(boxes.areas(drawn.boxes), 1))
    strokes = np.clip(sides / 40, unit / 600, unit / 230).clip(1)
    arrows = [_arrow(canvas, *each) for each in zip(drawn.boxes, drawn.azimuths, sides, strict=True)]
    for at, (colour, stroke, cuboid) in enumerate(zip(colours, strokes, cuboids[rows], strict=True)):
        _draw_parts(canvas, part_boxes[rows[at]], stroke)
        if len(cuboid) and np.isfinite(cuboid).all() and sides[at] >= _MIN_CUBOID_SHARE * unit:
            _draw_cuboid(canvas, cuboid, colour, stroke)
        else:
            _draw_outline(canvas, _corners(drawn.boxes[at]), colour, stroke)
    doubtful = drawn.azimuth_confidences < DOUBTFUL
    for arrow, colour, stroke, is_doubtful in zip(arrows, colours, strokes, doubtful, strict=True):
        _draw_arrow(canvas, arrow, colour, stroke, is_doubtful)
    _draw_labels(canvas, drawn, colours, arrows)
    return canvas


def arrow_outline(azimuth: float) -> Floats:
    """(corners, 2) about its foot, in image axes, for an arrow that reaches 1 along the ground."""
    outline: Floats = _ARROW_OUTLINE @ camera_axes(azimuth, _GROUND_TILT)[:2, :2].T
    return outline


def label_texts(objects: Objects) -> list[str]:
    """Such as "car 135°", or "#7 car 135°?" for a tracked one whose azimuth is doubtful."""
    texts = []
    for label, track, azimuth, confidence in zip(
        objects.labels, objects.tracks, objects.azimuths, objects.azimuth_confidences, strict=True
    ):
        words = ([] if track == NO_TRACK else [f"#{track}"]) + label[:_MAX_LABEL_LENGTH].split()
        if np.isfinite(azimuth):
            words.append(f"{round(azimuth) % 360}°{'?' if confidence < DOUBTFUL else ''}")
        texts.append(" ".join(words))
    return texts


def _draw_parts(canvas: Image.Image, parts: Floats, stroke: float) -> None:
    """Parts overlap heavily, so each is a faint frame with a solid mark at its centre."""
    visible = [(part, part_colour(index)) for index, part in enumerate(parts) if np.isfinite(part).all()]
    for part, colour in visible:
        _draw_polygon(canvas, _corners(part), colour, stroke * 0.6, opacity=min(0.9, 8 / len(visible)))
    for part, colour in visible:
        mark = _corners(boxes.from_centres(boxes.centres(part), np.full(2, 3 * stroke)))
        _draw_polygon(canvas, mark, INK, stroke * 0.8, opacity=0.7)
        _draw_polygon(canvas, mark, colour)


def _draw_cuboid(canvas: Image.Image, corners: Floats, colour: Colour, stroke: float) -> None:
    """The edges that the camera sees. The front is tinted when it is among the faces seen."""
    seen = [face for face in _CUBOID_FACES if _faces_camera(corners[face])]
    if CUBOID_FRONT in seen:
        _draw_polygon(canvas, corners[CUBOID_FRONT], colour, opacity=0.15)
    edges = [corners[list(edge)] for edge in CUBOID_EDGES if any(set(edge) <= set(face) for face in seen)]
    for edge in edges:
        _draw_polygon(canvas, edge, INK, 1.9 * stroke, opacity=0.35)
    for edge in edges:
        _draw_polygon(canvas, edge, colour, stroke)


def _faces_camera(face: Floats) -> bool:
    (ax, ay), (bx, by) = face[2] - face[0], face[3] - face[1]
    return bool(ax * by < ay * bx)


def _draw_outline(canvas: Image.Image, points: Floats, colour: Colour, stroke: float) -> None:
    """With a dark rim, which keeps it visible on its own colour."""
    _draw_polygon(canvas, points, INK, 1.9 * stroke, opacity=0.35)
    _draw_polygon(canvas, points, colour, stroke)


def _arrow(canvas: Image.Image, box: Floats, azimuth: float, side: float) -> Floats:
    """Its outline at the object's foot, kept inside the picture. NaN without an azimuth."""
    length = max(0.28 * side, min(_mean_side(canvas) / 45, 0.8 * side), 7)
    outline = length * arrow_outline(azimuth)
    foot = np.array([(box[0] + box[2]) / 2, min(box[3], canvas.height - 0.65 * length)])
    placed: Floats = foot + outline
    return placed


def _draw_arrow(canvas: Image.Image, arrow: Floats, colour: Colour, stroke: float, doubtful: bool) -> None:
    if doubtful:
        _draw_polygon(canvas, arrow, INK, opacity=0.45)
        _draw_polygon(canvas, arrow, colour, max(0.6 * stroke, 1))
    else:
        _draw_polygon(canvas, arrow, INK, max(1.6 * stroke, 2), opacity=0.85)
        _draw_polygon(canvas, arrow, colour)


def _draw_labels(canvas: Image.Image, objects: Objects, colours: list[Colour], arrows: list[Floats]) -> None:
    """The nearest objects choose first. A label that cannot touch its box is joined to it by a line."""
    unit, texts = _mean_side(canvas), label_texts(objects)
    visible = boxes.clip(objects.boxes, *canvas.size)
    rows = [at for at in reversed(range(len(objects))) if texts[at]]
    heights = np.clip(boxes.sizes(visible[rows]).max(axis=1) / 11, unit / 62, unit / 34).clip(10)
    tags = [_tag(texts[at], round(height), colours[at]) for at, height in zip(rows, heights, strict=True)]
    bounds = np.reshape([(*arrow.min(axis=0), *arrow.max(axis=0)) for arrow in arrows], (-1, 4))
    sizes = np.reshape([tag.size for tag in tags], (-1, 2))
    places = place_labels(visible[rows], sizes, bounds[np.isfinite(bounds[:, 0])], canvas.size)
    for at, place in zip(rows, places, strict=True):
        box = visible[at]
        end = np.clip(boxes.centres(place), box[:2], box[2:])
        start = np.clip(end, place[:2], place[2:])
        if math.dist(start, end) > 2:
            _draw_polygon(canvas, np.array([start, end]), colours[at], max(unit / 700, 1))
    for tag, place in zip(tags, places, strict=True):
        if np.isfinite(place).all():
            canvas.paste(tag, (int(place[0]), int(place[1])))


def _tag(text: str, height: int, colour: Colour) -> Image.Image:
    font = ImageFont.load_default(height)
    tag = Image.new("RGB", (round(font.getlength(text) + height / 2), round(1.25 * height)), colour)
    pen = ImageDraw.Draw(tag)
    pen.text((tag.width / 2, tag.height / 2), text, INK, font, anchor="mm")
    pen.rectangle((0, 0, tag.width - 1, tag.height - 1), outline=tuple(part // 2 for part in colour))
    return tag


def _mean_side(canvas: Image.Image) -> float:
    """Strokes and letters grow with it, so that they read alike when the picture is fitted to a screen."""
    return math.sqrt(canvas.width * canvas.height)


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
