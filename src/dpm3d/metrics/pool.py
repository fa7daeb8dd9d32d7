"""The objects of many pictures as one table, and the pairs of them that overlap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np

from dpm3d import boxes
from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.objects import Objects

Key = TypeVar("Key", str, int)


@dataclass(frozen=True, eq=False)
class Pool:
    objects: Objects
    pictures: Ints
    """Each object's picture, as an index into the truth's pictures."""
    rows: Ints
    """Each object's row among the objects that it came with."""

    @classmethod
    def of(cls, groups: Sequence[tuple[int, Objects]]) -> Self:
        """Join the objects of several pictures, each given with its picture's index."""
        counts = np.array([len(objects) for _, objects in groups], int)
        pictures = np.repeat(np.array([picture for picture, _ in groups], int), counts)
        rows = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        # Starting from plain Objects leaves out the parts and pixels that Detections carry.
        return cls(Objects.concatenate([Objects(), *(objects for _, objects in groups)]), pictures, rows)

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, chosen: Mask | Ints) -> Self:
        return type(self)(self.objects[chosen], self.pictures[chosen], self.rows[chosen])

    def by_label(self) -> dict[str, Ints]:
        """The members with each label, in lower case."""
        return _members([label.casefold() for label in self.objects.labels])

    def by_picture(self) -> dict[int, Ints]:
        return _members(self.pictures.tolist())


class Pairs(NamedTuple):
    """Detections and truths of one picture that touch, as indices into their pools."""

    found: Ints
    truth: Ints
    overlaps: Floats

    def take(self, chosen: Mask | Ints) -> "Pairs":
        return Pairs(self.found[chosen], self.truth[chosen], self.overlaps[chosen])


def touching_pairs(
    found: Pool, truth: Pool, measure: Callable[[Floats, Floats], Floats] = boxes.overlaps
) -> Pairs:
    pieces = [Pairs(np.empty(0, int), np.empty(0, int), np.empty(0))]
    truths_of = truth.by_picture()
    for picture, detections in found.by_picture().items():
        if (truths := truths_of.get(picture)) is not None:
            overlaps = measure(found.objects.boxes[detections], truth.objects.boxes[truths])
            rows, columns = np.nonzero(overlaps > 0)
            pieces.append(Pairs(detections[rows], truths[columns], overlaps[rows, columns]))
    return Pairs(*map(np.concatenate, zip(*pieces, strict=True)))


def lie_in(found: Pool, regions: Pool, overlap: float) -> Mask:
    """Which detections have more than `overlap` of their own area inside one of the regions."""
    pairs = touching_pairs(found, regions, boxes.coverage)
    return np.isin(np.arange(len(found)), pairs.found[pairs.overlaps > overlap])


def _members(keys: list[Key]) -> dict[Key, Ints]:
    members: dict[Key, list[int]] = {}
    for index, key in enumerate(keys):
        members.setdefault(key, []).append(index)
    return {key: np.array(indices) for key, indices in members.items()}
