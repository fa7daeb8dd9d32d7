"""A run's confusion matrix and precision-recall curves, as in López's Figs. 4 to 6."""

from pathlib import Path

from dpm3d.metrics.curves import ranked_curve
from dpm3d.metrics.results import LabelResult, figure_text
from dpm3d.visualization.charts import confusion_chart, curves_chart
from reproduce.runs import Run


def save_charts(result: LabelResult, run: Run, folder: Path) -> None:
    right = result.views.right
    curves = {
        f"detection, AP {figure_text(result.ap)}": result.curve,
        f"pose, PEAP {figure_text(result.peap)}": ranked_curve(
            result.matches, right, right, result.views.judged
        ),
    }
    name = "-".join(
        f"{value}{setting}" if isinstance(value, int) else value for setting, value in run.settings.items()
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}-confusion.svg").write_bytes(confusion_chart(result))
    (folder / f"{name}-curves.svg").write_bytes(curves_chart(curves))
