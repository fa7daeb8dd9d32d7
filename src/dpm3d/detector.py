"""`Detector` and `load`: the public face of detection."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.datasets.calibration_files import CameraLike, as_calibration
from dpm3d.datasets.dataset import Picture, path_of
from dpm3d.errors import InputError
from dpm3d.features.custom import Features
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.input_image import InputImage
from dpm3d.geometry.pose_estimation import ClassPlacer, Scene, estimate_poses
from dpm3d.inference.class_detector import DetectionFilter
from dpm3d.inference.main_object import enlarged, search_side
from dpm3d.inference.pipeline import Pipeline
from dpm3d.io.files import PathLike
from dpm3d.io.images import ImageLike, read_image, read_reduced
from dpm3d.model import bundled
from dpm3d.model.format.model_file import load_models, save_models
from dpm3d.model.model import Model
from dpm3d.model.shape import Lengths, lengths_by_label
from dpm3d.model.validation import validate_model
from dpm3d.networks.download import download
from dpm3d.runtime.workers import open_workers, thread_count
from dpm3d.structures.calibration import Calibration
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects
from dpm3d.tracking.sources import FramesLike, open_frames
from dpm3d.tracking.tracker import Tracker

type _Mode = tuple[bool, float | None, bool]
_FARTHEST = 1e9


class SearchOptions(TypedDict, total=False):
    """The keywords of `Detector.detect`, for the functions that pass them on."""

    main: bool
    threshold: float | None
    weak: bool
    fast: bool
    min_size: float | None
    max_size: float | None
    angle_step: float | None
    coarse_to_fine: bool
    camera: CameraLike | None
    length: Lengths
    sharpen: bool


class Detector:
    """A model for each of one or more classes. Any number of threads may use it at once."""

    def __init__(self, model: Model, *others: Model) -> None:
        self.models = (model, *others)
        for each in self.models:
            validate_model(each)
        self._pipelines: dict[_Mode, Pipeline] = {}
        self._placers = [ClassPlacer(each) for each in self.models]

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, self.models

    def __repr__(self) -> str:
        return f"Detector({', '.join(f'{model.label}: {len(model.views)} views' for model in self.models)})"

    def __getitem__(self, label: str) -> Detector:
        """The detector of one of its classes."""
        for model in self.models:
            if model.label.casefold() == label.casefold():
                return Detector(model)
        raise InputError(f"the model has no class '{label}'; it has {', '.join(self.labels)}")

    @property
    def labels(self) -> list[str]:
        return [model.label for model in self.models]

    @property
    def model(self) -> Model:
        if len(self.models) > 1:
            raise InputError(f"the model has {', '.join(self.labels)}; choose one class with --label")
        return self.models[0]

    @property
    def card(self) -> dict[str, Any]:
        """How the model was made: its label, method, settings, training data and measured accuracy.

        With several classes, `card["classes"]` holds that of each.
        """
        cards = [{"label": model.label, **model.card} for model in self.models]
        return cards[0] if len(cards) == 1 else {"classes": cards}

    def lengths(self, stated: Lengths = None) -> dict[str, float]:
        """By label, the longest side in metres of each class whose size is stored or stated."""
        stored = {model.label: model.length for model in self.models if model.length}
        return stored | lengths_by_label(stated, self.labels)

    def save(self, path: PathLike) -> None:
        save_models(self.models, path)

    def detect(
        self,
        image: ImageLike,
        *,
        main: bool = False,
        threshold: float | None = None,
        weak: bool = False,
        fast: bool = False,
        threads: int | None = None,
        boxes: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        angle_step: float | None = None,
        coarse_to_fine: bool = False,
        camera: CameraLike | None = None,
        length: Lengths = None,
        sharpen: bool = True,
    ) -> Detections:
        """The objects in a path, a PIL image or an RGB array, best first.

        Args:
            main: Exactly one detection: the picture's main object, however low its score.
            threshold: The minimum score to report; by default the model's own. Minus infinity gives the
                high-recall list that AP needs.
            weak: Also report scores down to half of a refiner's own threshold, to prolong tracks with.
            fast: Prune with the model's cascade.
            threads: By default, one for each core.
            boxes: (N, 4) boxes that are already known. The result then has one row for each, in order.
            labels: Of the given boxes. Each goes to the model of its label, or else to the best-scoring one.
            min_size: The minimum longer side of a box, in pixels. The image is enlarged if need be.
            max_size: The maximum longer side of a box, in pixels.
            angle_step: Degrees between the views that a continuous 3D model tries.
            coarse_to_fine: Search with twelve views, and try the others only at the hits.
            camera: fx, fy, cx and cy, or a calibration file. Objects of known size then get a pose.
            length: The object's longest side in metres, or that of each label, in place of the model's.
            sharpen: Whether a model of one mesh aligns that mesh with the picture, to better the pose.
        """
        criteria, threads = DetectionFilter(threshold, min_size, max_size, main, weak), thread_count(threads)
        criteria.check()
        calibration, lengths = None if camera is None else as_calibration(camera), self.lengths(length)
        if main and boxes is not None:
            raise InputError("the main object is searched for; give no boxes")
        pipeline = self.pipeline(fast, angle_step, coarse_to_fine)
        pixels, size = read_reduced(image, search_side(self.models)) if main else (read_image(image), None)
        source = InputImage.of(pixels)
        if size:
            found = enlarged(pipeline.main_object(source, threads), source.size, size)
        elif boxes is None:
            found = pipeline.postprocess(source, pipeline.hits(source, criteria, threads), criteria)
        else:
            known = Objects(np.asarray(boxes, float), np.asarray("" if labels is None else labels, object))
            if not (
                (np.abs(known.boxes) <= _FARTHEST).all() and (known.boxes[:, 2:] >= known.boxes[:, :2]).all()
            ):
                raise InputError("each given box must lie within 10⁹ pixels, with x1 ≤ x2 and y1 ≤ y2")
            named = np.array([known.labelled(label) for label in self.labels])
            found = pipeline.at_boxes(source, known.boxes, named | ~named.any(axis=0))
        has_mesh = any(model.shape and model.shape.mesh for model in self.models)
        whole = read_image(image) if main and calibration and sharpen and has_mesh else pixels
        found = estimate_poses(
            self._placers,
            found,
            Scene(size or source.size, calibration, whole if sharpen else None),
            lengths,
            boxes is not None,
        )
        round_labels = [model.label for model in self.models if model.is_round]
        return replace(found.without_azimuths(round_labels), image=image if main else pixels)

    def detect_many(
        self,
        images: Iterable[ImageLike | Picture],
        *,
        threads: int | None = None,
        cluster: Any = None,
        **options: Unpack[SearchOptions],
    ) -> Iterator[Detections]:
        """`detect` on each image, several at a time, yielding in order and without keeping their pixels.

        A data set's pictures bring their own calibration.
        """
        if (camera := options.get("camera")) is not None:  # its file is read once, and here
            options["camera"] = as_calibration(camera)
        with open_workers(threads, cluster) as workers:
            yield from workers.map(partial(_detect_one, self, options), map(_source_and_camera, images))

    def track(
        self,
        frames: FramesLike,
        *,
        fps: float | None = None,
        stride: int = 1,
        threads: int | None = None,
        **options: Unpack[SearchOptions],
    ) -> Iterator[Detections]:
        """`detect` on each frame, with `tracks` and with headings that draw on the earlier frames.

        Each result comes before the next frame is taken, so it suits a live camera.

        Args:
            frames: A video's path, a folder of frames, or any iterable of pictures.
            fps: Frames in a second; by default the video's own, or else 10.
            stride: Search only every so many frames.
        """
        steps, rate = open_frames(frames, fps, stride)
        if (camera := options.get("camera")) is not None:
            options["camera"] = as_calibration(camera)
        options = tracking_options(options)
        found = ((step, self.detect(image, threads=threads, **options)) for step, image in steps)
        return Tracker(rate, self.models, has_weak=options["weak"]).follow(found)

    def pipeline(
        self, fast: bool = False, angle_step: float | None = None, coarse_to_fine: bool = False
    ) -> Pipeline:
        mode = (fast, angle_step, coarse_to_fine)
        if mode not in self._pipelines:
            # Networks that cannot be had are reported once, and not for every picture.
            download(
                features=any(isinstance(model.features, DeepFeatures) for model in self.models),
                refiner=any(each.refiner_weights and each.refiner_weights.second for each in self.models),
            )
            self._pipelines[mode] = Pipeline(self.models, *mode)
        return self._pipelines[mode]


def tracking_options(options: SearchOptions) -> SearchOptions:
    """Tracks go on through weak detections, unless the options say which ones to report."""
    is_open = options.get("threshold") is None and not options.get("main")
    return {**options, "weak": is_open and options.get("weak", True)}


def with_camera(options: SearchOptions, own: Calibration | None) -> SearchOptions:
    """A picture's own calibration serves unless another camera is named."""
    return {**options, "camera": own} if options.get("camera") is None else options


