"""`dpm3d eval`: score results, or a model, against the truth."""

import logging
import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dpm3d.cli import options
from dpm3d.cli.progress import tracking
from dpm3d.errors import InputError

if TYPE_CHECKING:
    from dpm3d.datasets import Dataset
    from dpm3d.detector import Detector, SearchOptions
    from dpm3d.metrics import Evaluation
    from dpm3d.model.model import Model

_SCORING = "Scoring"
_log = logging.getLogger(__name__)


def evaluate(
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The labels, in any known format.")],
    scored: Annotated[
        str,
        Argument(
            metavar="DETECTIONS|MODEL", help="Results in any known format, or a model to run on the pictures."
        ),
    ],
    split: Annotated[
        str | None, Option(help="The split of the truth.", show_default="its standard test split")
    ] = None,
    label: Annotated[
        str | None, Option(help="Score only this label of the truth.", show_default="all, or the model's")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Also write an HTML page with curves and the worst mistakes."),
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
        int | None,
        Option(
            help="N for an object that looks alike every 360/N degrees.",
            show_default="1, or the model's",
            rich_help_panel=_SCORING,
        ),
    ] = None,
    overlap: Annotated[
        float | None,
        Option(help="The IoU that a match needs.", show_default="the protocol's", rich_help_panel=_SCORING),
    ] = None,
    fast: options.Fast = False,
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    angle_step: options.AngleStep = None,
    coarse_to_fine: options.CoarseToFine = False,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Score detections or a model, boxes and viewpoints, against the truth.

    \b
    dpm3d eval test.csv cow.safetensors
    dpm3d eval VOC2007 found.csv --label car --bins 4 --report report.html
    dpm3d eval kitti results/ --label car --json
    """
    from dpm3d import datasets, metrics
    from dpm3d.datasets.plausibility import require_stated_sizes
    from dpm3d.io.overwriting import claim_file
    from dpm3d.io.records import record_output
    from dpm3d.metrics.evaluation import check_settings

    search: SearchOptions = {
        "fast": fast,
        "min_size": min_size,
        "max_size": max_size,
        "angle_step": angle_step,
        "coarse_to_fine": coarse_to_fine,
    }
    detector = _named_detector(scored)
    if symmetry is None:
        symmetry = detector.model.symmetry if detector else 1
    check_settings(protocol, bins, symmetry, overlap)
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report}: end the report's name with .html")
        claim_file(report, overwrite, [truth, scored])
    labelled = datasets.load_split(truth, "test", split)
    if detector:
        label = label or detector.model.label
        labelled.require_label(label)
        require_stated_sizes(labelled)
        found = replace(_detections_as(label, detector, labelled, search, threads, cluster), source=scored)
    else:
        found = datasets.load_results(scored, labelled)
        if any(search.values()):
            raise InputError(f"{scored}: holds finished results, and the search options are for a model")
    evaluation = metrics.evaluate(
        labelled,
        found,
        protocol=protocol,
        label=label,
        bins=bins,
        symmetry=symmetry,
        overlap=overlap,
        threshold=detector.model.threshold if detector else None,
    )
    if detector:
        evaluation = _noting_training_pictures(evaluation, detector.model)
    print(evaluation.to_json() if as_json else evaluation.table())
    if report:
        from dpm3d.visualization.html_report import write_report

        write_report(evaluation, report)
        record_output(report)


def _named_detector(name: str) -> "Detector | None":
    """None where the name can only mean results, which then explain their own faults."""
    from dpm3d.datasets import is_dataset

    if is_dataset(name) or Path(name).suffix.lower() in (".txt", ".xml"):
        return None
    from dpm3d.detector import load, model_paths

    try:
        model_paths(name)
    except InputError:
        return None
    return load(name)


def _detections_as(
    label: str,
    detector: "Detector",
    truth: "Dataset",
    search: "SearchOptions",
    threads: int | None,
    cluster: str | None,
) -> "Dataset":
    """The high-recall list of each picture, under the truth's name for what the model finds."""
    import numpy as np

    from dpm3d.batch.whole_dataset import detect_pictures
    from dpm3d.datasets import Dataset

    if label.casefold() != detector.model.label.casefold():
        _log.info("Scoring what the %r model finds as %r.", detector.model.label, label)
    search = {**search, "threshold": -math.inf}
    results = detect_pictures(detector, truth, threads=threads, cluster=cluster, **search)
    with closing(results), tracking(results, len(truth)) as pictures:
        labels = np.array(label)
        return Dataset(
            tuple(replace(each, objects=replace(each.objects, labels=labels)) for each in pictures)
        )


def _noting_training_pictures(evaluation: "Evaluation", model: "Model") -> "Evaluation":
    from dpm3d.datasets.fingerprints import count_trained_on

    if not (count := count_trained_on(model.card, evaluation.truth)):
        return evaluation
    note = (
        f"The model was trained on {count} of these {len(evaluation.truth)} pictures, "
        "so the figures are better than it will do on new ones."
    )
    _log.warning("%s", note)
    return replace(evaluation, notes=(note, *evaluation.notes))
