"""`dpm3d eval`: score results, or a model, against the truth."""

import logging
import math
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from dpm3d.cli import options
from dpm3d.cli.progress import counted, counting
from dpm3d.errors import InputError

if TYPE_CHECKING:
    from dpm3d.datasets import Dataset
    from dpm3d.detector import Detector, SearchOptions
    from dpm3d.metrics import Evaluation
    from dpm3d.metrics.protocols import ProtocolName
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
    camera: options.Camera = None,
    length: options.Length = None,
    sharpen: options.Sharpen = True,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Score detections or a model, boxes, viewpoints and poses, against the truth.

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
    check_settings(protocol, bins, 1 if symmetry is None else symmetry, overlap)
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report}: end the report's name with .html")
        claim_file(report, overwrite, [truth, scored])
    labelled = datasets.load_split(truth, "test", split)
    models = _scored_classes(detector, labelled, label) if detector else {}
    if models:
        require_stated_sizes(labelled)
        search.update(options.pose_options(camera, length, sharpen))
        found = replace(_detections(models, labelled, search, threads, cluster), source=scored)
    else:
        found = datasets.load_results(scored, labelled)
        if any(search.values()) or camera or length or not sharpen:
            raise InputError(f"{scored}: holds finished results, and the search options are for a model")
    evaluation = metrics.evaluate(
        labelled,
        found,
        protocol=cast("ProtocolName | None", protocol),
        label=list(models) or label,
        bins=bins,
        symmetry=symmetry or {name: model.symmetry for name, model in models.items()},
        overlap=overlap,
        threshold={name: model.threshold for name, model in models.items()},
    )
    evaluation = _noting_training_pictures(evaluation, models.values())
    print(evaluation.to_json() if as_json else evaluation.table())
    if report:
        from dpm3d.visualization.html_report import write_report

        write_report(evaluation, report)
        record_output(report)


def _named_detector(name: str) -> Detector | None:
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


def _scored_classes(detector: Detector, truth: Dataset, label: str | None) -> dict[str, Model]:
    """The classes to score, by the truth's names for what they find."""
    if len({name.casefold() for name in detector.labels}) < len(detector.labels):
        raise InputError(f"scoring needs one model for each label, not {', '.join(detector.labels)}")
    if label or len(detector.models) == 1:
        model = detector[label].model if label and len(detector.models) > 1 else detector.model
        truth.require_label(label := label or model.label)
        if label.casefold() != model.label.casefold():
            _log.info("Scoring what the %r model finds as %r.", model.label, label)
        return {label: model}
    present = {name.casefold() for name in truth.labels}
    models = {model.label: model for model in detector.models if model.label.casefold() in present}
    if not models:
        truth.require_label(detector.labels[0])
    if absent := [name for name in detector.labels if name not in models]:
        _log.info("Not scored, as the truth has no such label: %s.", ", ".join(absent))
    return models


def _detections(
    models: Mapping[str, Model],
    truth: Dataset,
    search: SearchOptions,
    threads: int | None,
    cluster: str | None,
) -> Dataset:
    """The high-recall list of each picture."""
    from dpm3d.batch.whole_dataset import detect_pictures
    from dpm3d.datasets import Dataset
    from dpm3d.detector import Detector

    detector = Detector(*(replace(model, label=label) for label, model in models.items()))
    search = {**search, "threshold": -math.inf}
    results = detect_pictures(detector, truth, threads=threads, cluster=cluster, **search)
    with closing(results), counting(len(truth)) as count:
        return Dataset(tuple(counted(results, count)))


def _noting_training_pictures(evaluation: Evaluation, models: Iterable[Model]) -> Evaluation:
    from dpm3d.datasets.fingerprints import count_trained_on

    if not (count := count_trained_on([model.card for model in models], evaluation.truth)):
        return evaluation
    note = (
        f"The model was trained on {count} of these {len(evaluation.truth)} pictures, "
        "so the figures are better than it will do on new ones."
    )
    _log.warning("%s", note)
    return replace(evaluation, notes=(note, *evaluation.notes))
