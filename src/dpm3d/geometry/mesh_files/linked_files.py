"""The files that a mesh refers to: material libraries, buffers and textures."""

import io
import logging
from pathlib import Path, PureWindowsPath
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np
from PIL import Image

from dpm3d.arrays import Array
from dpm3d.io.files import check_size
from dpm3d.limits import MAX_MESH_BYTES

_TEXTURE_SIDE = 256
"""Larger textures are reduced, which stands in for mipmaps at the sizes that we render."""
_log = logging.getLogger(__name__)


def find_linked(referrer: Path, name: str) -> Path | None:
    """The file at the longest tail of the path `name` that exists from the referrer's folder, in any case.

    Every path is taken as relative, so one from another computer works and none reaches a network.
    """
    name = name.strip().strip('"')
    for spelling in dict.fromkeys([name, unquote(name)]):
        named = PureWindowsPath(spelling)  # this flavour takes both kinds of slash
        parts = named.parts[bool(named.anchor) :]
        for start in range(len(parts)):
            path = referrer.parent
            for part in parts[start:]:
                path = _entry(path, part)
            if path.is_file():
                check_size(path, MAX_MESH_BYTES, "a part of a mesh")
                return path
    return None


def _entry(folder: Path, name: str) -> Path:
    if (folder / name).exists() or not folder.is_dir():
        return folder / name
    return min(
        (path for path in folder.iterdir() if _folded(path.name) == _folded(name)), default=folder / name
    )


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def warn_missing(referrer: Path, name: str) -> None:
    _log.warning("%s: cannot find %s, which it refers to", referrer, name)


def read_texture(referrer: Path, source: str | bytes, alpha_cutoff: float | None = None) -> Array | None:
    """(H, W, 4) bytes from a file's name or content, or else a warning. A cutoff makes alpha 0 or 255."""
    file = find_linked(referrer, source) if isinstance(source, str) else io.BytesIO(source)
    if file is None:
        warn_missing(referrer, str(source))
        return None
    try:
        with Image.open(file) as stored:
            image = stored.convert("RGBA")
    except Exception as error:  # Pillow's decoders raise many kinds of error
        _log.warning("%s: cannot read a texture: %s", referrer, error)
        return None
    if alpha_cutoff is not None:
        image.putalpha(image.getchannel("A").point(lambda alpha: 255 * (alpha >= 255 * alpha_cutoff)))
    width, height = (min(side, _TEXTURE_SIDE) for side in image.size)
    return np.array(image.resize((width, height), Image.Resampling.BOX))
