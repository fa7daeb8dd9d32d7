"""What a data set holds and what is wrong with it, as `dpm3d check` prints it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.datasets.plausibility import label_warnings, size_mismatch
from dpm3d.datasets.usable import skip_reasons
from dpm3d.errors import InputError
from dpm3d.io.images import read_image
from dpm3d.io.text_tables import printable, text_table
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes, viewpoints

_MAX_LISTED = 10
_BAR_WIDTH = 40


class _Inspection(NamedTuple):
    size: tuple[int, int] | None
    """Of the pixels, or None if there are none to read."""
    fault: str = ""


@dataclass(frozen=True, eq=False)
class Survey:
    dataset: Dataset
    table: ObjectTable
    reasons: Array
    """For each member of the table, why training would skip it, or ""."""
    readable: Mask
    """For each picture, whether its pixels could be read."""
    faults: tuple[str, ...]
    """A line for each picture that is missing, damaged, or not of the size that its labels state."""
    label: str | None = None

    @classmethod
    def of(cls, dataset: Dataset, workers: Workers, label: str | None = None) -> Self:
        """Decodes every picture, since nothing less finds a truncated one."""
        has_pictures = any(picture.path for picture in dataset)
        inspections = (
            list(workers.map(_inspect, dataset)) if has_pictures else [_Inspection(None)] * len(dataset)
        )
        reasons = [
            skip_reasons(picture.objects, inspection.size or picture.size)
            for picture, inspection in zip(dataset, inspections, strict=True)
        ]
        table = ObjectTable.of(list(enumerate(picture.objects for picture in dataset)))
        chosen = np.ones(len(table), bool) if label is None else table.objects.labelled(label)
        return cls(
            dataset,
            table[chosen],
            np.concatenate([np.empty(0, object), *reasons])[chosen],
            np.array([inspection.size is not None for inspection in inspections], bool),
            tuple(inspection.fault for inspection in inspections if inspection.fault),
            label,
        )

    @property
    def usable(self) -> ObjectTable:
        return self.table[self.reasons == ""]

    def text(self) -> str:
        blocks = [self._heading(), self._labels(), self._azimuths(), self._skips(), *self._warnings()]
        return "\n\n".join(filter(None, blocks))

    def _heading(self) -> str:
        data = self.dataset
        split = f", split {data.split}" if data.split else ""
        empty = sum(not len(picture.objects) for picture in data)
        return f"{data.source} ({data.format}{split}): {len(data):,} pictures, {empty:,} without objects"

    def _labels(self) -> str:
        rows: list[list[object]] = [
            ["label", "objects", "usable", "exact az.", "coarse az.", "width px", "height px"]
        ]
        members = self.table.by_label()
        for label in self.dataset.labels:
            if (own := members.get(label.casefold())) is not None:
                usable = self.table.objects[own[self.reasons[own] == ""]]
                tolerances = usable.azimuth_tolerances[np.isfinite(usable.azimuths)]
                counts = len(own), len(usable), (tolerances == 0).sum(), (tolerances > 0).sum()
                rows.append([label, *counts, *map(_spread, boxes.sizes(usable.boxes).T)])
        if len(rows) == 1:
            return "No labelled objects."
        return (
            f"{text_table(rows)}\nAzimuths and sizes (least / median / most) are those of the usable objects."
        )

    def _azimuths(self) -> str:
        azimuths = self.usable.objects.azimuths
        azimuths = azimuths[np.isfinite(azimuths)]
        if not len(azimuths):
            return ""
        counts = np.bincount(
            viewpoints.bin_of(azimuths, len(viewpoints.SIDES)), minlength=len(viewpoints.SIDES)
        )
        rows = [
            (f"{angle:3}° {name}", count)
            for (angle, name), count in zip(viewpoints.SIDES.items(), counts, strict=True)
        ]
        title, *lines = text_table([("azimuth", "objects"), *rows]).splitlines()
        bars = ("#" * length for length in np.ceil(counts * _BAR_WIDTH / counts.max()).astype(int))
        return "\n".join([title, *(f"{line}  {bar}".rstrip() for line, bar in zip(lines, bars, strict=True))])

    def _skips(self) -> str:
        rows: list[tuple[object, ...]] = [("training would skip", "objects", "the first is in")]
        for reason, count in Counter(self.reasons[self.reasons != ""]).most_common():
            first = self.table.pictures[np.argmax(self.reasons == reason)]
            rows.append((reason, count, self.dataset.pictures[first].name))
        return text_table(rows) if len(rows) > 1 else "Training would skip no object."

    def _warnings(self) -> Iterator[str]:
        yield from label_warnings(self.dataset, self.label)
        if self.faults:
            listed = [f"  {printable(fault)}" for fault in self.faults[:_MAX_LISTED]]
            rest = [f"  and {len(self.faults) - _MAX_LISTED:,} more"] if self.faults[_MAX_LISTED:] else []
            yield "\n".join([f"Faulty pictures: {len(self.faults):,}", *listed, *rest])
        elif not self.readable.any():
            yield "No pictures come with these labels. They can be scored and converted, but not trained on."


def _inspect(picture: Picture) -> _Inspection:
    if picture.path is None:
        return _Inspection(None, f"{picture.name}: its picture was not found")
    try:
        height, width = read_image(picture.path).shape[:2]
    except FileNotFoundError:
        return _Inspection(None, f"{picture.path}: no such file")
    except InputError as error:
        return _Inspection(None, str(error))
    return _Inspection((width, height), size_mismatch(picture, (width, height)))


def _spread(lengths: Floats) -> str:
    return (
        " / ".join(f"{value:.0f}" for value in np.percentile(lengths, (0, 50, 100))) if len(lengths) else "-"
    )
