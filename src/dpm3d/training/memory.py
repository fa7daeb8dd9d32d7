"""How training's memory is shared out."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil

from dpm3d.errors import InputError
from dpm3d.model.compiled import PART_SIZE
from dpm3d.training.config import TrainConfig

_PROGRAM_BYTES = 450e6
_SEARCH_SHARE = 0.2
_SEARCH_BYTES_PER_PIXEL = 80
_SEARCH_BYTES = 80e6
_COPIES = 3
"""The examples stand as mined, joined, and joined again for the solver."""
_ROOT_CELLS = 110
_FEWEST_NEGATIVES = 2000
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Budget(NamedTuple):
    config: TrainConfig
    """With as many rivals and negatives as fit."""
    example_bytes: int
    """All that examples may take, the refiner's included."""
    expected_bytes: int


def memory_limit(memory: int | str | None) -> int:
    """Bytes from a number or a text such as "2GB". By default, half of the machine or container."""
    if memory is None:
        stated = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
        return min([psutil.virtual_memory().total, *(int(text) for text in stated if text.isdigit())]) // 2
    if isinstance(memory, int):
        return memory
    if not (parsed := re.fullmatch(r"\s*(\d+\.?\d*)\s*([MGT])(I?)B?\s*", memory.upper())):
        raise InputError(f"cannot read the amount of memory '{memory}'; write it like 2GB or 1500MB")
    number, prefix, binary = parsed.groups()
    return int(float(number) * (1024 if binary else 1000) ** (2 + "MGT".index(prefix)))


def share_memory(config: TrainConfig, objects: int, depth: int, limit: int) -> Budget:
    """The number of threads plays no part, so that it cannot change the model."""
    hypothesis = (
        depth * (_ROOT_CELLS + PART_SIZE**2 * config.parts) * (3 if config.appearance == "exp" else 1)
    )
    all_paired = config.method.start == "aspect" or config.method.pairs == "same azimuth"
    positives = hypothesis * objects * (1 if all_paired or not config.mirror else 2)
    wanted_rivals = 0 if config.method.gamma is None else config.rivals
    truths = 2 if wanted_rivals else 1  # a contest has its own copy
    least = positives * (truths + min(wanted_rivals, 1)) + _FEWEST_NEGATIVES * hypothesis
    room = (limit * (1 - _SEARCH_SHARE) - _PROGRAM_BYTES) / _COPIES
    if room < least:
        needed = (least * _COPIES + _PROGRAM_BYTES) / (1 - _SEARCH_SHARE)
        raise InputError(
            f"training on {objects:,} examples needs {needed / 1e9 + 0.05:.1f} GB of memory, "
            f"and may use only {limit / 1e9:.2g} GB"
        )
    rivals = min(wanted_rivals, 1 + int(0.6 * (room - least) / positives))
    negatives = min(config.negative_bytes, int(room - positives * (truths + rivals)))
    expected = _PROGRAM_BYTES + _COPIES * (positives * (truths + rivals) + negatives)
    return Budget(
        replace(config, rivals=rivals, negative_bytes=negatives), int(room * _COPIES / 2), int(expected)
    )


def threads_within(limit: int, threads: int, largest_picture_pixels: float) -> int:
    """As many of the threads as have room to search a picture each."""
    each = _SEARCH_BYTES + _SEARCH_BYTES_PER_PIXEL * largest_picture_pixels
    return max(min(threads, int(limit * _SEARCH_SHARE / each)), 1)
