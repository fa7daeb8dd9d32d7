"""Finding each picture of one data set in another, which may name it by another path or by an id."""

import filecmp
import functools
import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.errors import InputError
from dpm3d.io.images import without_ending

type _Parts = tuple[str, ...]


def pair_pictures(truth: Dataset, results: Dataset) -> list[int | None]:
    """For each picture of `results`, its index in `truth`, or None.

    Pictures pair when their paths lead to one place. Failing that, they pair when the name of one is how
    the other's path ends, endings aside, unless both files are at hand and differ.
    """
    place = functools.partial(_place, resolve=functools.cache(os.path.realpath))
    by_place = {place(picture): index for index, picture in enumerate(truth)}
    truth_indices = [by_place.get(place(picture)) for picture in results]
    if None in truth_indices:
        _pair_by_name(truth, results, truth_indices)
    return truth_indices


def _place(picture: Picture, resolve: Callable[[Path], str]) -> tuple[str, str]:
    return (resolve(picture.path.parent), picture.path.name) if picture.path else ("", picture.name)


def _pair_by_name(truth: Dataset, results: Dataset, truth_indices: list[int | None]) -> None:
    names = _Names(truth)
    paired_by_place = set(truth_indices)
    claims: dict[int, Picture] = {}
    for at, picture in enumerate(results):
        if truth_indices[at] is not None:
            continue
        fitting = [index for index in names.fitting(picture) if not _differ(truth.pictures[index], picture)]
        if len(fitting) > 1:
            raise _ambiguous(results, picture, *(truth.pictures[index] for index in fitting[:2]))
        if fitting and (index := fitting[0]) not in paired_by_place:
            if claims.setdefault(index, picture) is not picture:
                raise _ambiguous(truth, truth.pictures[index], claims[index], picture)
            truth_indices[at] = index


class _Names:
    """The pictures of a data set, by their names and by every tail of their paths."""

    def __init__(self, dataset: Dataset) -> None:
        self._pictures = dataset.pictures
        self._by_name: dict[_Parts, list[int]] = {}
        self._by_tail: dict[_Parts, list[int]] = {}
        for index, picture in enumerate(dataset):
            self._by_name.setdefault(_parts(picture.name), []).append(index)
            for tail in _tails(picture):
                self._by_tail.setdefault(tail, []).append(index)

    def fitting(self, picture: Picture) -> list[int]:
        named_by_a_tail = (self._by_name[tail] for tail in _tails(picture) if tail in self._by_name)
        indices = self._by_tail.get(_parts(picture.name)) or next(named_by_a_tail, [])
        ending = PurePosixPath(picture.name).suffix
        return [index for index in indices if self._pictures[index].name.endswith(ending)] or indices


def _parts(name: str) -> _Parts:
    path = PurePosixPath(without_ending(unicodedata.normalize("NFC", name)))
    return tuple(part for part in path.parts if part not in ("/", ".."))


def _tails(picture: Picture) -> Iterator[_Parts]:
    """Longest first."""
    parts = _parts(picture.path.absolute().as_posix() if picture.path else picture.name)
    return (parts[start:] for start in range(len(parts)))


def _differ(first: Picture, second: Picture) -> bool:
    try:
        return bool(first.path and second.path and not filecmp.cmp(first.path, second.path))
    except OSError, ValueError:  # scoring needs no pictures, so either may be absent
        return False


def _ambiguous(dataset: Dataset, picture: Picture, first: Picture, second: Picture) -> InputError:
    return InputError(
        f"{dataset.source or 'the data'}: '{picture.name}' could be '{first.path or first.name}' "
        f"or '{second.path or second.name}'; give paths that tell them apart"
    )
