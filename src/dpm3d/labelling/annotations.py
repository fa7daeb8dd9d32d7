"""An object as the page edits it, with who decided its box and its azimuth."""

import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, get_args

import msgspec

from dpm3d.datasets.formats.csv_headers import STATUS_COLUMNS
from dpm3d.datasets.rows import ATTRIBUTES, POSE_NAMES, Row, gather, is_unknown, keyword, parse_number
from dpm3d.structures.objects import Objects

BoxStatus = Literal["given", "set", "accepted", "proposed"]
AzimuthStatus = Literal["", "given", "set", "accepted", "skipped"]
type _Angle = Annotated[float, msgspec.Meta(ge=0, le=360)]

_NOT_KEPT = {*ATTRIBUTES, *POSE_NAMES, *STATUS_COLUMNS, "split", "view"}
"""Extras that repeat another column, and would contradict it after an edit."""


class Annotation(msgspec.Struct, frozen=True):
    id: str
    picture: int
    label: str
    box: tuple[float, float, float, float]
    box_status: BoxStatus
    azimuth: _Angle | None = None
    """Never a proposal."""
    tolerance: _Angle = 0
    azimuth_status: AzimuthStatus = ""
    proposed_azimuth: _Angle | None = None
    """From a detector."""
    difficult: bool = False
    crowd: bool = False

    @property
    def is_learnable(self) -> bool:
        return not (self.box_status == "proposed" or self.difficult or self.crowd)

    @property
    def needs_azimuth(self) -> bool:
        return self.is_learnable and not self.azimuth_status


def annotations_of(picture: int, objects: Objects, are_proposals: bool) -> Iterator[tuple[Annotation, Row]]:
    """Each object, and the columns that it came with. A proposal keeps only its box and its azimuth."""
    columns = objects.columns()
    for at in range(len(objects)):
        row = {name: values[at] for name, values in columns.items()}
        x1, y1, x2, y2 = row["boxes"].tolist()
        azimuth = None if math.isnan(row["azimuths"]) else float(row["azimuths"])
        identity = uuid.uuid4().hex[:16], picture, row["labels"]
        if are_proposals:
            box = round(x1, 1), round(y1, 1), round(x2, 1), round(y2, 1)
            yield Annotation(*identity, box, "proposed", proposed_azimuth=azimuth), {}
            continue
        extras = row["extras"] or {}
        box_status, azimuth_status, proposed = (extras.get(name, "") for name in STATUS_COLUMNS)
        row["extras"] = {name: cell for name, cell in extras.items() if keyword(name) not in _NOT_KEPT}
        yield (
            Annotation(
                *identity,
                (x1, y1, x2, y2),
                next((name for name in get_args(BoxStatus) if name == keyword(box_status)), "given"),
                azimuth,
                min(float(row["azimuth_tolerances"]), 180),
                _azimuth_status(keyword(azimuth_status), azimuth),
                None if is_unknown(proposed) else parse_number(proposed, "proposed_azimuth") % 360,
                bool(row["difficult"]),
                bool(row["crowd"]),
            ),
            row,
        )


def _azimuth_status(stated: str, azimuth: float | None) -> AzimuthStatus:
    """The azimuth decides, as it may have been typed in or deleted in a spreadsheet."""
    if azimuth is None:
        return "skipped" if stated == "skipped" else ""
    return "set" if stated == "set" else "accepted" if stated == "accepted" else "given"


def objects_of(annotations: Sequence[Annotation], given: Mapping[str, Row]) -> Objects:
    """The inverse of `annotations_of`, with the statuses as extras. `given` holds its rows by id."""
    return gather([_row(each, given.get(each.id, {})) for each in annotations])


def _row(annotation: Annotation, given: Row) -> Row:
    if annotation.azimuth is not None and annotation.azimuth != given.get("azimuths"):
        given = {name: value for name, value in given.items() if name != "rotations"}
    proposed = "" if annotation.proposed_azimuth is None else str(round(annotation.proposed_azimuth) % 360)
    statuses = zip(STATUS_COLUMNS, (annotation.box_status, annotation.azimuth_status, proposed), strict=True)
    return given | {
        "boxes": annotation.box,
        "labels": annotation.label,
        "azimuths": math.nan if annotation.azimuth is None else annotation.azimuth,
        "azimuth_tolerances": annotation.tolerance,
        "difficult": annotation.difficult,
        "crowd": annotation.crowd,
        "extras": given.get("extras", {}) | dict(statuses),
    }
