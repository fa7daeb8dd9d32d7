"""One object as a row of named values: parsed from text, gathered into columns, and written as text."""

import functools
import math
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.structures import boxes, poses, viewpoints
from dpm3d.structures.objects import NO_TRACK, POSE_FIELDS, Objects

type Row = dict[str, Any]
"""Values by the name of their column in `Objects`. What is not known is left out."""

DONT_CARE = "DontCare"
"""KITTI's label for a region whose objects, of any kind, were left unlabelled."""

PRECISION = 6
"""Decimals kept in computed boxes, so that 60 does not become 60.00000000000001."""

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_SIDE_AZIMUTHS = {name.replace("-", "_"): azimuth for azimuth, name in viewpoints.SIDES.items()}
_UNKNOWN = {"", "nan", "na", "n/a", "#n/a", "none", "null", "unspecified", "unknown", "__undefined__"}
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_DEFAULTS = {name: values[0] for name, values in Objects(np.zeros((1, 4))).columns().items()}
_QUATERNION_TOLERANCE = 0.02
_MAX_TRACK_DIGITS = 15
_LARGEST = 1e15
"""Far above any coordinate or score, and small enough that areas cannot overflow."""


@functools.lru_cache(maxsize=1024)
def keyword(text: str) -> str:
    """One spelling for `Front-Left`, `front left` and `front_left`."""
    return "_".join(text.casefold().replace("-", " ").split())


def is_unknown(text: str) -> bool:
    return text.strip().casefold() in _UNKNOWN


def parse_label(value: object) -> Row:
    """Labels that look alike are alike, whichever spaces, accents or invisible marks they were typed with."""
    text = "" if value is None else unicodedata.normalize("NFC", str(value).translate(_INVISIBLE))
    label = " ".join(text.split())
    if not label:
        raise ValueError("the label is missing")
    return {"labels": label, "crowd": label.casefold() == DONT_CARE.casefold()}


def parse_number(value: object, name: str = "a value") -> float:
    text = str(value).strip()
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        number = math.nan
    if not abs(number) < _LARGEST:
        raise ValueError(f"{name} must be a number, not {text[:40]!r}")
    return number


def parse_box(values: Iterable[object]) -> list[float]:
    box = [parse_number(value, "a box coordinate") for value in values]
    if len(box) != 4:
        raise ValueError(f"a box must have 4 numbers, not {len(box)}")
    return box


def parse_corner_and_size(values: Iterable[object]) -> list[float]:
    x, y, width, height = parse_box(values)
    return [x, y, x + width, y + height]


def box_around(coordinates: Iterable[object]) -> list[float]:
    """The box around points given as x, y, x, y and so on."""
    numbers = [parse_number(value, "a point's coordinate") for value in coordinates]
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError(f"a shape needs x and y for two or more points, not {len(numbers)} numbers")
    return [min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])]


def box_around_rotated(box: list[float], degrees: object, *, is_ellipse: bool = False) -> list[float]:
    """CVAT stores a rotated shape as it was before turning about its centre, in each of its exports."""
    angle = 0 if is_unknown(str(degrees)) else math.radians(parse_number(degrees, "the rotation"))
    if not angle:
        return box
    cos, sin = math.cos(angle), math.sin(angle)
    reaches = np.array([[cos, sin], [sin, cos]]) * boxes.sizes(np.array(box))
    size = np.linalg.norm(reaches, ord=2 if is_ellipse else 1, axis=1)
    return list(boxes.from_centres(boxes.centres(np.array(box)), size).round(PRECISION))


def parse_size(width: object, height: object) -> tuple[int, int] | None:
    """Labelling tools write 0, or nothing, where they did not know a picture's size."""
    size = int(parse_number(width or 0, "the width")), int(parse_number(height or 0, "the height"))
    return size if min(size) > 0 else None


def _parse_flag(text: str, name: str) -> bool:
    flag = _FLAGS.get(text.casefold().removesuffix(".0"))
    if flag is None:
        raise ValueError(f"{name} must be 1 or 0, true or false, yes or no, not {text[:40]!r}")
    return flag


def _parse_angle(text: str, name: str) -> float:
    return parse_number(text.removesuffix("°"), name)


def parse_track(text: str, _name: str = "") -> int:
    """Anything but a whole number from 0 up is no track number; a column so named may mean something else."""
    digits = text.strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) <= _MAX_TRACK_DIGITS else NO_TRACK


