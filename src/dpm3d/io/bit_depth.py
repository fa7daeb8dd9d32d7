"""From samples of any depth to 8 bits, without crushing those that use little of their range."""

import numpy as np

from dpm3d.arrays import Array, Pixels
from dpm3d.errors import InputError

_FEWEST_LEVELS = 64
"""A picture that would be left with fewer grey levels is stretched."""
_OUTLIER_PERCENT = 0.1


def check_range(samples: Array) -> None:
    """Refuse values that lie outside the usual range of their type."""
    if samples.dtype.kind not in "buif":
        raise InputError(f"a picture array must hold real numbers, not {samples.dtype}")
    if samples.dtype != np.uint8 and samples.size and _white(samples) is None:
        span = f"{samples.min():g}..{samples.max():g}"
        raise InputError(f"a {samples.dtype} picture must lie in 0..{_whites(samples)[1]}, not {span}")


def to_8_bits(samples: Array) -> Pixels:
    """Scale by the type's range, or by the picture's own for such as thermal and 10-bit pictures."""
    if samples.dtype == np.uint8:
        return samples
    if not np.isfinite(samples).all():
        raise InputError("the picture holds values that are not numbers")
    white = _white(samples)
    if white is not None:
        levels = samples.astype(np.float32) * np.float32(255 / white)
        rounded: Pixels = np.rint(levels).astype(np.uint8)
        if np.abs(levels - rounded).max() < 1e-3:  # an 8-bit picture in a wider type
            return rounded
    low, high = _used_range(samples)
    if white is not None and not 0 < (high - low) / white < _FEWEST_LEVELS / 255:
        return rounded
    levels = (samples.astype(np.float32).clip(low, high) - low) * (255 / (high - low or 1))
    stretched: Pixels = np.rint(levels).astype(np.uint8)
    return stretched


def _whites(samples: Array) -> tuple[int, int]:
    return (255, 65535) if samples.dtype.kind in "ui" else (1, 255)


def _white(samples: Array) -> int | None:
    low, high = float(samples.min()), float(samples.max())
    return next((white for white in _whites(samples) if 0 <= low <= high <= white), None)


def _used_range(samples: Array) -> tuple[float, float]:
    """The least and greatest value, leaving out dead pixels and no-data values far from the rest."""
    least, greatest = samples.min(), samples.max()
    between = samples[(samples > least) & (samples < greatest)]
    if between.size:
        low, high = np.percentile(between, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT])
        if reach := high - low:
            near = samples[(samples >= low - reach) & (samples <= high + reach)]
            least, greatest = (near.min(), near.max()) if near.size else (least, greatest)
    return float(least), float(greatest)
