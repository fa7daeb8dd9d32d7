"""Resampling a feature map: by area when shrinking, as in RoI pooling, and linearly when enlarging."""

from collections.abc import Iterable

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.planar_image import area_taps
from dpm3d.runtime.jit import kernel
from dpm3d.runtime.scratch import aligned
from dpm3d.runtime.simd import LANES, MOST_LANES, cursor, fma, load, splat, store


def resample_map(
    cells: Array, box: Iterable[float], columns: int, rows: int, channels: int, gain: float = 1.0
) -> Floats:
    """(rows, columns, channels) from a finite box of a contiguous map, in its cells. Edges repeat outside it.

    The first `channels` are kept, which must fill whole vectors, and are multiplied by `gain`.
    """
    if channels % MOST_LANES or channels > cells.shape[2] or not (cells.size and cells.flags.c_contiguous):
        raise ValueError(f"cannot resample {channels} channels of a map of shape {cells.shape}")
    x1, y1, x2, y2 = map(float, box)
    result = aligned(rows, columns, channels)
    if result.size:
        across, (indices, weights) = (
            area_taps(x1, x2, cells.shape[1], columns),
            area_taps(y1, y2, len(cells), rows),
        )
        _resample(cells, *across, indices, weights * gain, aligned(cells.shape[1], channels), result)
    return result


@kernel
def _resample(
    source: Array, columns: Ints, across: Floats, rows: Ints, down: Floats, line: Floats, target: Floats
) -> None:
    """For each row of the target, blend the source's rows into `line`, then blend along it."""
    _, width, depth = source.shape
    channels = target.shape[2]
    first, last = columns.min(), columns.max()
    for y in range(target.shape[0]):
        for x in range(first, last + 1):
            for channel in range(0, channels, LANES):
                blend = splat(0)
                for tap in range(rows.shape[1]):
                    cell = cursor(source) + (rows[y, tap] * width + x) * depth
                    blend = fma(load(cell + channel), down[y, tap], blend)
                store(cursor(line) + x * channels + channel, blend)
        for x in range(target.shape[1]):
            for channel in range(0, channels, LANES):
                blend = splat(0)
                for tap in range(columns.shape[1]):
                    blend = fma(
                        load(cursor(line) + columns[x, tap] * channels + channel), across[x, tap], blend
                    )
                store(cursor(target) + (y * target.shape[1] + x) * channels + channel, blend)
