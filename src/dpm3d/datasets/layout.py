"""The one rule, for every format, by which labels find their pictures and pictures their label files.

A file is looked for beside its counterpart, and where a folder such as `labels` is swapped for one such as
`images`. Leading folders that do not exist here, such as another machine's, are dropped. Case is ignored.
"""

import functools
import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from dpm3d.datasets.splits import is_standard
from dpm3d.errors import InputError
from dpm3d.io.folders import find_files
from dpm3d.io.images import find_images, is_image_name

PICTURE_FOLDERS = ("images", "jpegimages", "pngimages", "image_2", "image", "imgs", "img", "photos", "data")
LABEL_FOLDERS = ("labels", "annotations", "label_2", "label", "annotation", "anns", "ann", "xmls", "xml")
_LABEL_WORDS = {*LABEL_FOLDERS, "instances", "coco", ""}
type _Route = tuple[Path | str, ...]
"""A folder, and the names that lead down from it."""
_log = logging.getLogger(__name__)


class Layout:
    """Finds the files of one data set, listing each folder once."""

    def __init__(self) -> None:
        self._listing = functools.cache(_listing)
        self._picture_roots = functools.cache(self._find_picture_roots)
        self._picture_folders = functools.cache(self._find_picture_folders)
        self._label_folders = functools.cache(self._find_label_folders)

    def picture(self, folder: Path, name: str, split: str = "") -> Path | None:
        """The picture that a label file in `folder` names, with or without its extension."""
        within, _, file_name = name.replace("\\", "/").rpartition("/")
        places = self._picture_folders(folder, within, split)
        return next(filter(None, (self._file(place, file_name) for place in places)), None)

    def picture_of(self, label_file: Path, stated: str = "") -> Path | None:
        """The picture of a file that labels one. The name stated inside it is stale if both were renamed."""
        stated_name = PurePosixPath(stated.replace("\\", "/"))
        is_current = _folded(stated_name.stem) == _folded(label_file.stem)
        names = [stated_name.name, stated, label_file.stem] if is_current else [label_file.stem, stated]
        found = (self.picture(label_file.parent, name) for name in names if name)
        return next((path for path in found if path and is_image_name(path)), None)

    def pictures(self, folder: Path, names: Sequence[str], split: str = "") -> list[Path]:
        """A path for each of the names in one label file: where the picture is, or else should be."""
        found = {name: self.picture(folder, name, split) for name in names}
        uses = Counter(found.values())
        sure = {name: path for name, path in found.items() if path and uses[path] == 1}
        homes = {PurePosixPath(name).parent: path.parent for name, path in sure.items()}

        def expected(name: PurePosixPath) -> Path:
            return homes.get(name.parent, folder / name.parent) / name.name

        return [sure.get(name) or expected(PurePosixPath(name)) for name in names]

    def label_file(self, picture: Path, suffix: str) -> Path | None:
        places = self._label_folders(picture.parent)
        return next(filter(None, (self._file(place, picture.stem + suffix) for place in places)), None)

    def folders_of_pictures(self, folder: Path) -> list[Path]:
        """Where the pictures of a folder of label files may be, the likeliest first."""
        return self._picture_roots(folder, "")

    def resolve(self, starts: Sequence[Path], written: str) -> list[Path]:
        """What exists of a written path below each start, with as few leading folders dropped as need be."""
        parts = PurePosixPath(written.replace("\\", "/")).parts
        for dropped in range(max(len(parts), 1)):
            found = self._existing((start, *parts[dropped:]) for start in starts)
            if found := [path for path in found if not dropped or _same_split(written, path)]:
                return found
        return []

    def _find_picture_folders(self, folder: Path, within: str, split: str) -> list[Path]:
        roots = self._picture_roots(folder, split)
        named = self.resolve([*roots, _absolute(folder).parent], within) if within else []
        return named or [root for root in roots if _same_split(within, root)]

    def _find_picture_roots(self, folder: Path, split: str) -> list[Path]:
        splits = [(split,), ()] if split else [()]
        inside = [(name, *own) for name in PICTURE_FOLDERS for own in splits] + splits
        routes: list[_Route] = [(folder,)]
        routes += [(folder, *below) for below in inside]
        for above, below in _around(folder, LABEL_FOLDERS):
            routes += [(above, *swapped, *below) for swapped in inside]
        routes += [(_absolute(folder).parent, *sibling) for sibling in inside if sibling]
        return self._existing(routes)

    def _find_label_folders(self, folder: Path) -> list[Path]:
        around = _around(folder, PICTURE_FOLDERS)
        routes: list[_Route] = [(above, name, *below) for above, below in around for name in LABEL_FOLDERS]
        nearby = [(start, name) for start in (folder, _absolute(folder).parent) for name in LABEL_FOLDERS]
        return self._existing([*routes, (folder,), *nearby])

    def _existing(self, routes: Iterable[_Route]) -> list[Path]:
        paths = (functools.reduce(self._child, map(str, steps), Path(start)) for start, *steps in routes)
        return list(dict.fromkeys(filter(os.path.exists, paths)))

    def _child(self, folder: Path, name: str) -> Path:
        names = self._listing(folder).get(_folded(name), [])
        return folder / (names[0] if len(names) == 1 and _folded(names[0]) == _folded(name) else name)

    def _file(self, folder: Path, name: str) -> Path | None:
        names = self._listing(folder).get(_folded(name), [])
        pictures = [other for other in names if is_image_name(Path(other))] if len(names) > 1 else []
        names = [name] if name in (pictures or names) else pictures or names
        if len(names) > 1:
            raise InputError(f"{folder}: '{name}' could be '{names[0]}' or '{names[1]}'; rename one of them")
        return folder / names[0] if names else None


