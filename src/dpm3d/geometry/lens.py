"""Between a real lens's pixels and those of the ideal pinhole camera with the same intrinsics."""

import cv2
import numpy as np

from dpm3d.arrays import Floats
from dpm3d.structures import boxes
from dpm3d.structures.calibration import Calibration

_CONVERGED = (cv2.TERM_CRITERIA_COUNT, 30, 0.0)


def project(calibration: Calibration, points: Floats) -> Floats:
    """Where points (..., 3), measured from the lens, land in the real picture."""
    if not (calibration.distortion and points.size):
        return calibration.intrinsics.project(points)
    lens = calibration.intrinsics.matrix, np.array(calibration.distortion)
    pixels = cv2.projectPoints(points.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), *lens)[0]
    return np.asarray(pixels, float).reshape(*points.shape[:-1], 2)


def undistorted_boxes(calibration: Calibration, found: Floats) -> Floats:
    """Each side moves as its midpoint does."""
    if not (calibration.distortion and found.size):
        return found
    midpoints = boxes.centres(found)[:, None].repeat(4, axis=1)
    midpoints[:, range(4), [0, 1, 0, 1]] = found
    matrix, distortion = calibration.intrinsics.matrix, np.array(calibration.distortion)
    ideal = cv2.undistortImagePoints(midpoints.reshape(-1, 1, 2), matrix, distortion, None, _CONVERGED)
    return np.asarray(ideal, float).reshape(-1, 4, 2)[:, range(4), [0, 1, 0, 1]]
