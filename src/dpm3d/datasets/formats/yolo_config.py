"""What describes a YOLO data set: Ultralytics' `data.yaml`, Darknet's `obj.data`, or a list of names."""

from dataclasses import dataclass, field
from pathlib import Path

from dpm3d.datasets.layout import Layout, label_folders, split_folders
from dpm3d.datasets.reading import error_context, files_with_suffix, parse_lines, read_head, read_text
from dpm3d.errors import InputError

_SPLIT_KEYS = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}
_NAME_LISTS = ("classes.txt", "*.names", "_darknet.labels")


@dataclass(frozen=True)
class YoloConfig:
    file: Path
    names: dict[int, str]
    entries: dict[str, list[str]] = field(default_factory=dict)
    """For each split, its folders or list files as they are written."""
    prefix: str = ""
    """The folder that the entries start at, which is often on another machine."""
    has_keypoints: bool = False


def find_config(path: Path) -> Path | None:
    described = [file for suffix in (".yaml", ".yml", ".data") for file in files_with_suffix(path, suffix)]
    if not path.is_dir():
        return next(iter(described or _name_lists(path.parent, path.name)), None)
    described = [file for file in described if _describes(file)]
    usual = [file for file in described if file.stem in ("data", "dataset")]
    starts = (path, *split_folders(path))
    lists = (file for start in starts for own in (start, *label_folders(start)) for file in _name_lists(own))
    return next(iter(usual or described or lists), None)


def _describes(file: Path) -> bool:
    if file.suffix.lower() == ".data":
        return "names=" in read_head(file).replace(" ", "")
    return file.stem in ("data", "dataset") or "names:" in read_head(file)


def _name_lists(folder: Path, only: str = "*") -> list[Path]:
    return [file for name in _NAME_LISTS for file in sorted(folder.glob(name)) if only in ("*", file.name)]


def read_config(file: Path) -> YoloConfig:
    if file.suffix.lower() in (".yaml", ".yml"):
        return _read_yaml(file)
    return _read_darknet(file) if file.suffix.lower() == ".data" else YoloConfig(file, _read_names(file))


def _read_names(file: Path) -> dict[int, str]:
    """A blank line takes a number too, as in labelImg."""
    return {number: name for number, name in enumerate(read_text(file).splitlines()) if name.strip()}


def _read_darknet(file: Path) -> YoloConfig:
    pairs = parse_lines(file, lambda line: line.partition("="))
    settings = {key.strip(): value.strip() for key, _, value in pairs}
    with error_context(file):
        if not (found := Layout().resolve([file.parent], settings["names"])):
            raise ValueError(f"its names are not at '{settings['names']}'")
    return YoloConfig(file, _read_names(found[0]), _entries(dict(settings)))


def _read_yaml(file: Path) -> YoloConfig:
    import yaml

    try:
        with error_context(file):
            # Every scalar stays text, so that a label such as `no` or `1.10` is not changed.
            settings = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file}: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict) or not isinstance(listed := settings.get("names"), list | dict):
        raise InputError(f"{file}: must list the labels under 'names'")
    with error_context(file):
        numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
        names = {int(number): str(name) for number, name in numbered}
    return YoloConfig(file, names, _entries(settings), str(settings.get("path", "")), "kpt_shape" in settings)


def _entries(settings: dict[str, object]) -> dict[str, list[str]]:
    entries = {}
    for split, keys in _SPLIT_KEYS.items():
        stated = (settings[key] for key in keys if settings.get(key) not in (None, "", [], "null", "~"))
        if value := next(stated, None):
            entries[split] = [
                str(own).replace("\\", "/") for own in (value if isinstance(value, list) else [value])
            ]
    return entries
