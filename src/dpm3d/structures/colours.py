"""The colours of classes, tracks and parts in drawings."""

import colorsys
import zlib
from collections.abc import Iterable

type Colour = tuple[int, int, int]

INK = (16, 16, 16)
_CLASS_COLOURS: dict[str, Colour] = {
    "car": (0, 230, 118),
    "person": (255, 214, 0),
    "bicycle": (0, 220, 255),
    "motorbike": (255, 110, 200),
    "bus": (255, 145, 0),
    "train": (190, 140, 255),
    "aeroplane": (255, 90, 80),
    "boat": (198, 255, 0),
    "chair": (90, 170, 255),
    "sofa": (255, 171, 145),
    "diningtable": (130, 255, 220),
    "tvmonitor": (235, 70, 255),
    "bottle": (240, 240, 240),
}
"""Classes that are seen together differ most. Other labels draw on the same colours."""


def class_colours(labels: Iterable[str]) -> dict[str, Colour]:
    """A label's colour follows from its name, unless another of these labels already has that one."""
    palette, distinct = list(_CLASS_COLOURS.values()), sorted(set(labels))
    colours = {
        label: _CLASS_COLOURS[label.casefold()] for label in distinct if label.casefold() in _CLASS_COLOURS
    }
    for label in distinct:
        if label not in colours:
            start = zlib.crc32(label.casefold().encode(errors="replace")) % len(palette)
            choices = palette[start:] + palette[:start]
            colours[label] = next((each for each in choices if each not in colours.values()), choices[0])
    return colours


def track_colour(track: int) -> Colour:
    """Light enough to carry dark text."""
    return _golden_hue(track, saturation=0.58, value=1.0)


def part_colour(index: int) -> Colour:
    return _golden_hue(index, *((0.9, 1.0), (0.5, 1.0), (1.0, 0.75))[index // 8 % 3])


def _golden_hue(index: int, saturation: float, value: float) -> Colour:
    """Hues step by the golden angle, so any run of indices is easy to tell apart."""
    red, green, blue = colorsys.hsv_to_rgb(index * 0.381966 % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)