def _source_and_camera(image: ImageLike | Picture) -> tuple[ImageLike, Calibration | None]:
    """A cluster makes paths absolute, and cannot tell that a string is one."""
    if isinstance(image, Picture):
        return path_of(image), image.calibration
    return Path(image) if isinstance(image, str) else image, None


def _detect_one(
    detector: Detector, options: SearchOptions, item: tuple[ImageLike, Calibration | None]
) -> Detections:
    return replace(detector.detect(item[0], threads=1, **with_camera(options, item[1])), image=None)


def load(model: PathLike, *others: PathLike, features: Features | None = None) -> Detector:
    """Open a model file, a bundled model, or a voc-release5 `.mat`.

    "all" has thirteen classes, and the name of one, such as "car", loads just that. Several names, given
    apart or joined by commas, share what work they can. `features` is needed only for a model that was
    trained on the user's own.
    """
    sources = [source for names in (model, *others) for source in _sources(names)]
    # Classes share a search and a refiner only if their file is read once.
    files = {path: _read(path, features) for path in dict.fromkeys(path for path, _ in sources)}
    return Detector(*(each for path, label in sources for each in files[path] if label in (None, each.label)))


def model_paths(names: PathLike) -> list[Path]:
    return [path for path, _ in _sources(names)]


def _sources(names: PathLike) -> list[tuple[Path, str | None]]:
    """Each name's file, with the one class of it that the name picks, if any."""
    if Path(names).is_file():
        return [(Path(names), None)]
    if "," in str(names):
        return [source for name in str(names).split(",") for source in _sources(name.strip())]
    if (name := str(names).lower()) in bundled.PATHS:
        return [(bundled.PATHS[name], name if name in bundled.CLASSES else None)]
    raise InputError(f"{names}: no such model file; the bundled models are {', '.join(bundled.PATHS)}")


def _read(path: Path, features: Features | None) -> tuple[Model, ...]:
    if path.suffix.lower() == ".mat":
        from dpm3d.model.format.release5 import load_release5

        return (load_release5(path),)
    return load_models(path, features)