class Attribute(NamedTuple):
    column: str
    parse: Callable[[str, str], object]

    @property
    def is_numeric(self) -> bool:
        return self.parse in (parse_number, _parse_angle)


ATTRIBUTES = {
    "score": Attribute("scores", parse_number),
    "azimuth": Attribute("azimuths", _parse_angle),
    "azimuth_tolerance": Attribute("azimuth_tolerances", _parse_angle),
    "azimuth_confidence": Attribute("azimuth_confidences", parse_number),
    "elevation": Attribute("elevations", _parse_angle),
    "roll": Attribute("rolls", _parse_angle),
    "difficult": Attribute("difficult", _parse_flag),
    "iscrowd": Attribute("crowd", _parse_flag),
    "truncated_share": Attribute("truncations", parse_number),
    "occlusion_level": Attribute("occlusions", parse_number),
    "instance": Attribute("instances", lambda text, _: text),
    "track": Attribute("tracks", parse_track),
}
"""What an object may carry beside its box and label, by the name that CSV, COCO and CVAT files give it."""
POSE_NAMES = tuple(name for names in POSE_FIELDS.values() for name in names)
"""Further attributes, which count only in whole groups: a lone `x` or `y` may mean anything."""


def parse_attributes(named: Mapping[str, object]) -> Row:
    """Parse those of the values that are `ATTRIBUTES`. An azimuth may be the name of a view."""
    row: Row = {}
    for key, value in named.items():
        name = keyword(key)
        if name not in ATTRIBUTES or is_unknown(text := str(value)):
            continue
        if name == "azimuth" and (view := coarse_view(text)):
            row = view | row
        else:
            row[ATTRIBUTES[name].column] = ATTRIBUTES[name].parse(text, name)
    if row.get("azimuth_tolerances", 0) < 0:
        raise ValueError("azimuth_tolerance must not be negative")
    return row | _parse_pose(named)


def _parse_pose(named: Mapping[str, object]) -> Row:
    row: Row = {}
    for column, names in POSE_FIELDS.items():
        if all(name in named for name in names) and not all(is_unknown(str(named[name])) for name in names):
            row[column] = [parse_number(named[name], name) for name in names]
    if "rotations" in row:
        if abs(math.hypot(*row["rotations"]) - 1) > _QUATERNION_TOLERANCE:
            raise ValueError("qw, qx, qy and qz must be a quaternion of length 1")
        row["rotations"] = poses.rotation_of(row["rotations"])
    if min(row.get("dimensions", [1])) <= 0:
        raise ValueError("size_x, size_y and size_z must be above 0")
    return row


def pose_row(rotation: Floats, position: Floats) -> Row:
    """With the viewpoint that they imply."""
    angles = zip(("azimuths", "elevations", "rolls"), poses.viewpoints_of(rotation, position), strict=True)
    return {"rotations": rotation, "positions": position} | {
        name: angle.round(PRECISION) + 0 for name, angle in angles
    }


def coarse_view(name: str) -> Row:
    """The azimuth that a name such as `Left` stands for; nothing for any other text."""
    azimuth = _SIDE_AZIMUTHS.get(keyword(name).replace("frontal", "front").replace("back", "rear"))
    return {} if azimuth is None else {"azimuths": azimuth, "azimuth_tolerances": viewpoints.COARSE_TOLERANCE}


def gather(rows: Sequence[Row]) -> Objects:
    given = set().union(*rows)
    columns: Row = {name: [row.get(name, _DEFAULTS.get(name)) for row in rows] for name in given}
    if "azimuths" in columns:
        columns["azimuths"] = viewpoints.wrap(columns["azimuths"])
    return Objects(**columns)


def stated_attributes(objects: Objects) -> list[dict[str, Any]]:
    """For each object, the `ATTRIBUTES` that differ from their defaults, its pose, and a result's view."""
    stated: list[dict[str, Any]] = [{} for _ in range(len(objects))]
    for name, attribute in ATTRIBUTES.items():
        values, default = getattr(objects, attribute.column), _DEFAULTS[attribute.column]
        known = ~np.isnan(values) if attribute.is_numeric else True
        for row in np.flatnonzero(known & (values != default)):
            stated[row][name] = values.item(row)
    for name, values in objects.pose_fields().items():
        for row in np.flatnonzero(np.isfinite(values)):
            stated[row][name] = values.item(row)
    for attributes, view in zip(stated, objects.views, strict=True):
        if view and "score" in attributes:
            attributes["view"] = view
    return stated


def number_text(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(number)).removesuffix(".0")
