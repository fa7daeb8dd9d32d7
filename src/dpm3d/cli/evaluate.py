"""`dpm3d eval`: score results against the truth."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dpm3d.errors import InputError

if TYPE_CHECKING:
    from dpm3d.datasets import Dataset

_SCORING = "Scoring"


def evaluate(
    truth: Annotated[Path, Argument(help="The labels, in any known format.")],
    detections: Annotated[str, Argument(help="The results, in any known format.")],
    split: Annotated[
        str | None, Option(help="The split of the truth.", show_default="its standard test split")
    ] = None,
    label: Annotated[str | None, Option(help="Score only this label.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    report: Annotated[
        Path | None, Option(help="Also write an HTML page with curves and the worst mistakes.")
    ] = None,
    protocol: Annotated[
        str | None,
        Option(
            help="voc07, voc12, pascal3d or kitti.",
            show_default="that of the truth's benchmark, else voc12",
            rich_help_panel=_SCORING,
        ),
    ] = None,
    bins: Annotated[int, Option(help="View bins for AVP, PEAP and MPPE.", rich_help_panel=_SCORING)] = 8,
    symmetry: Annotated[
        int, Option(help="N for an object that looks alike every 360/N degrees.", rich_help_panel=_SCORING)
    ] = 1,
    overlap: Annotated[
        float | None,
        Option(
            help="The overlap that a match needs.", show_default="the protocol's", rich_help_panel=_SCORING
        ),
    ] = None,
) -> None:
    """Score detections and their viewpoints against the truth.

    \b
    dpm3d eval labels.csv found.csv
    dpm3d eval VOC2007 found.csv --label car --bins 4 --report report.html
    dpm3d eval kitti results/ --label car --json
    """
    from dpm3d import datasets, metrics
    from dpm3d.files import check_output
    from dpm3d.metrics.evaluation import check_settings

    check_settings(protocol, bins, symmetry, overlap)
    if report:
        check_output(report, [truth, detections])
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report}: end the report's name with .html")
    labelled = datasets.load_dataset(truth, split or datasets.default_split(truth, "test"))
    if label is not None:
        labelled.require_label(label)
    found = _load_detections(detections, labelled)
    evaluation = metrics.evaluate(
        labelled, found, protocol=protocol, label=label, bins=bins, symmetry=symmetry, overlap=overlap
    )
    print(evaluation.to_json() if as_json else evaluation.table())
    if report:
        from dpm3d.report.html import write_report

        write_report(evaluation, report)


def _load_detections(detections: str, truth: "Dataset") -> "Dataset":
    from dpm3d.datasets import load_results

    return load_results(detections, truth)
