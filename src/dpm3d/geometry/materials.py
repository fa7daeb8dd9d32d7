"""What a surface is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Array, Ints, Mask
from dpm3d.errors import InputError


def plain_texture(colour: ArrayLike) -> Array:
    """One opaque texel of an RGB colour in 0..1."""
    return np.array([[np.rint(255 * np.append(np.clip(colour, 0, 1), 1))]], np.uint8)


WHITE = plain_texture([1, 1, 1])
"""The texture that leaves vertex colours as they are."""


class Wrap(IntEnum):
    """What a texture shows outside 0..1."""

    REPEAT = 0
    CLAMP = 1
    MIRROR = 2


@dataclass(frozen=True, eq=False)
class Material:
    name: str = ""
    texture: Array = field(default_factory=lambda: np.array([[[180, 180, 180, 255]]], np.uint8))
    """(H, W, 4) bytes. A plain colour is one texel. Alpha cuts holes, as between a wheel's spokes."""
    opacity: float = 1.0
    """Below 1 for glass."""
    wrap: tuple[Wrap, Wrap] = (Wrap.REPEAT, Wrap.REPEAT)
    """Along u and v."""

    def __post_init__(self) -> None:
        texture = self.texture
        if texture.dtype != np.uint8 or texture.ndim != 3 or texture.shape[2] != 4 or not texture.size:
            raise InputError(f"material '{self.name}': its texture must be (height, width, 4) bytes")
        if not 0 <= self.opacity <= 1:
            raise InputError(f"material '{self.name}': its opacity must lie in 0..1, not {self.opacity}")


class Atlas(NamedTuple):
    """The textures of M materials in a form that kernels can read."""

    texels: Array
    """(T, 4): one texture after another."""
    layout: Ints
    """(M, 5): each material's first texel, height, width, and wrap modes along u and v."""
    has_holes: Mask


def pack_textures(materials: Sequence[Material]) -> Atlas:
    textures = [material.texture for material in materials]
    heights, widths = np.array([texture.shape[:2] for texture in textures]).T
    wraps = np.array([material.wrap for material in materials])
    return Atlas(
        np.concatenate([texture.reshape(-1, 4) for texture in textures]),
        np.column_stack([np.cumsum(heights * widths) - heights * widths, heights, widths, wraps]),
        np.array([texture[..., 3].min() < 255 for texture in textures]),
    )
