"""A data set: named pictures and their objects, whether labels or results. No pixel is read until asked."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dpm3d.errors import InputError
from dpm3d.structures.objects import Objects


@dataclass(frozen=True)
class Picture:
    name: str
    """What the data set calls it: a relative path, or an id such as `000123`."""
    path: Path | None = None
    """Where its pixels should be, or None for a format that does not say."""
    objects: Objects = field(default_factory=Objects)
    size: tuple[int, int] | None = None
    """Width and height, where the labels state them."""


@dataclass(frozen=True)
class Dataset:
    pictures: tuple[Picture, ...]
    source: str = ""
    """The path that it was read from."""
    format: str = ""
    split: str | None = None

    def __len__(self) -> int:
        return len(self.pictures)

    def __iter__(self) -> Iterator[Picture]:
        return iter(self.pictures)

    @property
    def labels(self) -> list[str]:
        """Each label of a real object once, as first spelt, sorted."""
        spellings: dict[str, str] = {}
        for picture in self:
            for label in picture.objects.labels[~picture.objects.crowd]:
                spellings.setdefault(label.casefold(), label)
        return [spellings[key] for key in sorted(spellings)]

    def require_label(self, label: str) -> None:
        labels = self.labels
        if label.casefold() not in map(str.casefold, labels):
            known = ", ".join(labels) or "none"
            raise InputError(f"{self.source or 'the data'} has no label '{label}'; its labels are: {known}")


def path_of(picture: Picture) -> Path:
    if picture.path is None:
        raise InputError(f"{picture.name}: the data set does not say where this picture is")
    return picture.path
