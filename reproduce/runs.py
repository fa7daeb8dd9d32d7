"""One model to train, and the user's choice among a recipe's models."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, Literal, Self, get_args

from dpm3d import InputError
from dpm3d.model.model import Appearance
from dpm3d.training.config import FeatureKind
from dpm3d.training.methods import METHODS, MethodName

Training = Literal["real", "mixed"]
_NAMES = {
    "method": tuple(METHODS),
    "appearance": get_args(Appearance),
    "training": get_args(Training),
    "features": get_args(FeatureKind),
}


@dataclass(frozen=True, kw_only=True)
class Run:
    """None leaves a setting to dpm3d."""

    method: MethodName
    views: int | None = None
    parts: int | None = None
    appearance: Appearance | None = None
    features: FeatureKind | None = None
    """By default the papers' HOG."""
    training: Training | None = None
    """Photos alone, or photos and renderings. By default only the 3D methods mix."""
    photos: int | None = None
    """Learn from only so many pictures of the object."""
    label: str = ""

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def needs_meshes(self) -> bool:
        return METHODS[self.method].is_3d or self.training == "mixed"

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.settings.items())


@dataclass(frozen=True)
class Choice:
    """The values asked for, by setting. They pick among a recipe's runs, and fill in what it leaves open."""

    values: Mapping[str, Sequence[Any]]

    @classmethod
    def parse(cls, **lists: str) -> Self:
        """From values with commas between them. An empty text chooses nothing."""
        return cls(
            {
                name: [parse_setting(name, each) for each in text.split(",")]
                for name, text in lists.items()
                if text
            }
        )

    def variants(self, run: Run) -> list[Run]:
        stated = run.settings
        if any(stated[name] not in values for name, values in self.values.items() if name in stated):
            return []
        unstated = {name: values for name, values in self.values.items() if name not in stated}
        return [
            replace(run, **dict(zip(unstated, each, strict=True))) for each in product(*unstated.values())
        ]


def parse_setting(name: str, text: str) -> Any:
    if name in _NAMES:
        if text not in _NAMES[name]:
            raise InputError(f"unknown {name} '{text}'; choose from {', '.join(_NAMES[name])}")
        return text
    if not text.isdecimal():
        raise InputError(f"{name} must be a whole number, not '{text}'")
    return int(text)
