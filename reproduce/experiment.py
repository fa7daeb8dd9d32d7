"""A recipe's table, cut down to what the user asked for and the data allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dpm3d import Dataset, InputError
from dpm3d.metrics.results import LabelResult
from reproduce.charts import save_charts
from reproduce.lab import Lab, Material, log
from reproduce.runs import Choice, Run
from reproduce.sources import Meshes, Photos
from reproduce.tables import MEAN, Published, Table


class Entry(NamedTuple):
    run: Run
    material: Material
    published: Published
    published_mean: Published
    """Over all the paper's labels."""


@dataclass(frozen=True)
class Experiment:
    table: Table
    lab: Lab
    source: Photos | Meshes
    choice: Choice
    labels: Sequence[str] = ()
    """By default those of the paper that the data has."""
    others: Sequence[Photos] = ()
    """More data to train on, for the one recipe that takes it."""

    @property
    def test(self) -> Dataset:
        return self.source.test

    def entries(self) -> list[Entry]:
        entries = list(self._entries())
        if not entries:
            raise InputError("none of this recipe's runs is left; its table in reproduce/papers lists them")
        return entries

    def result(self, entry: Entry) -> LabelResult:
        result = self.lab.result(self.table, entry.run, entry.material, self.test)
        if self.table.charts:
            save_charts(result, entry.run, self.lab.work / self.table.charts)
        return result

    def _entries(self) -> Iterator[Entry]:
        labels = self._labels()
        choice = (
            Choice({"photos": self.table.photos, **self.choice.values}) if self.table.photos else self.choice
        )
        for row, published in self.table.rows.items():
            for variant in choice.variants(row):
                for label in labels:
                    run, material = replace(variant, label=label), self.source.material(label)
                    if self.table.spreads_photos:
                        material = replace(material, spread_over=run.views)
                    if run.photos == 0 and not run.needs_meshes:
                        continue
                    if run.needs_meshes and not material.meshes:
                        log.warning("Leaving out %s: --cad has no folder '%s'.", run, label)
                    else:
                        yield Entry(run, material, published.get(label, {}), published.get(MEAN, {}))

    def _labels(self) -> list[str]:
        present = [label.casefold() for label in self.source.labels]
        asked = [label.casefold() for label in self.labels]
        chosen = asked or [label for label in self.table.labels if label in present]
        if not chosen or not set(chosen) <= set(present):
            raise InputError(f"{self.source.path}: choose --labels from {', '.join(present)}")
        return chosen
