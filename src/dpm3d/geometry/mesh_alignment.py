"""Sharpening a pose by analysis by synthesis: the mesh is rendered, and moved until it explains the picture.

A pixel on the mesh has the colour that the mesh has under a fitted light, unless something hides it. Any
other pixel has a colour of the surroundings. Gauss-Newton raises that likelihood through the outline, as
region-based trackers do, and through the shading inside it. Several starts compete on a coarse crop.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from dpm3d.arrays import Array, Floats, Mask, Pixels
from dpm3d.geometry import lens
from dpm3d.geometry.camera import MIN_DISTANCE, Camera
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import rasterise
from dpm3d.model.shape import StoredMesh
from dpm3d.structures.calibration import Calibration, Intrinsics
from dpm3d.structures.poses import sight_frames, viewpoints_of


class _Stage(NamedTuple):
    size: float
    """Of the object in the crop, in pixels: the root of its box's area."""
    iterations: int
    survivors: int


_STAGES = (_Stage(44, 6, 3), _Stage(64, 6, 1))
"""On a coarser crop, clutter of the object's colour draws the right start away."""
_START_TURN = 20.0
"""Degrees. Starts lie this far around the first."""
_TURN_ERROR, _SHIFT_ERROR, _SCALE_ERROR = np.radians(15), 0.06, 0.07
"""Standard deviations of the first pose. A shift is a share of the object's size."""
_CONTEXT = 0.35
_HIDDEN_SHARE = 0.15
_MAX_LOG_ODDS = 3.0
_COLOUR_BINS = 16
_MIN_NOISE = 0.012
_REACH = 5
"""Pixels either side of the outline within which it looks for the object's edge."""
_EDGE_WEIGHT = 4.0
_OUTLINE_SAMPLES, _INSIDE_SAMPLES, _SCORE_SAMPLES = 30, 60, 60
"""Neighbouring pixels err alike, so an object counts as only this many independent measurements."""
_DAMPING = 3.0
_MIN_PIXELS = 40
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_OPPONENT = np.array([[1 / 3, 1, 0.5], [1 / 3, -1, 0.5], [1 / 3, 0, -1]], np.float32)


class _Pose(NamedTuple):
    """Before a camera that looks at the first pose's centre, and has focal length 1."""

    rotation: Floats
    centre: Floats
    nearness: float
    """The logarithm of 1 / distance."""


@dataclass(frozen=True)
class _Crop:
    colours: Floats
    """(H, W, 3) in 0..1."""
    in_picture: Mask
    edges: Floats
    """The colours' gradients."""
    surroundings: Floats
    """(H, W): the log density of each pixel's colour among those around the object."""
    intrinsics: Intrinsics
    size: float


