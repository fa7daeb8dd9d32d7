"""Signs that labels are wrong though they can be read. `check`, `train` and `eval` share them."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.datasets.usable import skip_reasons
from dpm3d.errors import InputError
from dpm3d.io.images import image_size, read_image
from dpm3d.io.text_tables import printable
from dpm3d.structures import boxes, viewpoints

_MAX_NAMED = 5
_MIN_OBJECTS = 5
"""Fewer do not show what is usual."""


def size_mismatch(picture: Picture, size: tuple[int, int] | None) -> str:
    """How the picture's real size contradicts the one that its labels state, or "" if it does not."""
    if size is None or picture.size in (None, size):
        return ""
    assert picture.size
    cause = "labelled without its EXIF rotation" if picture.size == size[::-1] else "resized since"
    return "{}: is {} x {}, but its labels say {} x {}; was it {}?".format(
        picture.path, *size, *picture.size, cause
    )


def require_stated_sizes(dataset: Dataset) -> None:
    """Refuse labels made for pictures of another size. Absent and unreadable pictures are passed over."""
    faults = (size_mismatch(picture, _real_size(picture)) for picture in dataset if picture.size)
    if fault := next(filter(None, faults), None):
        raise InputError(f"{fault} `dpm3d check` lists all such pictures")


def _real_size(picture: Picture) -> tuple[int, int] | None:
    with suppress(InputError, FileNotFoundError):
        if picture.path is None or image_size(picture.path) == picture.size:
            return picture.size
        height, width = read_image(picture.path).shape[:2]  # a PNG's rotation may follow its pixels
        return width, height
    return None


def label_warnings(dataset: Dataset, label: str | None = None) -> Iterator[str]:
    """A line for each likely mistake among the usable objects of one label, or of each."""
    table = ObjectTable.of(list(enumerate(picture.objects for picture in dataset)))
    if len(table) and np.abs(table.objects.boxes).max() <= 1:
        yield "Every coordinate is at most 1. Boxes must be in pixels, not fractions of the picture."
    table = table[skip_reasons(table.objects, None) == ""]
    for key, members in table.by_label().items():
        if label is None or key == label.casefold():
            own = table[members]
            for warning in filter(None, (_radians(own), _default_azimuths(own), _odd_shapes(own, dataset))):
                yield printable(f"{own.objects.labels[0]}: {warning}")


def _radians(table: ObjectTable) -> str:
    azimuths = np.unique(table.objects.azimuths[np.isfinite(table.objects.azimuths)])
    if len(azimuths) > 3 and viewpoints.distance(azimuths, 0).max() < 6.3:
        return "every azimuth is within 2π of 0. They must be in degrees, not radians."
    return ""


def _default_azimuths(table: ObjectTable) -> str:
    """Labelling tools start a number at one end of its range, and export it whether it was set or not."""
    values, counts = np.unique(table.objects.azimuths[table.objects.exact_azimuths], return_counts=True)
    if counts.sum() < _MIN_OBJECTS:
        return ""
    top = counts.argmax()
    is_extreme = values[top] in (values[0], values[-1], 180)  # -180 has been wrapped
    stands_out = counts[top] >= max(4, counts.sum() / 10, 3 * np.delete(counts, top).max(initial=0))
    if not (is_extreme and stands_out):
        return ""
    return (
        f"{counts[top]} of {counts.sum()} azimuths are exactly {values[top]:g}°. "
        "If that is the labelling tool's default, set them or leave them empty."
    )


def _odd_shapes(table: ObjectTable, dataset: Dataset) -> str:
    """Log aspect ratios beyond Tukey's outer fences, and at least a factor of 2 outside the quartiles."""
    if len(table) < _MIN_OBJECTS:
        return ""
    sizes = boxes.sizes(table.objects.boxes)
    aspects = np.log(sizes[:, 0] / sizes[:, 1])
    low, high = np.percentile(aspects, (25, 75))
    excess = np.maximum(low - aspects, aspects - high) - max(3 * (high - low), np.log(2))
    odd = np.argsort(-excess, kind="stable")[: np.sum(excess > 0)]
    if not len(odd):
        return ""
    named = [
        "{:.0f} x {:.0f} in {}".format(*sizes[row], dataset.pictures[table.pictures[row]].name)
        for row in odd[:_MAX_NAMED]
    ]
    more = f" and {len(odd) - _MAX_NAMED} more" if len(odd) > _MAX_NAMED else ""
    return (
        f"{len(odd)} of {len(table)} boxes {'is' if len(odd) == 1 else 'are'} oddly shaped "
        "(the median is {:.0f} x {:.0f}): ".format(*np.median(sizes, axis=0))
        + f"{', '.join(named)}{more}. Correct any that is wrong, or mark it difficult."
    )
