"""Each recipe's runs and the paper's figures for them, as the files in papers/ state them."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from reproduce.runs import Run, parse_setting

MEAN = "mean"
type Published = Mapping[str, str]
"""A paper's figures by name, with the digits that it prints."""

_SETTINGS = {spec.name for spec in fields(Run)}


@dataclass(frozen=True)
class Table:
    title: str
    runs: str
    """A row for each model: its settings, then the paper's figures for each label and perhaps their mean."""
    published: Sequence[str] = ()
    """What the figures of a cell are. Slashes part them, and a dash is one that the paper does not give."""
    shown: Sequence[str] = ()
    """The attributes of a `LabelResult` to print, if not just the published ones."""
    protocol: str | None = None
    """By default that of the data's format."""
    bins: int | None = None
    """By default one for each view."""
    angle_step: float | None = None
    """For continuous models."""
    photos: Sequence[int] = ()
    """Each run is made with so many training photos, unless the user names others."""
    spreads_photos: bool = False
    """Whether those photos are taken evenly from the view bins, and not at random."""
    charts: str = ""
    """With a name here, each run's confusion matrix and curves are drawn into that folder of the work's."""
    note: str = ""

    @property
    def figures(self) -> Sequence[str]:
        return self.shown or self.published

    @property
    def labels(self) -> list[str]:
        return [label for label in next(iter(self.rows.values())) if label != MEAN]

    @cached_property
    def rows(self) -> dict[Run, dict[str, Published]]:
        """For each run, still without a label, the paper's figures by label."""
        header, *lines = map(str.split, self.runs.splitlines())
        rows = {}
        for line in lines:
            cells = dict(zip(header, line, strict=True))
            settings = {name: parse_setting(name, cells.pop(name)) for name in header if name in _SETTINGS}
            rows[Run(**settings)] = {label: self._figures(cell) for label, cell in cells.items()}
        return rows

    def _figures(self, cell: str) -> Published:
        pairs = zip(self.published, cell.split("/"), strict=False)
        return {name: text for name, text in pairs if text != "-"}


TABLES = {
    name: Table(**entry)
    for file in sorted(Path(__file__).with_name("papers").glob("*.toml"))
    for name, entry in tomllib.loads(file.read_text(encoding="utf-8")).items()
}
