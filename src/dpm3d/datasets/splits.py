"""Which of a data set's splits are the standard ones for training and for testing."""

import string
from collections.abc import Iterable
from typing import Literal

Purpose = Literal["train", "test"]

_FOR_TESTING = ("test", "testing", "val", "valid", "validation")
_FOR_TRAINING = ("trainval", "train", "training")


def is_standard(name: str) -> bool:
    return _kind(name) in (*_FOR_TRAINING, *_FOR_TESTING)


def standard_split(names: Iterable[str], purpose: Purpose) -> str | None:
    by_kind = {_kind(name): name for name in names}
    if by_kind.keys().isdisjoint(_FOR_TESTING[:2]) and not by_kind.keys().isdisjoint(_FOR_TESTING):
        by_kind.pop("trainval", None)  # it holds the validation pictures, which are then the test
    preferred = _FOR_TRAINING if purpose == "train" else _FOR_TESTING
    return next((by_kind[kind] for kind in preferred if kind in by_kind), None)


def _kind(name: str) -> str:
    """`train` for `Train` and for COCO's `train2017`."""
    return name.casefold().rstrip(string.digits)
