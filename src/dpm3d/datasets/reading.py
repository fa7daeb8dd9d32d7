"""Opening annotation files, so that every fault becomes one line that says where it lies."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from dpm3d.errors import InputError
from dpm3d.io.files import check_size
from dpm3d.io.images import without_ending
from dpm3d.limits import MAX_ANNOTATION_BYTES

_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RecursionError)


@contextmanager
def error_context(path: Path, place: str = "") -> Iterator[None]:
    """Turn whatever malformed content raises into an InputError that names the file and the place in it."""
    where = f"{path}, {place}" if place else str(path)
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{where}: {error} is missing") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{where}: not UTF-8 text; save it again as UTF-8") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{where}: not valid JSON: {error}") from error
    except OSError as error:
        raise InputError(f"{where}: {error.strerror}") from error
    except DefusedXmlException as error:
        raise InputError(f"{where}: XML entities are refused, as they can expand without limit") from error
    except (*_MALFORMED, ParseError, csv.Error) as error:
        raise InputError(f"{where}: {' '.join(str(error).split())}") from error


def check_annotation_file(path: Path) -> None:
    with error_context(path):
        if not path.is_file():
            raise ValueError("no such file")
    check_size(path, MAX_ANNOTATION_BYTES, "an annotation file")


def read_text(path: Path, newline: str | None = None) -> str:
    check_annotation_file(path)
    with error_context(path), path.open(encoding="utf-8-sig", newline=newline) as file:
        return file.read()


def read_json(path: Path) -> Any:
    with error_context(path):
        return json.loads(read_text(path))


def read_xml(path: Path) -> Element:
    check_annotation_file(path)
    with error_context(path):
        return ElementTree.fromstring(path.read_bytes())


def parse_lines[T](path: Path, parse: Callable[[str], T]) -> list[T]:
    """Parse each line that is not blank."""
    parsed = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            with error_context(path, f"line {number}"):
                parsed.append(parse(line.strip()))
    return parsed


def read_head(path: Path) -> str:
    """The start of any file as text, to recognise its format by."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(4096).strip()


def files_with_suffix(path: Path, suffix: str) -> list[Path]:
    """The visible files with this suffix in a folder, sorted; or the path itself if it is such a file."""
    candidates = path.iterdir() if path.is_dir() else [path]
    named = (file for file in candidates if file.suffix.lower() == suffix and not file.name.startswith("."))
    return sorted(file for file in named if file.is_file())


def split_lists(folder: Path) -> dict[str, Path]:
    """The files that list the ids of each split. VOC's lists per class, such as `car_val`, are left out."""
    lists = {file.stem: file for file in files_with_suffix(folder, ".txt")}
    return {name: file for name, file in lists.items() if name.partition("_")[2] not in lists}


def read_ids(split_list: Path) -> list[str]:
    return list(dict.fromkeys(parse_lines(split_list, lambda line: without_ending(line.replace("\\", "/")))))


def splits_by_id(lists: Mapping[str, Path]) -> defaultdict[str, tuple[str, ...]]:
    """For each picture's id, the splits whose lists hold it."""
    splits: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
    for split, file in lists.items():
        for name in read_ids(file):
            splits[name] += (split,)
    return splits
