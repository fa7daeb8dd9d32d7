"""What `dpm3d label` says as it ends."""

import os
import shlex
import subprocess

from dpm3d.datasets.writing import as_word
from dpm3d.labelling.annotations import Annotation
from dpm3d.labelling.store import LabelStore


def progress_text(store: LabelStore) -> str:
    reviewed, total = sum(bool(picture.reviewed_for) for picture in store.pictures), len(store.pictures)
    objects = _trainable(store)
    directions = sum(each.azimuth is not None for each in objects)
    text = (
        f"{store.path}: {reviewed:,} of {total:,} pictures are reviewed, with {len(objects):,} objects "
        f"to learn from, {directions:,} of them with a direction."
    )
    return text + " Other commands leave out the rest; the same command goes on." * (reviewed < total)


def train_command(store: LabelStore) -> str | None:
    """None while there is nothing to learn."""
    labels = sorted({each.label for each in _trainable(store)})
    if not labels:
        return None
    model = store.path.with_name(f"{store.path.stem if labels[1:] else as_word(labels[0])}.safetensors")
    data, output = (f"./{path}" if str(path)[0] == "-" else str(path) for path in (store.path, model))
    words = ["dpm3d", "train", data, *(word for label in labels for word in ("--label", label)), "-o", output]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _trainable(store: LabelStore) -> list[Annotation]:
    return [
        each
        for each in store.annotations()
        if each.is_learnable and each.label in store.labels and store.pictures[each.picture].reviewed_for
    ]
