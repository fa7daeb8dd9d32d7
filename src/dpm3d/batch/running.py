"""A batch: pictures and videos through the workers, in order, going on past the ones that cannot be read."""

import itertools
import logging
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm3d.arrays import Pixels
from dpm3d.batch.drawings import Drawings
from dpm3d.batch.journal import Journal
from dpm3d.batch.tasks import Outcome, Task, perform
from dpm3d.datasets.dataset import Dataset, Picture, path_of
from dpm3d.detector import Detector, SearchOptions
from dpm3d.errors import InputError
from dpm3d.io.text_tables import printable
from dpm3d.io.video import is_video_name, read_video, writing_video
from dpm3d.runtime.workers import Workers, open_workers, thread_count

_log = logging.getLogger(__name__)


class _Entry(NamedTuple):
    picture: Picture
    task: Task
    key: bytes | None
    """Where the journal keeps its result."""


def is_video(picture: Picture) -> bool:
    return is_video_name(path_of(picture))


@dataclass
class Batch:
    detector: Detector
    options: SearchOptions
    at_boxes: bool = False
    """Whether to describe each picture's own objects, instead of searching it."""
    drawings: Drawings | None = None
    journal: Journal | None = None
    failures: int = field(default=0, init=False)
    """How many inputs could not be used. Each is logged as an error when it is met."""
    detections: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        """Wrong options are refused here, or every picture would be blamed for them."""
        self.detector.detect(np.zeros((1, 1, 3), np.uint8), threads=1, boxes=np.empty((0, 4)), **self.options)

    def results(
        self, inputs: Dataset, threads: int | None = None, cluster: Any = None
    ) -> Generator[Picture, None, None]:
        """Each picture with its detections. A video gives one a frame, named like `clip.mp4#000012`."""
        threads = thread_count(threads)
        at_once = threads if any(map(is_video, inputs)) else min(threads, len(inputs))
        threads_each = threads // at_once if cluster is None else 1
        with open_workers(at_once, cluster) as workers:
            for are_videos, run in itertools.groupby(inputs, is_video):
                if are_videos:
                    for video in run:
                        yield from self._video_results(workers, video)
                else:
                    entries = (self._entry(picture, path_of(picture)) for picture in self._well_named(run))
                    for picture, outcome in self._outcomes(workers, entries, threads_each):
                        yield outcome.as_result(picture)

    def _video_results(self, workers: Workers, source: Picture) -> Iterator[Picture]:
        try:
            video = read_video(path_of(source))
        except InputError as error:
            self._fail(str(error))
            return
        entries = (self._entry(source, frame, number) for number, frame in enumerate(video))
        with ExitStack() as stack:
            if self.drawings:
                append = stack.enter_context(writing_video(self.drawings.path_for(video.path), video.fps))
            for picture, outcome in self._outcomes(workers, entries, threads_each=1):
                if outcome.drawn_frame is not None:
                    append(outcome.drawn_frame)
                yield outcome.as_result(picture)

    def _entry(self, picture: Picture, source: Path | Pixels, frame: int | None = None) -> _Entry:
        path, given = path_of(picture), picture.objects if self.at_boxes else None
        key = self.journal.key(path, frame, given) if self.journal else None
        known = self.journal.recall(key) if self.journal and key else None
        if frame is not None:
            mark = f"#{frame:06d}"
            picture = replace(picture, name=picture.name + mark, path=path.with_name(path.name + mark))
        drawing = self.drawings.path_for(path) if self.drawings else None
        return _Entry(picture, Task(source, given, known, drawing), key)

    def _outcomes(
        self, workers: Workers, entries: Iterable[_Entry], threads_each: int
    ) -> Iterator[tuple[Picture, Outcome]]:
        in_flight: deque[_Entry] = deque()  # itertools.tee would hold on to dozens of spent frames

        def tasks() -> Iterator[Task]:
            for entry in entries:
                in_flight.append(entry)
                yield entry.task

        for outcome in workers.map(partial(perform, self.detector, self.options, threads_each), tasks()):
            picture, _, key = in_flight.popleft()
            if isinstance(outcome, str):
                self._fail(outcome)
                continue
            if self.journal and key:
                self.journal.record(key, outcome.found)
            self.detections += len(outcome.found)
            yield picture, outcome

    def _well_named(self, pictures: Iterable[Picture]) -> Iterator[Picture]:
        for picture in pictures:
            try:
                picture.name.encode()
            except UnicodeEncodeError:
                self._fail(f"{picture.name}: results cannot hold this name, which is not UTF-8")
            else:
                yield picture

    def _fail(self, fault: str) -> None:
        self.failures += 1
        _log.error("%s", printable(fault))
