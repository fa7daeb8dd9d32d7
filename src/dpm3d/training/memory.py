"""How training's memory is shared out."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil

from dpm3d.errors import InputError
from dpm3d.model.compiled import PART_SIZE
from dpm3d.training.class_setup import ClassSetup

_PROGRAM_BYTES = 450e6
_IMAGE_SHARE = 0.2
"""Of the limit, for the images being worked on, unless a single one needs more."""
_BYTES_PER_THREAD = 80e6
_NETWORK_BYTES = 200e6
_BYTES_PER_DECODED_PIXEL = 16
_BYTES_PER_SEARCHED_PIXEL = 48
_EXAMPLE_COPIES = 3
"""Examples exist as mined, as joined, and as joined again for the solver."""
_ROOT_CELLS = 110
_MIN_CACHED_NEGATIVES = 2000
_TYPICAL_EXAMPLE_BYTES = 80e6
"""The least that a set of a thousand objects needs."""
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


class MemoryBudget(NamedTuple):
    setup: ClassSetup
    """With as many violating hypotheses and cached negatives as fit."""
    refiner_bytes: int
    """For the refiner's samples."""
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


def bytes_per_image(pixels: int, max_scale: float = 0, uses_networks: bool = False) -> float:
    """To decode an image and search it at this scale. At a small scale it is still decoded whole."""
    return (
        _BYTES_PER_THREAD
        + _NETWORK_BYTES * uses_networks
        + pixels * max(_BYTES_PER_DECODED_PIXEL, _BYTES_PER_SEARCHED_PIXEL * max_scale**2)
    )


def require_decodable(limit: int, pixels: int, max_scale: float) -> None:
    """Refuses a large image that the limit cannot even decode, and asks for enough to train on it."""
    is_large = pixels * _BYTES_PER_DECODED_PIXEL > _BYTES_PER_THREAD
    if is_large and limit < _PROGRAM_BYTES + bytes_per_image(pixels):
        _require_memory(limit, bytes_per_image(pixels, max_scale), _TYPICAL_EXAMPLE_BYTES, objects=0)


def _require_memory(limit: int, image_bytes: float, example_bytes: float, objects: int) -> None:
    """Refuses a limit that cannot hold the program, one image and the examples."""
    fixed = _PROGRAM_BYTES + _EXAMPLE_COPIES * example_bytes
    if limit >= (needed := max(fixed / (1 - _IMAGE_SHARE), fixed + image_bytes)):
        return
    by_image = image_bytes > _IMAGE_SHARE * needed or not objects
    raise InputError(
        f"training on {'pictures this large' if by_image else f'{objects:,} examples'} "
        f"needs {needed / 1e9 + 0.05:.1f} GB of memory, and may use only {limit / 1e9:.2g} GB; "
        f"raise --memory{', or scale down the largest pictures' if by_image else ''}"
    )


def share_memory(setup: ClassSetup, objects: int, depth: int, limit: int, image_bytes: float) -> MemoryBudget:
    """`image_bytes` is for the largest image. Threads play no part, so they cannot change the model."""
    mining = setup.config.mining
    hypothesis = depth * (_ROOT_CELLS + PART_SIZE**2 * setup.parts) * (3 if setup.appearance == "exp" else 1)
    all_paired = setup.method.init == "aspect" or setup.method.pairs == "added flips"
    positives = hypothesis * objects * (1 if all_paired or not setup.mirror else 2)
    # The structured term holds a second copy of each positive, and at least one violator.
    structured = setup.method.gamma is not None
    least = positives * (1 + 2 * structured) + _MIN_CACHED_NEGATIVES * hypothesis
    _require_memory(limit, image_bytes, least, objects)
    room = (limit - max(limit * _IMAGE_SHARE, image_bytes) - _PROGRAM_BYTES) / _EXAMPLE_COPIES
    violators = min(mining.max_violators, 1 + int(0.6 * (room - least) / positives))
    positives *= 1 + (1 + violators) * structured
    cache = min(mining.cache_bytes, int(room - positives))
    config = setup.config.replace(mining=mining.replace(max_violators=violators, cache_bytes=cache))
    expected = _PROGRAM_BYTES + image_bytes + _EXAMPLE_COPIES * (positives + cache)
    return MemoryBudget(replace(setup, config=config), int(room * _EXAMPLE_COPIES / 2), int(expected))


def threads_within(limit: int, threads: int, image_bytes: float) -> int:
    """As many of the threads as have room for an image each."""
    return max(min(threads, int(limit * _IMAGE_SHARE / image_bytes)), 1)
