"""Where each input's drawing goes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dpm3d.errors import InputError
from dpm3d.io.files import check_output
from dpm3d.io.images import WRITABLE_IMAGE_ENDINGS
from dpm3d.io.video import WRITABLE_ENDINGS, is_video_name

_MARK = ".dpm3d-drawings"
"""Left among drawings that lie inside an input folder, so that the next run does not take them for photos."""


def is_drawing_folder(folder: Path) -> bool:
    return (folder / _MARK).exists()


@dataclass(frozen=True)
class Drawings:
    """The inputs' own tree, from their common folder down, so that equal names stay apart."""

    folder: Path
    common: Path

    @classmethod
    def prepare(cls, folder: Path, sources: Sequence[Path], named: Sequence[Path]) -> Self:
        """Make the folder, unless a drawing would replace a source. `named` is what the user typed."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file; name a folder for the drawings")
        drawings = cls(
            folder, Path(os.path.commonpath(map(os.path.abspath, {path.parent for path in sources})))
        )
        inputs = {_identity(path) for path in sources} - {None}
        for target in map(drawings.path_for, sources):
            if _identity(target) in inputs:
                raise InputError(f"{target}: a drawing would replace this input; choose another folder")
        check_output(folder / _MARK)
        if not any(folder.iterdir()) and any(
            folder.resolve().is_relative_to(path.resolve()) for path in named
        ):
            (folder / _MARK).touch()
        return drawings

    def path_for(self, source: Path) -> Path:
        target = self.folder / os.path.relpath(source, self.common)
        if target.suffix.lower() in (*WRITABLE_IMAGE_ENDINGS, *WRITABLE_ENDINGS):
            return target
        return target.with_name(target.name + (".mp4" if is_video_name(source) else ".jpg"))


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all names of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
