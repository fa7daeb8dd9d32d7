"""From the axes of a mesh file to the object frame."""

from pathlib import Path
from typing import Literal

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.errors import InputError

Axis = Literal["x", "y", "z", "+x", "+y", "+z", "-x", "-y", "-z"]

_DIRECTIONS = {
    sign + name: (-axis if sign == "-" else axis)
    for name, axis in zip("xyz", np.eye(3), strict=True)
    for sign in ("", "+", "-")
}
_Y_UP_Z_FRONT = frozenset({".gltf", ".glb", ".obj"})
"""glTF's standard says so, and OBJ exporters follow the same custom."""


def to_object_frame(path: Path, up: Axis | None, front: Axis | None) -> Floats:
    """The rotation whose rows are the object's front, left and up in the coordinates of the file."""
    if path.suffix.lower() in _Y_UP_Z_FRONT:
        up, front = up or "y", front or "z"
    if not up or not front:
        raise InputError(
            f"{path}: this format does not say which way is up or front; "
            "name both axes, as in --mesh-up=z --mesh-front=-y"
        )
    upward, forward = _direction(up), _direction(front)
    if upward @ forward:
        raise InputError(f"{path}: up ({up}) and front ({front}) must be different axes; set --mesh-front")
    return np.array([forward, np.cross(upward, forward), upward])


def _direction(name: str) -> Floats:
    try:
        direction: Floats = _DIRECTIONS[name.strip().lower()]
    except KeyError:
        raise InputError(f"'{name}' is not an axis; choose from x, y, z, -x, -y and -z") from None
    return direction
