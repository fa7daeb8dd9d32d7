"""The benchmarks' protocols, as rows of data."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dpm3d.datasets import Dataset
from dpm3d.errors import InputError
from dpm3d.metrics.curves import Curve, area_rule, eleven_point_rule

ProtocolName = Literal["voc07", "voc12", "pascal3d", "kitti"]


@dataclass(frozen=True)
class Protocol:
    name: str
    description: str
    rule: Callable[[Curve], float]
    deletes_difficult: bool = False
    has_levels: bool = False

    def overlap(self, label: str) -> float:
        return 0.7 if self.has_levels and label.casefold() == "car" else 0.5


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("voc07", "11 recall points", eleven_point_rule),
        Protocol("voc12", "area under the curve", area_rule),
        Protocol("pascal3d", "area under the curve, no difficult objects", area_rule, deletes_difficult=True),
        Protocol("kitti", "moderate level, 11 recall points", eleven_point_rule, has_levels=True),
    )
}
_BY_FORMAT = {"kitti": "kitti", "pascal3d": "pascal3d", "voc": "voc07", "voc2006": "voc07"}


def usual_protocol(truth: Dataset) -> Protocol:
    """The one that the truth's benchmark uses."""
    return PROTOCOLS["voc12" if _is_late_voc(truth) else _BY_FORMAT.get(truth.format, "voc12")]


def named_protocol(name: str) -> Protocol:
    if name.casefold() not in PROTOCOLS:
        raise InputError(f"unknown protocol '{name}'; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name.casefold()]


def _is_late_voc(truth: Dataset) -> bool:
    """The challenge changed to the area rule in 2010."""
    paths = [Path(truth.source).resolve(), *(picture.path for picture in truth.pictures[:1])]
    return truth.format == "voc" and any(re.search(r"VOC201\d", str(path)) for path in paths)
