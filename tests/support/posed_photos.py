"""Photos of a mesh at a known pose, through OpenCV's model of a camera and none of dpm3d's pose code."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from dpm3d.geometry.camera import Camera
from dpm3d.geometry.renderer import lay_over, render_shaded, to_light, to_picture
from support.samples import texture

SIZE = (240, 180)
MATRIX = np.array([[250, 0, 118], [0, 255, 92], [0, 0, 1.0]])
CAMERA = (250, 255, 118, 92)
BARREL = np.array([-0.25, 0.05, 0.002, -0.001, 0])


def opencv_pixels(points, rotation, position, distortion=None):
    """In dpm3d's pixels, which count from the picture's corner."""
    turn = cv2.Rodrigues(rotation)[0]
    return (
        cv2.projectPoints(np.array(points), turn, np.array(position, float), MATRIX, distortion)[0][:, 0]
        + 0.5
    )


def box_around(pixels):
    return np.r_[pixels.min(axis=0), pixels.max(axis=0)]


def photograph(mesh, angles, position, distortion=None, seed=0):
    """The pixels and the rotation. `position` is in object lengths."""
    distance, (x, y, z) = np.linalg.norm(position), position
    head_on = Camera(*angles[:2], distance, 500 / distance, (150, 150), (300, 300), angles[2])
    aim = Rotation.from_euler("YX", [np.arctan2(x, z), -np.arctan2(y, np.hypot(x, z))]).as_matrix()
    grid = np.dstack(np.meshgrid(*map(np.arange, SIZE))).astype(float).reshape(-1, 1, 2)
    rays = cv2.undistortPoints(grid, MATRIX, distortion, R=aim.T).reshape(*SIZE[::-1], 2)
    places = (500 * rays + 149.5).astype(np.float32)
    layer = cv2.remap(cv2.blur(render_shaded(mesh, head_on), (3, 3)), places, None, cv2.INTER_LINEAR)
    return to_picture(lay_over(layer, to_light(texture(seed, *SIZE)))), aim @ head_on.axes


def write_opencv_calibration(path, distortion=BARREL):
    """As OpenCV's calibration sample does, in the format that the ending names."""
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in zip(("image_width", "image_height"), SIZE, strict=True):
        storage.write(name, value)
    storage.write("camera_matrix", MATRIX)
    storage.write("distortion_coefficients", distortion[:, None])
    storage.release()
    return path
