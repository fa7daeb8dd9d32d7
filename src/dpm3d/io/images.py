"""The one way in for pictures: anything a user has becomes an upright 8-bit RGB array."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, UnidentifiedImageError

from dpm3d.arrays import Array, Pixels
from dpm3d.errors import InputError
from dpm3d.io.bit_depth import check_range, to_8_bits
from dpm3d.io.files import PathLike
from dpm3d.io.folders import OnFault, find_files, refuse
from dpm3d.limits import MAX_PIXELS

type ImageLike = PathLike | Image.Image | Array

WRITABLE_IMAGE_ENDINGS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm"}
)
IMAGE_ENDINGS = WRITABLE_IMAGE_ENDINGS | {".avif", ".heic", ".heif", ".hif", ".jp2", ".mpo", ".pbm", ".pnm"}

_UPRIGHT_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_START = b"\xff\xd8"
_JPEG_LOOKAHEAD = bytes(8)
"""The decoder reads a little past the last pixel, which fails if only the end marker is missing."""

if "HEIF" not in Image.OPEN:  # the host may have its own plug-in, which can also write
    pi_heif.register_heif_opener()


def read_image(source: ImageLike) -> Pixels:
    """Read a path, a PIL image or an array. EXIF rotation is applied, and transparency is laid over white.

    An array is (H, W) or (H, W, 1 to 4 channels). Integers span 0..255, or 0..65535 where they exceed
    that; floats span 0..1, or 0..255 where they exceed that. A deep picture that uses only a narrow part
    of its range is stretched.
    """
    if isinstance(source, Image.Image):
        with _naming_faults(getattr(source, "filename", "") or "the PIL image"):
            return _from_pillow(source)
    if isinstance(source, str | os.PathLike):
        with _opened(source) as file:
            return _from_file(file)
    _check_shape(array := np.asarray(source))  # first, as the range takes a pass over every sample
    check_range(array)
    return _from_array(array)


def read_reduced(source: ImageLike, side: int) -> tuple[Pixels, tuple[int, int]]:
    """The picture, shrunk if its longer side is over `side`, and the width and height that it had.

    A JPEG file is decoded at a half, a quarter or an eighth of its size where that is enough.
    """
    draft, size = None, None
    if isinstance(source, str | os.PathLike):
        with _opened(source) as file, Image.open(file) as image:
            if isinstance(image, JpegImagePlugin.JpegImageFile):
                _check_pixels(*image.size)
                size = _upright_size(image)
                image.draft(None, _fitted(image.size, side))
                draft = _from_pillow(image)
    pixels = read_image(source) if draft is None else draft
    size = size or (pixels.shape[1], pixels.shape[0])
    if max(size) > side:
        pixels = np.asarray(Image.fromarray(pixels).resize(_fitted(size, side), reducing_gap=2))
    return pixels, size


def image_size(path: PathLike) -> tuple[int, int]:
    """Width and height of the upright picture, from its header alone."""
    with _naming_faults(path), Image.open(path) as image:
        _check_pixels(*image.size)
        return _upright_size(image)


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_ENDINGS and not path.name.startswith(".")


def without_ending(name: str) -> str:
    """A picture's name without `.jpg` or its like. Other dots belong to the name, as in `frame.12`."""
    stem, dot, ending = name.rpartition(".")
    return stem if stem and f"{dot}{ending}".lower() in IMAGE_ENDINGS else name


def find_images(folder: PathLike, on_fault: OnFault = refuse) -> list[Path]:
    """The pictures among `find_files`: sorted, through linked folders, and without dpm3d's drawings."""
    return list(filter(is_image_name, find_files(folder, on_fault)))


@contextmanager
def _naming_faults(name: PathLike) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except MemoryError as error:
        raise InputError(f"{name}: too large for the memory") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: over the limit of {MAX_PIXELS:,} pixels a picture") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not a picture in a known format") from error
    except Exception as error:  # on a damaged file, Pillow's decoders raise errors of every type
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise InputError(f"{name}: cannot read the picture: {reason}") from error


@contextmanager
def _opened(path: PathLike) -> Iterator[BinaryIO]:
    """Given a path, Pillow maps a grey TIFF into memory, and scrambles it if it is stored rotated."""
    with _naming_faults(path), Path(path).open("rb") as file:
        is_jpeg = file.peek().startswith(_JPEG_START)
        yield io.BytesIO(file.read() + _JPEG_LOOKAHEAD) if is_jpeg else file


def _upright_size(image: Image.Image) -> tuple[int, int]:
    # PNG's own getexif decodes every pixel to look for a late EXIF chunk.
    turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    stored_upright = not turned or image.format == "TIFF"  # Pillow reports a TIFF's upright size
    return image.size if stored_upright else (image.height, image.width)


def _fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    width, height = (max(round(each * side / max(size)), 1) for each in size)
    return width, height


def _check_pixels(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"a picture must have 1 to {MAX_PIXELS:,} pixels, not {width} x {height}")


def _from_file(file: BinaryIO) -> Pixels:
    with Image.open(file) as image:
        if not _has_deep_colour(image):
            return _from_pillow(image)
        import cv2  # Pillow keeps only the high byte, which leaves a 10-bit picture four levels

        _check_pixels(*image.size)
        image.load()
        file.seek(0)
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR  # these apply the orientation
        samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)
        return _from_pillow(image) if samples is None else _from_array(samples[..., ::-1])


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    return image.mode == "RGB" and any("RGB;16" in str(tile[3]) for tile in image.tile)


def _from_pillow(image: Image.Image) -> Pixels:
    _check_pixels(*image.size)
    image.load()
    # ImageOps.exif_transpose also rewrites the other tags, and fails on the mistyped ones of many phones.
    turn = _UPRIGHT_BY_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if turn is not None:
        image = image.transpose(turn)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips deep grey instead of scaling it
        return _from_array(np.asarray(image))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return _from_array(np.asarray(image if image.mode == mode else image.convert(mode)))


def _check_shape(array: Array) -> None:
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise InputError(
            f"a picture array must be (height, width) or (height, width, 1-4), not {array.shape}"
        )
    _check_pixels(array.shape[1], array.shape[0])


def _from_array(array: Array) -> Pixels:
    _check_shape(array)
    pixels = to_8_bits(np.atleast_3d(array))
    if pixels.shape[2] in (2, 4):
        opacity = pixels[..., -1:].astype(np.uint16)
        pixels = (255 - ((255 - pixels[..., :-1]) * opacity + 127) // 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
