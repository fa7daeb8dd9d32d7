"""The BOP benchmark's scenes, and its CSV of results. The object frame is that of each mesh file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.datasets.calibration_files import calibration_of
from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.reading import error_context, read_json
from dpm3d.datasets.rows import Row, gather, number_text, parse_corner_and_size, parse_number, pose_row
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write
from dpm3d.structures import poses

_METRES_PER_MM = 0.001
_VISIBLE_SHARES = (0.95, 0.7)
"""Under each of these, an object's occlusion level is one higher."""
_MIN_VISIBLE_SHARE = 0.1
"""BOP ignores objects of which less shows."""
_TURNS_OF_ROUND_OBJECTS = 180


class _ObjectModel(NamedTuple):
    centre: Floats
    dimensions: Floats
    symmetries: Floats


def recognises(path: Path) -> bool:
    return bool(_scenes(path) or splits(path))


def splits(path: Path) -> list[str]:
    return sorted(
        {file.parts[-3] for file in path.glob("*/[0-9][0-9][0-9][0-9][0-9][0-9]/scene_camera.json")}
    )


def read(path: Path, split: str | None) -> list[Picture]:
    names = [split] if split else splits(path)
    scenes = [(scene, name) for name in names for scene in _scenes(path / name)]
    scenes = scenes or [(scene, "") for scene in _scenes(path)]
    models = _object_models(scenes[0][0].resolve())
    return [picture for scene, name in scenes for picture in _read_scene(scene, name, models, len(names) > 1)]


def write_results(dataset: Dataset, path: Path) -> list[str]:
    lines, unposed = ["scene_id,im_id,obj_id,score,R,t,time"], 0
    for picture in dataset:
        objects = picture.objects
        for label, score, pose in zip(objects.labels, objects.scores, objects.mesh_poses, strict=True):
            if not np.isfinite(pose).all():
                unposed += 1
                continue
            numbers = np.nan_to_num([score], nan=1), pose[:3, :3].ravel(), pose[:3, 3] / _METRES_PER_MM
            texts = (" ".join(map(number_text, each.round(8))) for each in numbers)
            lines.append(",".join([*picture_ids(picture), object_id(label), *texts, "-1"]))
    if unposed and len(lines) == 1:
        raise InputError(
            f"{path}: BOP results need a mesh's pose; detect with a camera and a model of one mesh"
        )
    with atomic_write(path) as scratch:
        scratch.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return ["the boxes", *[f"{unposed} objects without a mesh's pose"] * bool(unposed)]


def picture_ids(picture: Picture) -> tuple[str, str]:
    """Those of its scene, and of itself."""
    if not (
        found := re.search(
            r"(\d+)/(?:rgb|gray)/(\d+)\.\w+$", (picture.path or Path(picture.name)).absolute().as_posix()
        )
    ):
        raise InputError(f"{picture.name}: BOP results need pictures that lie as 000002/rgb/000003.png does")
    return str(int(found[1])), str(int(found[2]))


def object_id(label: str) -> str:
    if not (found := re.search(r"\d+$", label)):
        raise InputError(
            f"BOP results need labels that end in the object's id, such as obj_000001, not '{label}'"
        )
    return str(int(found[0]))


def _scenes(path: Path) -> list[Path]:
    return [
        file.parent
        for file in sorted([*path.glob("scene_camera.json"), *path.glob("[0-9]*/scene_camera.json")])
    ]


def _label(number: object) -> str:
    return f"obj_{int(parse_number(number, 'obj_id')):06d}"


def _object_models(scene: Path) -> dict[str, _ObjectModel]:
    files = (file for folder in scene.parents[:2] for file in sorted(folder.glob("models*/models_info.json")))
    if not (file := next(files, None)):
        return {}
    with error_context(file):
        return {_label(number): _object_model(info) for number, info in read_json(file).items()}


def _object_model(info: Mapping[str, Any]) -> _ObjectModel:
    from scipy.spatial.transform import Rotation  # slow to import

    low, size = (np.array([parse_number(info[f"{key}_{axis}"]) for axis in "xyz"]) for key in ("min", "size"))
    flips = np.array([np.eye(4).ravel(), *info.get("symmetries_discrete", [])], float).reshape(-1, 4, 4)
    angles = np.linspace(0, 2 * np.pi, _TURNS_OF_ROUND_OBJECTS, endpoint=False)
    vectors = [
        np.zeros((1, 3)),
        *(np.outer(angles, each["axis"]) for each in info.get("symmetries_continuous", [])),
    ]
    symmetries = Rotation.from_rotvec(np.vstack(vectors)).as_matrix()[:, None] @ flips[:, :3, :3]
    return _ObjectModel(
        (low + size / 2) * _METRES_PER_MM, size * _METRES_PER_MM, symmetries.reshape(-1, 3, 3)
    )


def _read_scene(
    scene: Path, split: str, models: Mapping[str, _ObjectModel], names_split: bool
) -> list[Picture]:
    labels, cameras = scene / "scene_gt.json", scene / "scene_camera.json"
    truth, boxes = (
        (read_json(labels), read_json(scene / "scene_gt_info.json")) if labels.exists() else ({}, {})
    )
    files = {
        file.stem: file for folder in ("gray", "rgb") for file in sorted(scene.glob(f"{folder}/[0-9]*.*"))
    }
    with error_context(cameras):
        calibrations = {key: calibration_of(camera) for key, camera in read_json(cameras).items()}
        stems = {key: f"{int(key):06d}" for key in calibrations}
    pictures, symmetries = [], {label: model.symmetries for label, model in models.items()}
    for key, stem in sorted(stems.items(), key=lambda pair: pair[1]):
        with error_context(labels, f"picture {key}"):
            rows = [
                _parse(*pair, models) for pair in zip(truth.get(key, []), boxes.get(key, []), strict=True)
            ]
        file = files.get(stem, scene / "rgb" / f"{stem}.png")
        name = "/".join([*[split] * names_split, scene.resolve().name, file.parent.name, file.name])
        objects = gather([row for row in rows if row])
        pictures.append(
            Picture(
                name,
                file,
                objects,
                splits=(split,) * names_split,
                calibration=calibrations[key],
                symmetries=symmetries,
            )
        )
    return pictures


def _parse(truth: Mapping[str, Any], info: Mapping[str, Any], models: Mapping[str, _ObjectModel]) -> Row:
    """Nothing for an object that lies outside the picture."""
    label, (x1, y1, x2, y2) = _label(truth["obj_id"]), parse_corner_and_size(info["bbox_obj"])
    if x2 < x1:
        return {}
    rotation = np.reshape([parse_number(value, "cam_R_m2c") for value in truth["cam_R_m2c"]], (3, 3))
    origin = (
        np.reshape([parse_number(value, "cam_t_m2c") for value in truth["cam_t_m2c"]], 3) * _METRES_PER_MM
    )
    if not np.linalg.det(rotation) > 0.5:
        raise ValueError("cam_R_m2c is not a rotation")
    left, _, right = np.linalg.svd(rotation)  # some are up to 1% from orthonormal
    rotation, visible, model = left @ right, parse_number(info["visib_fract"]), models.get(label)
    return {
        "labels": label,
        "boxes": [x1, y1, x2 + 1, y2 + 1],  # its sizes run from the first pixel to the last
        "occlusions": sum(visible < share for share in _VISIBLE_SHARES),
        "difficult": visible < _MIN_VISIBLE_SHARE,
        "mesh_poses": poses.rigid_transforms(rotation, origin),
        **pose_row(rotation, origin + rotation @ model.centre if model else origin),
        **({"dimensions": model.dimensions} if model else {}),
    }