def _listing(folder: Path) -> dict[str, list[str]]:
    """The names in a folder by their folded form. Pictures are also listed without their extension."""
    try:
        paths = sorted(folder.iterdir())
    except OSError, ValueError:
        return {}
    names: dict[str, list[str]] = {}
    for path in paths:
        for key in (path.name, path.stem) if is_image_name(path) else (path.name,):
            names.setdefault(_folded(key), []).append(path.name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow links out of the data set


def _around(folder: Path, names: Sequence[str]) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """The path above and the folders below each part of `folder` that is one of `names`, deepest first."""
    for parts in dict.fromkeys([_absolute(folder).parts, folder.resolve().parts]):
        for at in reversed(range(1, len(parts))):
            if parts[at].casefold() in names:
                yield Path(*parts[:at]), parts[at + 1 :]


def _same_split(written: str, path: Path) -> bool:
    """One split's files must not stand in for another's, which often have the same names."""
    split = split_in(PurePosixPath(written).parts[:-3:-1]).casefold()
    return split in ("", split_in(_absolute(path).parts[::-1]).casefold())


def split_in(parts: Iterable[str]) -> str:
    """The first of a path's parts that names a split, as `train` or `val2017.txt` do, or ""."""
    return next(filter(is_standard, (PurePosixPath(part).stem for part in parts)), "")


def split_named_by(file: Path) -> str:
    """`train` for `train_labels.csv`."""
    return split_in(_words(file))


def _words(file: Path) -> list[str]:
    return re.split(r"[-_. ]", file.stem)


def label_folders(root: Path) -> list[Path]:
    """The subfolders with a name such as `labels` or `Annotations`."""
    return [folder for folder in _subfolders(root) if folder.name.casefold() in LABEL_FOLDERS]


def split_folders(root: Path) -> list[Path]:
    return [folder for folder in _subfolders(root) if is_standard(folder.name)]


def _subfolders(root: Path) -> list[Path]:
    return sorted(root.glob("*/"))


def files_below(root: Path, suffix: str) -> list[Path]:
    return [file for file in find_files(root) if file.suffix.lower() == suffix] if root.is_dir() else []


def files_by_split(root: Path, suffix: str, fits: Callable[[Path], bool] = Path.is_file) -> dict[str, Path]:
    """Files such as `train_labels.csv` or `valid/_annotations.csv` by split, or else one under ""."""
    by_split: dict[str, Path] = {}
    for start in (root, *split_folders(root)):
        folders = (start, *label_folders(start))
        for file in sorted(file for folder in folders for file in folder.glob(f"*{suffix}")):
            words = [word for word in _words(file) if word.casefold() not in _LABEL_WORDS]
            if len(words) <= 1 and all(map(is_standard, words)) and file.name[0] != "." and fits(file):
                split = split_in([*words, *file.relative_to(root).parent.parts])
                if by_split.setdefault(split, file) != file:
                    raise InputError(f"{root}: both {by_split[split]} and {file} may be its labels; name one")
    return {split: file for split, file in by_split.items() if split} or by_split


def warn_of_unlabelled(root: Path, labelled: Iterable[Path | None], kind: str) -> None:
    """Tools that write a file per picture write none for a picture that nobody has looked at."""
    known = {_absolute(path) for path in labelled if path}
    if left_out := [path for path in find_images(root) if _absolute(path) not in known]:
        message = "%s: %d pictures have no %s file and are left out, such as %s"
        _log.warning(message, root, len(left_out), kind, left_out[0].relative_to(root))


def relative_name(path: Path, folder: Path) -> str:
    """The way from a folder to a path, which is the absolute path if it is on another Windows drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.absolute().as_posix()
