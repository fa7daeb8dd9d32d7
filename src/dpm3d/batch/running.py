"""A batch: pictures and videos through the workers, in order, going on past the ones that cannot be read."""

import itertools
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from dpm3d.batch.drawings import Drawings, save_drawing
from dpm3d.batch.frame_names import frame_picture
from dpm3d.batch.given_boxes import GivenBoxes
from dpm3d.batch.journal import Journal
from dpm3d.batch.sequences import sequence_path
from dpm3d.batch.tasks import Task, perform
from dpm3d.batch.tracking import Tracking, fps_of, stride_of
from dpm3d.datasets.dataset import Dataset, Picture, path_of
from dpm3d.detector import Detector, SearchOptions
from dpm3d.errors import InputError
from dpm3d.io.text_tables import printable
from dpm3d.io.video import Video, is_video, read_video
from dpm3d.runtime.workers import Workers, open_workers, thread_count
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

_PARTS, _DENSITIES = ("parts", "parts_3d", "cuboids"), "azimuth_densities"
"""The columns that only drawing needs, and the one that only tracking does. No result file holds them."""
_LARGE_PIXELS = 4_000_000
type _Results = Generator[Picture]
_log = logging.getLogger(__name__)


class _Entry(NamedTuple):
    picture: Picture
    task: Task
    key: bytes | None
    """Where the journal keeps its result."""


def has_video(inputs: Dataset) -> bool:
    return any(is_video(path_of(picture)) for picture in inputs)


def _without(objects: Objects, *columns: str) -> Objects:
    return replace(objects, **dict.fromkeys(columns))  # type: ignore[arg-type]


