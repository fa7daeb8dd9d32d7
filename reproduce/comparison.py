"""The usual recipe: train each run of the table, test it, and average over the labels."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from statistics import fmean

from dpm3d.metrics.results import figure_text
from reproduce.experiment import Entry, Experiment
from reproduce.printing import Row, cells, figures_of
from reproduce.tables import MEAN, Published


def compare(experiment: Experiment) -> Iterator[Row]:
    names = experiment.table.figures
    for run, group in groupby(experiment.entries(), lambda entry: replace(entry.run, label=MEAN)):
        entries = list(group)
        figures = [figures_of(experiment.result(entry), names) for entry in entries]
        for entry, own in zip(entries, figures, strict=True):
            yield entry.run.settings | cells(own, entry.published)
        if len(entries) > 1 or entries[0].published_mean:
            means = {name: _mean([own[name] for own in figures]) for name in names}
            yield run.settings | cells(means, _published_mean(entries))


def _mean(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return fmean(known) if len(known) == len(figures) else None


def _published_mean(entries: list[Entry]) -> Published:
    """Over the same labels as ours where the paper gives each, and otherwise over all of its own."""
    return {**entries[0].published_mean} | {
        name: figure_text(fmean(float(entry.published[name]) for entry in entries))
        for name in entries[0].published
        if all(name in entry.published for entry in entries)
    }
