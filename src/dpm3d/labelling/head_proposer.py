"""Azimuths proposed by a head that learns from the answers so far."""

import time
from collections.abc import Sequence

import msgspec
import numpy as np

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.labelling import azimuth_head
from dpm3d.labelling.annotations import Annotation
from dpm3d.labelling.previews import Previews
from dpm3d.labelling.proposer import Proposer
from dpm3d.labelling.store import LabelStore
from dpm3d.structures import boxes, viewpoints

MAX_UNANSWERED = 1000
"""Of one label. More follow as these get answers, so memory and the time of a refit have a bound."""
_MIN_ANSWERED, _MAX_ANSWERED = 5, 400
_REFIT_SECONDS = 2
"""While only features arrive. An answer causes a refit at once."""
type _Crop = tuple[int, tuple[float, ...]]


class AzimuthProposals(msgspec.Struct, frozen=True):
    version: int = 0
    azimuths: dict[str, float] = {}
    """By id. It leaves out those for which a detector's proposal is likely to be better."""
    questions: list[str] = []
    """Ids, the most useful first."""


class HeadProposer(Proposer):
    def __init__(self, store: LabelStore, previews: Previews) -> None:
        super().__init__(store, previews)
        self.proposals = AzimuthProposals()
        self._features: dict[_Crop, Floats] = {}
        self._unreadable: set[int] = set()
        self._has_network = False
        self._chosen: list[Annotation] = []
        self._chosen_for: tuple[int, str] | None = None
        self._fitted: list[Annotation] = []
        self._fitted_at = 0.0

    def step(self) -> bool:
        if not self._has_network:
            self.activity = "Loading the network that proposes directions…"
            azimuth_head.load_network()
            self._has_network = True
        if is_changed := self._chosen_for != (current := (self._store.revision, self._focus.label)):
            self._choose(current[1])
            self._chosen_for = current
        ready = [each for each in self._chosen if _crop_of(each) in self._features]
        missing = [
            each
            for each in self._chosen
            if _crop_of(each) not in self._features and each.picture not in self._unreadable
        ]
        is_due = is_changed or not missing or time.monotonic() > self._fitted_at + _REFIT_SECONDS
        if is_due and ready != self._fitted:
            self._refit(ready)
        if missing:
            self.activity = f"Computing features: {len(ready):,} of {len(ready) + len(missing):,} crops"
            # Answers are few and each counts, so they go first, unless there is nothing to propose for yet.
            has_questions = any(each.needs_azimuth for each in ready)
            first = next((each for each in missing if each.needs_azimuth != has_questions), missing[0])
            self._compute([each for each in missing if each.picture == first.picture])
        return bool(missing)

    def _explained(self, reason: str) -> str:
        return f"Directions will not be learned or proposed, but you can set each one. The cause: {reason}"

    def _choose(self, label: str) -> None:
        own = [each for each in self._store.annotations(label) if each.is_learnable and _has_area(each)]
        unanswered = [each for each in own if each.needs_azimuth][:MAX_UNANSWERED]
        answered = sorted((each for each in own if each.azimuth is not None), key=_learning_priority)
        self._chosen = [*answered[:_MAX_ANSWERED], *unanswered] if unanswered else []
        if len(self._features) > 2 * (MAX_UNANSWERED + _MAX_ANSWERED):
            wanted = self._features.keys() & map(_crop_of, self._chosen)
            self._features = {crop: self._features[crop] for crop in wanted}

    def _compute(self, annotations: Sequence[Annotation]) -> None:
        picture = annotations[0].picture
        try:
            pixels = self._previews.pixels(picture)
        except InputError, OSError:  # the page says so when it shows the picture
            self._unreadable.add(picture)
            return
        inside = boxes.clip(np.array([each.box for each in annotations]), pixels.shape[1], pixels.shape[0])
        for each, features in zip(annotations, azimuth_head.crop_features(pixels, inside), strict=True):
            self._features[_crop_of(each)] = features
            self._previews.crop(*_crop_of(each))  # while the picture is decoded

    def _refit(self, ready: list[Annotation]) -> None:
        self._fitted, self._fitted_at = ready, time.monotonic()
        if not ready:
            return
        answers = np.array([each.azimuth for each in ready], float)
        predicted, questions = azimuth_head.fit_and_predict(
            np.stack([self._features[_crop_of(each)] for each in ready]),
            answers,
            np.array([each.tolerance for each in ready], float),
        )
        detected = np.array([each.proposed_azimuth for each in ready], float)
        both = np.isfinite(answers + detected)
        hits, detector_hits = (
            (viewpoints.distance(azimuths[both], answers[both]) <= viewpoints.COARSE_TOLERANCE).sum()
            for azimuths in (predicted, detected)
        )
        beats_detector = hits - detector_hits > np.sqrt(both.sum())  # by more than chance would give
        offered = (np.isnan(detected) | beats_detector) & (np.isfinite(answers).sum() >= _MIN_ANSWERED)
        self.proposals = AzimuthProposals(
            self.proposals.version + 1,
            {ready[at].id: round(float(predicted[at])) % 360 for at in questions if offered[at]},
            [ready[at].id for at in questions],
        )


def _crop_of(annotation: Annotation) -> _Crop:
    return annotation.picture, annotation.box


def _has_area(annotation: Annotation) -> bool:
    x1, y1, x2, y2 = annotation.box
    return x1 < x2 and y1 < y2


def _learning_priority(annotation: Annotation) -> int:
    """An accepted proposal teaches least, as the head knew it already."""
    return ("set", "given", "accepted").index(annotation.azimuth_status)
