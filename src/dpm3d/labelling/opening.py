"""From what the user names to a store: a new labels file, or one that an earlier run began."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dpm3d.datasets import Dataset, Picture, check_target, load_dataset
from dpm3d.datasets.dataset import path_of
from dpm3d.datasets.formats import csv_format
from dpm3d.datasets.loading import holds_labels
from dpm3d.datasets.pairing import pair_pictures
from dpm3d.datasets.plausibility import require_stated_sizes
from dpm3d.datasets.rows import parse_label
from dpm3d.errors import InputError
from dpm3d.io.images import find_images, is_image_name
from dpm3d.io.text_tables import printable
from dpm3d.labelling.label_file import is_label_file
from dpm3d.labelling.store import LABEL_JOINER, LabelStore
from dpm3d.structures.objects import Objects

_GIVEN = "(given)"
"""The `reviewed_for` of a picture that came labelled, and so is complete for its data set's labels."""
_DEFAULT_LABEL = "object"
_NO_OBJECTS = Objects()
_log = logging.getLogger(__name__)


def open_store(
    data: Path, output: Path, labels: Sequence[str] = (), detected: Sequence[str] = ()
) -> LabelStore:
    """Without `labels`, they are those of the earlier run, of the data, or `detected` by a model."""
    if output.suffix.lower() != ".csv":
        raise InputError(f"{output}: end the name with .csv")
    if output.exists() and not is_label_file(output):
        raise InputError(f"{output}: already exists, and `dpm3d label` did not write it; choose another name")
    source = _read_source(data, output)
    earlier = load_dataset(output, unreviewed=True) if output.exists() else Dataset(())
    reviewed = _labels_reviewed([*earlier, *source])
    complete = [*reviewed, *_labels_given([*earlier, *source])]
    known = [*complete, *earlier.labels, *source.labels]
    chosen = _distinct([*map(_checked, labels), *reviewed], known) or _distinct(known or detected, known)
    if not chosen:
        _log.info("Boxes are labelled '%s'; --label gives another name.", _DEFAULT_LABEL)
        chosen = [_DEFAULT_LABEL]
    new = [label for label in chosen if label.casefold() not in map(str.casefold, complete)]
    if new and any(picture.reviewed_for for picture in earlier):
        raise InputError(
            f"{output}: its pictures were not reviewed for '{new[0]}'; to add that label, "
            "give this file as the data, and another as the output"
        )
    if new and complete:
        _log.info("The data has no '%s', so each picture needs a review.", printable(new[0]))
    pictures = [*earlier, *(_to_review(each, chosen) if new else each for each in _added(source, earlier))]
    store = LabelStore(pictures, chosen, output)
    store.apply([])
    return store


def _read_source(data: Path, output: Path) -> Dataset:
    """Its pictures say whether they are reviewed."""
    is_among_photos = output.resolve() in map(Path.resolve, csv_format.split_files(data).values())
    if data.is_dir() and (is_among_photos or not holds_labels(data)):
        check_target(output)
        source = Dataset(_unlabelled(find_images(data), data))
    elif data.is_file() and is_image_name(data):
        check_target(output)
        source = Dataset(_unlabelled([data], data.parent))
    else:
        check_target(output, source=data)
        source = _read_labelled(data)
    if not any(path_of(picture).is_file() for picture in source):
        example = f"; {path_of(source.pictures[0])} is missing" if source else ""
        raise InputError(f"{data}: holds no pictures{example}")
    return source


def _read_labelled(data: Path) -> Dataset:
    dataset = load_dataset(data, unreviewed=True)
    require_stated_sizes(dataset)
    scores = np.concatenate([[], *(picture.objects.scores for picture in dataset)])
    state = "" if np.isfinite(scores).all() else _GIVEN
    if len(scores) and not state:
        _log.info("%s holds detections, so its boxes are proposals.", printable(str(data)))
    pictures = [replace(each, reviewed_for=state) if each.reviewed_for is None else each for each in dataset]
    if data.is_dir() and not any(picture.splits for picture in dataset):
        # Tools that write a file for each picture write none for those that are still to do.
        listed = {path_of(picture).resolve() for picture in dataset}
        folders = {path.parent for path in listed}
        beside = (path for path in find_images(data) if path.resolve().parent in folders)
        pictures += _unlabelled([path for path in beside if path.resolve() not in listed], data)
    return replace(dataset, pictures=tuple(pictures))


def _unlabelled(paths: Iterable[Path], root: Path) -> tuple[Picture, ...]:
    pictures = []
    for path in paths:
        name = path.relative_to(root).as_posix()
        if "\\" in name or name != name.encode(errors="replace").decode():
            _log.warning("Left out %s, as a CSV cannot hold its name; rename it.", printable(str(path)))
        else:
            pictures.append(Picture(name, path, _NO_OBJECTS, reviewed_for=""))
    return tuple(pictures)


def _added(source: Dataset, earlier: Dataset) -> list[Picture]:
    """The pictures that the earlier run did not have."""
    if not earlier:
        return list(source)
    partners = pair_pictures(earlier, source)
    added = [picture for picture, partner in zip(source, partners, strict=True) if partner is None]
    if len(added) == len(source):
        raise InputError(f"{earlier.source}: holds the labels of other pictures; choose another name")
    _log.info("Going on with %s, and %d new pictures.", printable(earlier.source), len(added))
    return added


def _to_review(picture: Picture, labels: Sequence[str]) -> Picture:
    """Reviewing it would accept the detections of other labels unseen, so they go."""
    objects = picture.objects
    if not picture.reviewed_for and len(objects):
        wanted = np.any([objects.labelled(label) for label in labels], axis=0)
        objects = objects[wanted | np.isnan(objects.scores)]
    return replace(picture, objects=objects, reviewed_for="")


def _labels_reviewed(pictures: Iterable[Picture]) -> list[str]:
    cells = dict.fromkeys(picture.reviewed_for for picture in pictures)
    return [label for cell in cells if cell and cell != _GIVEN for label in cell.split(LABEL_JOINER)]


def _labels_given(pictures: Iterable[Picture]) -> list[str]:
    return Dataset(tuple(picture for picture in pictures if picture.reviewed_for == _GIVEN)).labels


def _distinct(labels: Iterable[str], known: Sequence[str]) -> list[str]:
    """Each label once, spelt as it is already known."""
    spellings = {label.casefold(): label for label in reversed(known)}
    return list({label.casefold(): spellings.get(label.casefold(), label) for label in labels}.values())


def _checked(text: str) -> str:
    try:
        row = parse_label(text)
    except ValueError as error:
        raise InputError("a label must not be empty") from error
    label: str = row["labels"]
    if row["crowd"] or label == _GIVEN or LABEL_JOINER in label or not label.isprintable():
        raise InputError(f"'{label}' cannot be a label; choose another name")
    return label
