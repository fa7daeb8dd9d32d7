"""Short marks of pictures' content, by which a model knows the pictures that it was trained on."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dpm3d.datasets.dataset import Dataset
from dpm3d.io.files import PathLike

_DIGITS = 12
"""Enough that 100,000 pictures against 100,000 others all but never match by chance."""


def fingerprint(path: PathLike) -> str:
    """Hex digits that a copy of the file shares, whatever its name."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]


def count_trained_on(cards: Iterable[Mapping[str, Any]], dataset: Dataset) -> int:
    """How many of the pictures are among the fingerprints that models' cards hold, end to end."""
    joined = "".join(_training_data(card).get("fingerprints", "") for card in cards)
    known = {joined[start : start + _DIGITS] for start in range(0, len(joined), _DIGITS)}
    paths = (picture.path for picture in dataset if known and picture.path and picture.path.is_file())
    return sum(fingerprint(path) in known for path in paths)


def without_fingerprints(card: Mapping[str, Any]) -> dict[str, Any]:
    """The card as people read it."""
    rest = {name: value for name, value in _training_data(card).items() if name != "fingerprints"}
    return {**card, "training_data": rest} if _training_data(card) else dict(card)


def _training_data(card: Mapping[str, Any]) -> Mapping[str, Any]:
    """An imported model's card describes its data in a sentence, or not at all."""
    described = card.get("training_data")
    return described if isinstance(described, Mapping) else {}
