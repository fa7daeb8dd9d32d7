"""Boxes and azimuths proposed by a detector."""

import logging
from dataclasses import replace
from itertools import islice

import numpy as np

from dpm3d.arrays import Pixels
from dpm3d.detector import Detector
from dpm3d.errors import InputError
from dpm3d.labelling.annotations import Annotation
from dpm3d.labelling.head_proposer import MAX_UNANSWERED
from dpm3d.labelling.previews import Previews
from dpm3d.labelling.proposer import Proposer
from dpm3d.labelling.store import LabelStore
from dpm3d.structures import boxes

_LOOK_AHEAD = 20
"""Pictures."""
_log = logging.getLogger(__name__)


class ModelProposer(Proposer):
    def __init__(self, store: LabelStore, previews: Previews, detector: Detector) -> None:
        super().__init__(store, previews)
        self._labels = _labels_by_class(detector.labels, store.labels)
        self._detector = Detector(*(model for model in detector.models if model.label in self._labels))
        self._searched: set[int] = set()
        self._posed: set[str] = set()

    def is_to_search(self, picture: int) -> bool:
        return not self.failure and picture not in self._searched and self._store.is_blank(picture)

    def step(self) -> bool:
        count, (start, label) = len(self._store.pictures), self._focus
        coming = (at % count for at in range(start, start + count))
        unreviewed = (at for at in coming if not self._store.pictures[at].reviewed_for)
        picture = next(filter(self.is_to_search, islice(unreviewed, _LOOK_AHEAD)), None)
        if picture is not None:
            self._search(picture)
            self._searched.add(picture)
            return True
        unanswered = [each for each in self._store.annotations(label) if each.needs_azimuth][:MAX_UNANSWERED]
        waiting = [
            each for each in unanswered if each.proposed_azimuth is None and each.id not in self._posed
        ]
        if not waiting or label not in self._labels.values():
            return False
        self._pose(own := [each for each in waiting if each.picture == waiting[0].picture])
        self._posed.update(each.id for each in own)
        return True

    def _explained(self, reason: str) -> str:
        return f"The model proposes nothing more, but you can draw each box. The cause: {reason}"

    def _search(self, picture: int) -> None:
        if (pixels := self._pixels(picture)) is not None:
            found = self._detector.detect(pixels, threads=1)
            labels = np.array([self._labels[name] for name in found.labels], object)
            self._store.propose_boxes(picture, replace(found, labels=labels))

    def _pose(self, annotations: list[Annotation]) -> None:
        first = annotations[0]
        if (pixels := self._pixels(first.picture)) is not None:
            name = next(name for name, label in self._labels.items() if label == first.label)
            corners = np.sort(np.reshape([each.box for each in annotations], (-1, 2, 2)), axis=1)
            inside = boxes.clip(corners.reshape(-1, 4), pixels.shape[1], pixels.shape[0])
            azimuths = self._detector.detect(pixels, boxes=inside, labels=name, threads=1).azimuths
            pairs = zip(annotations, azimuths.tolist(), strict=True)
            self._store.propose_azimuths(
                first.picture, {each.id: azimuth for each, azimuth in pairs if np.isfinite(azimuth)}
            )

    def _pixels(self, picture: int) -> Pixels | None:
        try:
            return self._previews.pixels(picture)
        except InputError, OSError:  # the page says so when it shows the picture
            return None


def _labels_by_class(classes: list[str], labels: tuple[str, ...]) -> dict[str, str]:
    """A model of one class may stand in for a label that looks like it."""
    by_folded = {label.casefold(): label for label in labels}
    if matched := {name: by_folded[name.casefold()] for name in classes if name.casefold() in by_folded}:
        return matched
    if len(classes) > 1 or len(labels) > 1:
        raise InputError(f"the model finds {', '.join(classes)}, and the labels are {', '.join(labels)}")
    _log.info("What the %r model finds is proposed as %r.", classes[0], labels[0])
    return {classes[0]: labels[0]}