class MeshAligner:
    def __init__(self, stored: StoredMesh) -> None:
        self._mesh = Mesh("the model's mesh", stored.vertices, stored.faces)
        self._colours = stored.colours.astype(np.float32) / 255
        self._normals = np.asarray(self._mesh.shape.face_normals, np.float32)

    def align(
        self, pixels: Pixels, calibration: Calibration, position: Floats, rotations: Floats
    ) -> tuple[Floats, Floats]:
        """A better position, in object lengths, and rotation. `rotations` are the likely ones, best first."""
        frame, distance = sight_frames(position), float(np.linalg.norm(position))
        if distance < MIN_DISTANCE:
            return position, rotations[0]
        firsts = [_Pose(frame.T @ rotation, np.zeros(2), -np.log(distance)) for rotation in rotations]
        turns = Rotation.from_rotvec(_START_TURN * np.vstack([np.eye(3), -np.eye(3)]), degrees=True)
        around = [firsts[0]._replace(rotation=turn @ firsts[0].rotation) for turn in turns.as_matrix()]
        tracks = [*zip(firsts, firsts, strict=True), *((firsts[0], start) for start in around)]
        for stage in _STAGES:
            crop = self._crop(pixels, calibration, frame, firsts[0], tracks[0][1], stage.size)
            results = [(*self._descend(crop, *track, stage.iterations), track[0]) for track in tracks]
            results.sort(key=lambda result: -result[0])
            tracks = [(first, pose) for _, pose, first in results[: stage.survivors]]
        rotation, centre, nearness = tracks[0][1]
        turned = frame @ sight_frames(np.append(centre, 1))
        return turned[:, 2] * np.exp(-nearness), turned @ rotation

    def _crop(
        self, pixels: Pixels, calibration: Calibration, frame: Floats, first: _Pose, pose: _Pose, size: float
    ) -> _Crop:
        """The picture as an ideal camera would take it that looks straight at the object."""
        seen = self._mesh.vertices @ first.rotation[:2].T * np.exp(first.nearness)
        sides = np.maximum(np.ptp(seen, axis=0), np.ptp(seen) / 4)
        focal_length, margin = size / np.sqrt(sides.prod()), _CONTEXT * size
        width, height = (sides * focal_length + 2 * margin).astype(int).tolist()
        intrinsics = Intrinsics(focal_length, focal_length, *(margin - seen.min(axis=0) * focal_length))
        rays = intrinsics.rays(np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5)
        colours, in_picture = _sampled(pixels, lens.project(calibration, rays @ frame.T))
        covered = (rasterise(self._mesh, _camera(pose, intrinsics, (width, height))).faces >= 0).astype(
            np.uint8
        )
        outside = in_picture & (
            cv2.dilate(covered, np.ones((3, 3), np.uint8), iterations=round(0.06 * size)) == 0
        )
        edges = _gradients(colours)
        return _Crop(colours, in_picture, edges, _log_densities(colours, outside), intrinsics, size)

    def _descend(self, crop: _Crop, first: _Pose, pose: _Pose, iterations: int) -> tuple[float, _Pose]:
        """The best log posterior on the way, and its pose."""
        shift_error = _SHIFT_ERROR * crop.size / crop.intrinsics.fx
        errors = np.array([*[_TURN_ERROR] * 3, shift_error, shift_error, _SCALE_ERROR])
        best = -np.inf, pose
        for _ in range(iterations):
            turn = Rotation.from_matrix(pose.rotation @ first.rotation.T).as_rotvec()
            offsets = np.array([*turn, *pose.centre, pose.nearness - first.nearness]) / errors
            if not (measured := self._measure(crop, pose)):
                break
            likelihood, normal, gradient = measured
            best = max(best, (likelihood - offsets @ offsets / 2, pose), key=lambda each: each[0])
            normal = normal * np.outer(errors, errors) + (1 + _DAMPING) * np.eye(6)
            step = errors * np.linalg.solve(normal, gradient * errors - offsets)
            rotation = Rotation.from_rotvec(step[:3]).as_matrix() @ pose.rotation
            pose = _Pose(rotation, pose.centre + step[3:5], min(pose.nearness + step[5], 0))
        return best

    def _measure(self, crop: _Crop, pose: _Pose) -> tuple[float, Floats, Floats] | None:
        """The log likelihood, and the normal equations for a step: turn, shift and nearness."""
        camera = _camera(pose, crop.intrinsics, (crop.colours.shape[1], crop.colours.shape[0]))
        fragments = rasterise(self._mesh, camera)
        covered = fragments.faces >= 0
        rows, columns = at = np.nonzero(covered & crop.in_picture)
        if len(rows) < _MIN_PIXELS:
            return None
        faces, observed = fragments.faces[at], crop.colours[at]
        normals = self._normals[faces] @ pose.rotation.T.astype(np.float32)
        normals *= -np.sign(normals[:, 2:])
        expected, whitening = _relit(self._colours[faces], normals, observed, crop.surroundings[at])

        image = _spread(expected, at, covered.shape)
        residuals = (crop.colours - image) @ whitening
        odds = _log_odds(residuals, whitening, crop.surroundings)
        gains = np.log(_HIDDEN_SHARE + (1 - _HIDDEN_SHARE) * np.exp(odds)) * crop.in_picture

        depths = fragments.depths[at]
        across = (np.column_stack([columns, rows]) + 0.5 - camera.centre) * (
            depths[:, None] / crop.intrinsics.fx
        )
        motions = _motions(across, depths - camera.distance, depths, crop.intrinsics.fx)

        softened = cv2.GaussianBlur(covered.astype(np.float32), (0, 0), 1.0)
        is_inside = (cv2.erode(covered.astype(np.uint8), _CROSS) > 0)[at]
        on_outline = np.flatnonzero(~is_inside)
        outward = -_gradients(softened)[at][on_outline]
        outward /= np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 1e-6)
        places = np.column_stack([columns, rows])[on_outline]
        moves, variances, sharpness = _outline_moves(crop, gains, places, outward)
        slopes = np.einsum("ni,nij->nj", outward, motions[on_outline])
        weights = _OUTLINE_SAMPLES / max(len(moves), 1) / (variances + moves**2 / 4)
        normal, gradient = slopes.T * weights @ slopes, slopes.T @ (weights * moves)

        shading = _gradients(image @ whitening)[at]
        slopes = -(shading @ motions).reshape(-1, 6)
        trust = (1 - _HIDDEN_SHARE * np.exp(-gains[at])) * (softened[at] > 0.9)
        weights = np.repeat(trust * _INSIDE_SAMPLES / crop.size**2, 3)
        normal += slopes.T * weights @ slopes
        gradient += slopes.T @ (weights * residuals[at].ravel())
        likelihood = _SCORE_SAMPLES * gains[at].sum() / crop.size**2 + _OUTLINE_SAMPLES * sharpness
        return float(likelihood), normal, gradient


