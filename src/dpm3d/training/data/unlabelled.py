"""Telling the user of objects that seem to lack a label."""

import logging

from dpm3d.arrays import Floats
from dpm3d.datasets.dataset import Dataset

_NAMED = 5
_log = logging.getLogger(__name__)


def report_suspects(suspects: Floats, dataset: Dataset, label: str) -> None:
    """`suspects` are as in `Negatives`."""
    places: dict[int, str] = {}
    for number, *box, _ in suspects[(-suspects[:, -1]).argsort()]:
        corners = ", ".join(f"{side:.0f}" for side in box)
        places.setdefault(int(number), f"{dataset.pictures[int(number)].name} at {corners}")
    if places:
        _log.warning(
            "Something very like an unlabelled '%s' was not used as background, in %d of the pictures: %s.",
            label,
            len(places),
            "; ".join(list(places.values())[:_NAMED]),
        )
