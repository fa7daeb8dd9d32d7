"""A batch: pictures and videos through the workers, in order, going on past the ones that cannot be read."""

import itertools
import logging
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dpm3d.batch.drawings import Drawings
from dpm3d.batch.frame_names import frame_picture
from dpm3d.batch.given_boxes import GivenBoxes
from dpm3d.batch.journal import Journal
from dpm3d.batch.tasks import Outcome, Task, perform
from dpm3d.datasets.dataset import Dataset, Picture, path_of
from dpm3d.detector import Detector, SearchOptions
from dpm3d.errors import InputError
from dpm3d.io.text_tables import printable
from dpm3d.io.video import Frame, Video, is_video, read_video
from dpm3d.runtime.workers import Workers, open_workers, thread_count
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

_log = logging.getLogger(__name__)


class _Entry(NamedTuple):
    picture: Picture
    task: Task
    key: bytes | None
    """Where the journal keeps its result."""
    frame: Frame | None = None


def has_video(inputs: Dataset) -> bool:
    return any(is_video(path_of(picture)) for picture in inputs)


@dataclass
class Batch:
    detector: Detector
    options: SearchOptions
    given: GivenBoxes | None = None
    """Boxes to estimate viewpoints for, instead of searching."""
    drawings: Drawings | None = None
    journal: Journal | None = None
    failures: int = field(default=0, init=False)
    """How many inputs could not be used in full. Each is logged as an error when it is met."""
    detections: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        """Wrong options are refused here, or every picture would be blamed for them."""
        options = self.options | SearchOptions(main=False)
        self.detector.detect(np.zeros((1, 1, 3), np.uint8), threads=1, boxes=np.empty((0, 4)), **options)

    def results(
        self, inputs: Dataset, threads: int | None = None, cluster: Any = None
    ) -> Generator[Picture, None, None]:
        """Each picture with its detections. A video gives one a frame, named like `clip.mp4#000012`."""
        threads = thread_count(threads)
        at_once = threads if has_video(inputs) else min(threads, len(inputs))
        threads_each = threads // at_once if cluster is None else 1
        with open_workers(at_once, cluster) as workers:
            for are_videos, run in itertools.groupby(
                self._utf8_named(inputs), lambda p: is_video(path_of(p))
            ):
                if are_videos:
                    for video in run:
                        yield from self._video_results(workers, video)
                else:
                    for entry, outcome in self._outcomes(
                        workers, map(self._picture_entry, run), threads_each
                    ):
                        yield outcome.as_result(entry.picture)

    def fail(self, fault: str) -> None:
        self.failures += 1
        _log.error("%s", printable(fault))

    def _video_results(self, workers: Workers, source: Picture) -> Iterator[Picture]:
        """Frames are searched side by side, come back here in order, and only then are drawn."""
        try:
            video = read_video(path_of(source))
        except InputError as error:
            self.fail(str(error))
            return
        failures_before = self.failures
        with self.drawings.video(video) if self.drawings else nullcontext() as drawn:
            for entry, outcome in self._outcomes(workers, self._frame_entries(source, video), threads_each=1):
                assert entry.frame
                if drawn:
                    drawn.append(entry.frame, outcome.found)
                if not self.given or entry.frame.number in self.given.frames[video.path]:
                    yield outcome.as_result(entry.picture)
            if drawn:
                drawn.complete = self.failures == failures_before
        self.failures = min(self.failures, failures_before + 1)  # one input, however many its faults

    def _picture_entry(self, picture: Picture) -> _Entry:
        path, given = path_of(picture), picture.objects if self.given else None
        key = self.journal.key(path, None, given, picture.calibration) if self.journal else None
        drawing = self.drawings.path_for(path) if self.drawings else None
        parts = bool(self.drawings and self.drawings.parts)
        return _Entry(
            picture, Task(str(path), path, given, self._recall(key), drawing, parts, picture.calibration), key
        )

    def _frame_entries(self, source: Picture, video: Video) -> Iterator[_Entry]:
        awaited = dict(self.given.frames[video.path]) if self.given else {}
        for frame in video.frames(self.fail):
            if self.given and frame.number not in awaited and not self.drawings:
                continue
            given = awaited.pop(frame.number, Objects()) if self.given else None
            key = self.journal.key(video.path, frame.number, given) if self.journal else None
            picture = frame_picture(source, frame)
            yield _Entry(picture, Task(picture.name, frame.pixels, given, self._recall(key)), key, frame)
        if awaited:
            self.fail(f"{video.path}: lacks {len(awaited)} of the frames with boxes, such as {min(awaited)}")

    def _recall(self, key: bytes | None) -> Detections | None:
        return self.journal.recall(key) if self.journal and key else None

    def _outcomes(
        self, workers: Workers, entries: Iterable[_Entry], threads_each: int
    ) -> Iterator[tuple[_Entry, Outcome]]:
        in_flight: deque[_Entry] = deque()  # itertools.tee would hold on to dozens of spent frames

        def tasks() -> Iterator[Task]:
            for entry in entries:
                in_flight.append(entry)
                yield entry.task

        for outcome in workers.map(partial(perform, self.detector, self.options, threads_each), tasks()):
            entry = in_flight.popleft()
            if isinstance(outcome, str):
                self.fail(outcome)
                continue
            if self.journal and entry.key:
                found = outcome.found if self.drawings else outcome.as_result(entry.picture).objects
                self.journal.record(entry.key, found)
            self.detections += len(outcome.found)
            yield entry, outcome

    def _utf8_named(self, pictures: Iterable[Picture]) -> Iterator[Picture]:
        for picture in pictures:
            try:
                picture.name.encode()
            except UnicodeEncodeError:
                self.fail(f"{picture.name}: results cannot hold this name, which is not UTF-8")
            else:
                yield picture
