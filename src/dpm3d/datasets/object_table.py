"""The objects of many pictures as one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dpm3d.arrays import Ints, Mask
from dpm3d.structures.objects import Objects


@dataclass(frozen=True, eq=False)
class ObjectTable:
    objects: Objects
    pictures: Ints
    """Each object's picture, as an index into the data set's pictures."""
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


def _members[Key: (str, int)](keys: list[Key]) -> dict[Key, Ints]:
    members: dict[Key, list[int]] = {}
    for index, key in enumerate(keys):
        members.setdefault(key, []).append(index)
    return {key: np.array(indices) for key, indices in members.items()}
