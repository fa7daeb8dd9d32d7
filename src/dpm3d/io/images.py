"""The one way in for pictures: anything a user has becomes an upright 8-bit RGB array."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from dpm3d.arrays import Array, Pixels
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike
from dpm3d.limits import MAX_PIXELS

ImageLike: TypeAlias = PathLike | Image.Image | Array

IMAGE_ENDINGS = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".png",
        ".bmp",
        ".tif",
        ".tiff",
        ".webp",
        ".gif",
        ".ppm",
        ".pgm",
        ".avif",
    }
)

# MAX_PIXELS is our limit, and it has a clearer message than Pillow's warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


def read_image(source: ImageLike) -> Pixels:
    """Read a path, a PIL image or an array. EXIF rotation is applied, and transparency is laid over white.

    An array is (H, W) or (H, W, 1 to 4 channels). Integers span 0..255, or 0..65535 where they exceed
    that; floats span 0..1, or 0..255 where they exceed that.
    """
    if isinstance(source, Image.Image):
        with _naming_faults(getattr(source, "filename", "") or "the PIL image"):
            return _from_pillow(source)
    if isinstance(source, str | os.PathLike):
        # Given a path, Pillow maps a grey TIFF into memory, and scrambles it if it is stored rotated.
        with _naming_faults(source), Path(source).open("rb") as file, Image.open(file) as image:
            return _from_pillow(image)
    return _from_array(np.asarray(source))


def image_size(path: PathLike) -> tuple[int, int]:
    """Width and height of the upright picture, from its header alone."""
    with _naming_faults(path), Image.open(path) as image:
        _check_pixels(*image.size)
        # PNG's own getexif decodes every pixel to look for a late EXIF chunk.
        turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        stored_upright = not turned or image.format == "TIFF"  # Pillow reports a TIFF's upright size
        return image.size if stored_upright else (image.height, image.width)


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_ENDINGS and not path.name.startswith(".")


def without_ending(name: str) -> str:
    """A picture's name without `.jpg` or its like. Other dots belong to the name, as in `frame.12`."""
    stem, dot, ending = name.rpartition(".")
    return stem if stem and f"{dot}{ending}".lower() in IMAGE_ENDINGS else name


def find_images(folder: PathLike) -> list[Path]:
    """The pictures in a folder and below it, sorted."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(path for path in Path(folder).rglob("*") if is_image_name(path) and not path.is_dir())


@contextmanager
def _naming_faults(name: PathLike) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: over the limit of {MAX_PIXELS:,} pixels a picture") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not a picture in a known format") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{name}: cannot read the picture: {error}") from error


def _check_pixels(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"a picture must have 1 to {MAX_PIXELS:,} pixels, not {width} x {height}")


def _from_pillow(image: Image.Image) -> Pixels:
    _check_pixels(*image.size)
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips deep grey instead of scaling it
        return _from_array(np.asarray(image))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return _from_array(np.asarray(image if image.mode == mode else image.convert(mode)))


def _from_array(array: Array) -> Pixels:
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise InputError(
            f"a picture array must be (height, width) or (height, width, 1-4), not {array.shape}"
        )
    _check_pixels(array.shape[1], array.shape[0])
    pixels = _to_bytes(array)
    if pixels.shape[2] in (2, 4):
        opacity = pixels[..., -1:].astype(np.uint16)
        pixels = (255 - ((255 - pixels[..., :-1]) * opacity + 127) // 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def _to_bytes(array: Array) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "buif":
        raise InputError(f"a picture array must hold real numbers, not {array.dtype}")
    low, high = float(array.min()), float(array.max())
    whites = (255, 65535) if array.dtype.kind in "ui" else (1, 255)
    if not 0 <= low <= high <= whites[1]:
        raise InputError(f"a {array.dtype} picture must lie in 0..{whites[1]}, not {low:g}..{high:g}")
    white = whites[0] if high <= whites[0] else whites[1]
    pixels: Pixels = np.rint(array.astype(np.float32) * np.float32(255 / white)).astype(np.uint8)
    return pixels