@dataclass
class Batch:
    detector: Detector
    options: SearchOptions
    given: GivenBoxes | None = None
    """Boxes to estimate viewpoints for, instead of searching."""
    drawings: Drawings | None = None
    journal: Journal | None = None
    tracking: Tracking | None = None
    stride: int = 1
    """Of videos. The frames of a folder are chosen beforehand."""
    on_searched: Callable[[], object] = lambda: None
    """Hears of each picture and frame, whose result may have to wait for later ones."""
    failures: int = field(default=0, init=False)
    """How many inputs could not be used in full. Each is logged as an error when it is met."""
    detections: int = field(default=0, init=False)
    _has_advised: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        """Wrong options are refused here, or every picture would be blamed for them."""
        options = self.options | SearchOptions(main=False)
        self.detector.detect(np.zeros((1, 1, 3), np.uint8), threads=1, boxes=np.empty((0, 4)), **options)

    def results(self, inputs: Dataset, threads: int | None = None, cluster: Any = None) -> _Results:
        """Each picture with its detections. A video gives one a frame, named like `clip.mp4#000012`."""
        threads = thread_count(threads)
        at_once = threads if has_video(inputs) else min(threads, len(inputs))
        threads_each = threads // at_once if cluster is None else 1
        with open_workers(at_once, cluster) as workers:
            for sequence, run in itertools.groupby(self._utf8_named(inputs), self._sequence):
                if sequence is None:
                    results = self._searched(workers, map(self._picture_entry, run), threads_each)
                elif (sources := list(run))[0].path == sequence:
                    results = self._video_results(workers, sources[0])
                else:
                    results = self._folder_results(workers, sequence, sources, threads_each)
                with closing(results):
                    for picture in results:
                        self.detections += len(picture.objects)
                        yield replace(picture, objects=_without(picture.objects, *_PARTS, _DENSITIES))

    def fail(self, fault: str) -> None:
        self.failures += 1
        _log.error("%s", printable(fault))

    def _sequence(self, picture: Picture) -> Path | None:
        """The video or folder whose frames must come back in order before they are tracked or drawn."""
        return sequence_path(picture) if self.tracking or is_video(path_of(picture)) else None

    def _folder_results(
        self, workers: Workers, folder: Path, frames: Sequence[Picture], threads_each: int
    ) -> _Results:
        assert self.tracking
        searched = self._searched(workers, map(self._picture_entry, frames), threads_each)
        stride = stride_of(each.frame or 0 for each in frames)
        for picture in self.tracking.follow(folder, searched, fps_of(frames), stride):
            if self.drawings:
                path, found = path_of(picture), cast(Detections, picture.objects)
                save_drawing(path, found, self.drawings.path_for(path), self.drawings.parts)
            yield picture

    def _video_results(self, workers: Workers, source: Picture) -> _Results:
        try:
            video = read_video(path_of(source))
        except InputError as error:
            self.fail(str(error))
            return
        failures_before = self.failures
        results: Iterator[Picture] = self._searched(
            workers, self._frame_entries(source, video), threads_each=1
        )
        if self.tracking:
            stride = stride_of(self.given.frames[video.path]) if self.given else self.stride
            results = self.tracking.follow(video.path, results, video.fps, stride)
        with self.drawings.video(video, self.stride) if self.drawings else nullcontext() as drawn:
            for picture in results:
                if drawn:
                    drawn.add(picture.frame or 0, cast(Detections, picture.objects))
                yield picture
            if drawn:
                drawn.complete = self.failures == failures_before
        self.failures = min(self.failures, failures_before + 1)  # one input, however many its faults

    def _picture_entry(self, picture: Picture) -> _Entry:
        path, given = path_of(picture), picture.objects if self.given else None
        key = self.journal.key(path, None, given, picture.calibration) if self.journal else None
        drawing = self.drawings.path_for(path) if self.drawings and not self.tracking else None
        parts = bool(self.drawings and self.drawings.parts)
        return _Entry(
            picture, Task(str(path), path, given, self._recall(key), drawing, parts, picture.calibration), key
        )

    def _frame_entries(self, source: Picture, video: Video) -> Iterator[_Entry]:
        awaited = dict(self.given.frames[video.path]) if self.given else {}
        for frame in video.frames(self.fail):
            if frame.number % self.stride or (self.given and frame.number not in awaited):
                continue
            given = awaited.pop(frame.number, None)
            key = self.journal.key(video.path, frame.number, given) if self.journal else None
            picture = frame_picture(source, frame)
            yield _Entry(picture, Task(picture.name, frame.pixels, given, self._recall(key)), key)
        if awaited:
            self.fail(f"{video.path}: lacks {len(awaited)} of the frames with boxes, such as {min(awaited)}")

    def _recall(self, key: bytes | None) -> Detections | None:
        return self.journal.recall(key) if self.journal and key else None

    def _searched(self, workers: Workers, entries: Iterable[_Entry], threads_each: int) -> _Results:
        in_flight: deque[_Entry] = deque()  # itertools.tee would hold on to dozens of spent frames

        def tasks() -> Iterator[Task]:
            for entry in entries:
                in_flight.append(entry)
                yield entry.task

        for outcome in workers.map(partial(perform, self.detector, self.options, threads_each), tasks()):
            entry = in_flight.popleft()
            self.on_searched()
            if isinstance(outcome, str):
                self.fail(outcome)
                continue
            self._advise_once(outcome.size)
            if self.journal and entry.key:
                unused = (() if self.drawings else _PARTS) + (() if self.tracking else (_DENSITIES,))
                self.journal.record(entry.key, _without(outcome.found, *unused))
            yield replace(entry.picture, objects=outcome.found, size=outcome.size or entry.picture.size)

    def _advise_once(self, size: tuple[int, int] | None) -> None:
        is_full_search = not (self.given or self.options.get("main") or self.options.get("min_size"))
        if is_full_search and size and size[0] * size[1] > _LARGE_PIXELS and not self._has_advised:
            self._has_advised = True
            _log.info(
                "Large pictures take long. --min-size %d would skip the smaller objects, "
                "and --main would give just the main one.",
                round(max(size) / 25, -1),
            )

    def _utf8_named(self, pictures: Iterable[Picture]) -> Iterator[Picture]:
        for picture in pictures:
            try:
                picture.name.encode()
            except UnicodeEncodeError:
                self.fail(f"{picture.name}: results cannot hold this name, which is not UTF-8")
            else:
                yield picture
