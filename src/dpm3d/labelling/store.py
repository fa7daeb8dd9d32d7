"""The labels being edited. A change counts only once it is on disk."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import RLock

import msgspec

from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.reading import error_context
from dpm3d.datasets.rows import Row
from dpm3d.datasets.writing import has_splits, used_attributes
from dpm3d.errors import InputError
from dpm3d.labelling.annotations import Annotation, annotations_of, objects_of
from dpm3d.labelling.label_file import LabelFile
from dpm3d.structures.objects import Objects

LABEL_JOINER = " + "


class Change(msgspec.Struct, frozen=True):
    """To one picture. Making it twice is the same as once, so the page may send it again."""

    picture: int
    put: Sequence[Annotation] = ()
    delete: Sequence[str] = ()
    reviewed: bool | None = None


class LabelStore:
    """Any thread may call it."""

    def __init__(self, pictures: Sequence[Picture], labels: Sequence[str], path: Path) -> None:
        """Each picture holds its labels, or proposals where it is unreviewed and they all have a score."""
        self.labels, self.path = tuple(labels), path
        self._pictures, self._lock = list(pictures), RLock()
        self._given: dict[str, Row] = {}
        self._annotations = [self._read(index, picture) for index, picture in enumerate(pictures)]
        self._proposals: list[Annotation] = []
        saved = Dataset(tuple(map(self._saved, pictures, self._annotations, strict=True)))
        extras = [name for row in self._given.values() for name in row.get("extras", ())]
        self._file = LabelFile(
            path, saved.pictures, [*used_attributes(saved), *["split"] * has_splits(saved), *extras]
        )
        self.revision = 0
        """Rises with each change."""

    @property
    def pictures(self) -> Sequence[Picture]:
        return self._pictures

    def annotations(self, label: str | None = None) -> list[Annotation]:
        with self._lock:
            return [each for own in self._annotations for each in own.values() if label in (None, each.label)]

    def is_blank(self, picture: int) -> bool:
        """Whether nobody has reviewed it, or put a box of the labels in it."""
        with self._lock:
            has_boxes = any(each.label in self.labels for each in self._annotations[picture].values())
            return not (has_boxes or self._pictures[picture].reviewed_for)

    def proposals(self, start: int) -> list[Annotation]:
        """What a detector has added or given an azimuth in this run, in order, from the `start`th on."""
        return self._proposals[start:]

    def apply(self, changes: Iterable[Change]) -> None:
        """Save all of them, or none."""
        with self._lock:
            edited: dict[int, tuple[Picture, dict[str, Annotation]]] = {}
            for change in changes:
                self._check(change)
                at = change.picture
                edited[at] = self._changed(
                    *edited.get(at, (self._pictures[at], self._annotations[at])), change
                )
            self._file.save({at: self._saved(*state) for at, state in edited.items()})
            for at, state in edited.items():
                self._pictures[at], self._annotations[at] = state
            self.revision += 1

    def propose_boxes(self, picture: int, found: Objects) -> None:
        """Unless a person has begun on the picture meanwhile."""
        with self._lock:
            if self.is_blank(picture):
                self._propose(picture, [each for each, _ in annotations_of(picture, found, True)])

    def propose_azimuths(self, picture: int, azimuths: dict[str, float]) -> None:
        with self._lock:
            own = (each for each in self._annotations[picture].values() if each.id in azimuths)
            self._propose(
                picture, [msgspec.structs.replace(each, proposed_azimuth=azimuths[each.id]) for each in own]
            )

    def _propose(self, picture: int, proposals: list[Annotation]) -> None:
        if proposals:
            self.apply([Change(picture, proposals)])
            self._proposals += proposals

    def _read(self, index: int, picture: Picture) -> dict[str, Annotation]:
        spellings = {label.casefold(): label for label in self.labels}
        are_proposals = not picture.reviewed_for and bool((picture.objects.scores > float("-inf")).all())
        annotations = {}
        with error_context(Path(picture.name)):
            for each, row in annotations_of(index, picture.objects, are_proposals):
                label = spellings.get(each.label.casefold(), each.label)
                annotations[each.id], self._given[each.id] = msgspec.structs.replace(each, label=label), row
        return annotations

    def _check(self, change: Change) -> None:
        if not 0 <= change.picture < len(self._pictures):
            raise InputError(f"there is no picture {change.picture}")
        for each in change.put:
            has_azimuth = each.azimuth_status not in ("", "skipped")
            if each.picture != change.picture or has_azimuth != (each.azimuth is not None):
                raise InputError("an object contradicts its picture or its status")
            if each.label not in self.labels:
                raise InputError(f"'{each.label}' is not being labelled")

    def _changed(
        self, picture: Picture, annotations: dict[str, Annotation], change: Change
    ) -> tuple[Picture, dict[str, Annotation]]:
        if change.reviewed is not None:
            picture = replace(picture, reviewed_for=LABEL_JOINER.join(self.labels) if change.reviewed else "")
        # A proposal that is left in a reviewed picture came too late to be seen.
        return picture, {
            key: each
            for key, each in (annotations | {each.id: each for each in change.put}).items()
            if key not in change.delete and not (picture.reviewed_for and each.box_status == "proposed")
        }

    def _saved(self, picture: Picture, annotations: dict[str, Annotation]) -> Picture:
        if not (annotations or len(picture.objects)):
            return picture
        return replace(picture, objects=objects_of(list(annotations.values()), self._given))
