"""Groups of pictures that look alike, so that frames of one scene can be held out together."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.cluster.vq import vq

from dpm3d.arrays import Floats, Ints
from dpm3d.io.images import read_image
from dpm3d.runtime.workers import Workers

_THUMBNAIL = (8, 6)
_MOST_CLUSTERED = 2000
"""Clustering is quadratic, so further pictures join the group of their nearest clustered one."""


def lookalike_groups(paths: Sequence[Path], count: int, workers: Workers) -> Ints:
    """For each picture, its group among at most `count`. File names do not tell: KITTI's are shuffled."""
    if len(paths) <= count:
        return np.arange(len(paths))
    thumbnails = np.array(list(workers.map(_thumbnail, paths)))
    sample = thumbnails[:: -(-len(paths) // _MOST_CLUSTERED)]
    groups: Ints = fcluster(linkage(sample, "ward"), count, "maxclust")[vq(thumbnails, sample)[0]] - 1
    return groups


def _thumbnail(path: Path) -> Floats:
    return cv2.resize(read_image(path), _THUMBNAIL, interpolation=cv2.INTER_AREA).ravel().astype(float)