def _gradients(image: Array) -> Floats:
    """Along x and y, on a new last axis."""
    return np.stack([np.gradient(image, axis=1), np.gradient(image, axis=0)], axis=-1)


def _camera(pose: _Pose, intrinsics: Intrinsics, size: tuple[int, int]) -> Camera:
    azimuth, elevation, roll = map(float, viewpoints_of(pose.rotation, (0, 0, 1)))
    x, y = intrinsics.project(np.append(pose.centre, 1)).tolist()
    distance = float(np.exp(-pose.nearness))
    return Camera(azimuth, elevation, distance, intrinsics.fx / distance, (x, y), size, roll)


def _sampled(pixels: Pixels, places: Floats) -> tuple[Floats, Mask]:
    """The colours at a grid of places, without aliasing, and which places lie in the picture."""
    size = np.array(pixels.shape[1::-1])
    in_picture = np.asarray(((places >= 0) & (places <= size)).all(axis=2))
    low = places.min(axis=(0, 1)).clip(0, size - 1).astype(int)
    high = (places.max(axis=(0, 1)) + 2).clip(low + 1, size).astype(int)
    stride = max(float(np.linalg.norm(places[0, 1] - places[0, 0])), 1)
    shrunk = np.ceil((high - low) / stride).astype(int)
    piece = cv2.resize(
        pixels[low[1] : high[1], low[0] : high[0]], shrunk.tolist(), interpolation=cv2.INTER_AREA
    )
    grid = ((places - low) * shrunk / (high - low) - 0.5).astype(np.float32)
    colours = cv2.remap(piece, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return colours.astype(np.float32) / 255, in_picture


def _log_densities(colours: Floats, among: Mask) -> Floats:
    """Of every pixel, in a smoothed histogram of some. Its axes are brightness and two finer ones of hue."""
    cells = ((colours @ _OPPONENT + (0, 0.5, 0.5)).clip(0, 1) * (_COLOUR_BINS - 1)).reshape(-1, 3)
    counts = np.histogramdd(cells[among.ravel()], [np.arange(_COLOUR_BINS + 1) - 0.5] * 3)[0]
    densities = gaussian_filter(counts, 0.6) / max(among.sum(), 1) * (_COLOUR_BINS - 1) ** 3
    found: Floats = map_coordinates(densities, cells.T, order=1) * abs(np.linalg.det(_OPPONENT))
    return np.asarray(np.log(found + 0.3).reshape(among.shape), np.float32)


def _relit(albedos: Floats, normals: Floats, observed: Floats, surroundings: Floats) -> tuple[Floats, Floats]:
    """The mesh's colours under the light that fits best, and the matrix that whitens what is left over."""
    shaded = normals * albedos.mean(axis=1, keepdims=True)
    basis = np.column_stack([np.ones(len(albedos), np.float32), albedos, shaded])
    basis[:, 1:] -= basis[:, 1:].mean(axis=0)
    ridge = np.diag([0, *[1e-3] * 6])
    weights = np.exp(-0.5 * surroundings.clip(0)).astype(np.float32)
    for _ in range(2):
        weighted = basis.T * (weights / weights.sum())
        expected = basis @ np.linalg.solve(weighted @ basis + ridge, weighted @ observed).astype(np.float32)
        residuals = observed - expected
        covariance = residuals.T * (weights / weights.sum()) @ residuals + _MIN_NOISE**2 * np.eye(3)
        whitening = np.linalg.cholesky(np.linalg.inv(covariance)).astype(np.float32)
        weights = 1 / (1 + np.exp(-_log_odds(residuals @ whitening, whitening, surroundings))) + 1e-6
    return expected, whitening


def _log_odds(residuals: Floats, whitening: Floats, surroundings: Floats) -> Floats:
    """That a pixel shows the mesh, and not its surroundings."""
    own = float(np.log(np.diag(whitening)).sum() - 1.5 * np.log(2 * np.pi))
    odds: Floats = own - np.einsum("...c,...c->...", residuals, residuals) / 2 - surroundings
    return odds.clip(-20, _MAX_LOG_ODDS)


def _spread(values: Floats, at: tuple[Array, ...], shape: tuple[int, ...]) -> Floats:
    """An image of the values, slightly blurred, and carried on beyond their pixels."""
    sparse = np.zeros((*shape, 4), np.float32)
    sparse[at] = np.column_stack([values, np.ones(len(values))])
    mean = np.append(values.mean(axis=0), 1).astype(np.float32)
    blurred = cv2.GaussianBlur(sparse, (5, 5), 0.7) + 0.02 * cv2.blur(sparse, (9, 9)) + 1e-4 * mean
    image: Floats = blurred[..., :3] / blurred[..., 3:]
    return image


def _motions(across: Floats, ahead: Floats, depths: Floats, focal_length: float) -> Floats:
    """(N, 2, 6): how each point's pixel moves with the pose. Points are measured from the object's centre."""
    (x, y), zoom = across.T, focal_length / depths
    motions = np.zeros((len(x), 2, 6), np.float32)
    motions[:, 0, 1], motions[:, 0, 2], motions[:, 1, 0], motions[:, 1, 2] = zoom * (ahead, -y, -ahead, x)
    motions[:, 0, 3] = motions[:, 1, 4] = focal_length
    motions[:, :, 5] = across * zoom[:, None]
    return motions


def _outline_moves(
    crop: _Crop, gains: Floats, places: Array, outward: Floats
) -> tuple[Floats, Floats, float]:
    """How far each point of the outline should move outward, with its variance; and its mean edge score."""
    if not len(places):
        return np.empty(0), np.empty(0), 0.0
    steps = np.arange(-_REACH, _REACH + 1)

    def along(image: Floats, shift: float) -> Array:
        grid = (places[:, None] + (steps[:, None] + shift) * outward[:, None]).astype(np.float32)
        return cv2.remap(image, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    dx, dy = (along(crop.edges[..., axis], 0.5) for axis in range(2))
    crossing = np.linalg.norm(dx * outward[:, :1, None] + dy * outward[:, 1:, None], axis=2)
    edges = _EDGE_WEIGHT * crossing / (np.sqrt((dx**2 + dy**2).sum(axis=2)) + 0.04)
    chances = softmax(0.5 * along(gains, 0).cumsum(axis=1) + edges - (steps / _REACH) ** 2, axis=1)
    moves = chances @ steps
    return moves, chances @ steps**2 - moves**2 + 0.3, float(edges[:, _REACH].mean())
