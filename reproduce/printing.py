"""Our figures beside the paper's."""

from collections.abc import Sequence

from dpm3d.io.text_tables import text_table
from dpm3d.metrics.results import HEADLINES, LabelResult, figure_text
from reproduce.experiment import Experiment
from reproduce.tables import Published

type Row = dict[str, object]
"""Cells by the titles of their columns."""

_AP_RULES = {"ap_voc07": "AP 11pt", "ap_voc12": "AP area"}


def beside(ours: float | None, published: str | None) -> str:
    return figure_text(ours) + (f" ({published})" if published else "")


def figures_of(result: LabelResult, names: Sequence[str]) -> dict[str, float | None]:
    return {name: getattr(result, name) for name in names}


def cells(figures: dict[str, float | None], published: Published) -> Row:
    """A paper does not say which rule its AP follows, so it stands beside both."""
    return {
        (HEADLINES | _AP_RULES).get(name, name): beside(
            ours, published.get("ap" if name in _AP_RULES else name)
        )
        for name, ours in figures.items()
    }


def report(experiment: Experiment, rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(title for row in rows for title in row))
    table = text_table([columns, *([row.get(title, "") for title in columns] for row in rows)])
    ours = f"Ours are on {experiment.source.path}."
    if experiment.table.published:
        ours += " The paper's are in brackets."
    if experiment.table.charts:
        ours += f" Charts are in {experiment.lab.work / experiment.table.charts}."
    return "\n".join([experiment.table.title, ours, "", table, "", experiment.table.note]).rstrip()
