"""`dpm3d detect`: find objects in pictures and videos."""

import logging
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from dpm3d.cli import options
from dpm3d.cli.progress import counting
from dpm3d.errors import InputError
from dpm3d.io.text_tables import printable

if TYPE_CHECKING:
    from dpm3d.batch.running import Batch

_INPUT_PANEL = "Other inputs and formats"
_VIDEO_PANEL = "Video and tracking"
_log = logging.getLogger(__name__)


def detect(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A model file, a voc-release5 .mat, all, or a class of it such as car. Commas join several.",
        ),
    ],
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Pictures, folders, .txt lists of pictures, videos or data sets."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv file, a COCO .json file, or a folder of KITTI files.",
            show_default="CSV on standard output",
        ),
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Write each picture or video here with its detections drawn.")
    ] = None,
    draw_parts: Annotated[bool, Option("--draw-parts", help="Draw the objects' parts too.")] = False,
    main: Annotated[
        bool,
        Option(
            "--main", help="Give exactly one answer for each picture: its main object, however low the score."
        ),
    ] = False,
    threshold: Annotated[
        float | None,
        Option(
            metavar="T",
            help="The minimum score to report. --threshold=-inf gives the long list that AP needs.",
            show_default="the model's",
        ),
    ] = None,
    fast: options.Fast = False,
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    angle_step: options.AngleStep = None,
    coarse_to_fine: options.CoarseToFine = False,
    camera: options.Camera = None,
    length: options.Length = None,
    sharpen: options.Sharpen = True,
    track: Annotated[
        bool,
        Option(
            "--track",
            help="Follow objects through a video or a folder of frames, with steady headings.",
            rich_help_panel=_VIDEO_PANEL,
        ),
    ] = False,
    tracks: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Track, and write a .csv with a row for each track.",
            rich_help_panel=_VIDEO_PANEL,
        ),
    ] = None,
    stride: Annotated[
        int, Option(metavar="N", help="Search only every Nth frame.", rich_help_panel=_VIDEO_PANEL)
    ] = 1,
    fps: Annotated[
        float | None,
        Option(
            metavar="N",
            help="The frame rate of a folder of frames, which gives their times.",
            rich_help_panel=_VIDEO_PANEL,
        ),
    ] = None,
    split: Annotated[
        str | None,
        Option(
            help="The split of a data set.",
            show_default="its standard test split",
            rich_help_panel=_INPUT_PANEL,
        ),
    ] = None,
    boxes: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Do not search: give the viewpoint of each box in this file, of any known format.",
            rich_help_panel=_INPUT_PANEL,
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option(
            help="csv, coco, coco-results, kitti, bop, mot or voc-results.",
            show_default="by ending",
            rich_help_panel=_INPUT_PANEL,
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Find objects in pictures or videos, and say which way they face.

    Goes on past a picture that it cannot read, and then exits with 1.
    With -o, the same command goes on where an interrupted one stopped.

    \b
    dpm3d detect all photo.jpg --draw out
    dpm3d detect car listings/ --main -o views.csv
    dpm3d detect car,person photos/ -o found.csv
    dpm3d detect car street.mp4 --track -o frames.csv --draw out
    dpm3d detect car photos/ --boxes yolo.csv -o viewpoints.csv
    dpm3d detect car photo.jpg --camera 720,720,610,175 --length 4.2
    """
    from dpm3d.batch.drawings import Drawings
    from dpm3d.batch.given_boxes import GivenBoxes
    from dpm3d.batch.inputs import is_list, read_inputs
    from dpm3d.batch.journal import open_journal
    from dpm3d.batch.outputs import ResultsOutput
    from dpm3d.batch.pose_checks import check_pose_inputs
    from dpm3d.batch.running import Batch, has_video
    from dpm3d.batch.sequences import as_frames, sequence_path
    from dpm3d.batch.tracking import Tracking, check_table_file
    from dpm3d.datasets.dataset import path_of
    from dpm3d.datasets.formats import mot
    from dpm3d.detector import SearchOptions, load, model_paths, tracking_options
    from dpm3d.tracking.sources import check_sampling

    search = SearchOptions(
        main=main,
        threshold=threshold,
        fast=fast,
        min_size=min_size,
        max_size=max_size,
        angle_step=angle_step,
        coarse_to_fine=coarse_to_fine,
    )
    search.update(options.pose_options(camera, length, sharpen))
    if boxes and (threshold, min_size, max_size, stride) != (None, None, None, 1):
        raise InputError(
            "--boxes reports every given box, so it takes no --threshold, --min-size, --max-size or --stride"
        )
    if main and (boxes, threshold, min_size, max_size) != (None,) * 4:
        raise InputError(
            "--main always gives one answer, so it takes no --boxes, --threshold, --min-size or --max-size"
        )
    if draw_parts and not draw:
        raise InputError("--draw-parts needs --draw and a folder")
    if format and not output:
        raise InputError("--format needs -o; standard output is always CSV")
    check_sampling(fps, stride)

    batch = Batch(load(model), search, stride=stride)
    pictures = read_inputs(inputs, split, batch.fail)
    if not pictures:
        raise Exit(1)
    if fps and has_video(pictures):
        raise InputError("--fps is for folders of frames; a video has its own times")
    sources = [*model_paths(model), *inputs, *map(Path, filter(None, [boxes, camera]))]
    sources += (files := [path_of(picture) for picture in pictures])
    unreadable = batch.failures
    given = batch.given = GivenBoxes.read(boxes, pictures) if boxes else None
    if given and given.has_tracks:
        _log.info("Following the tracks of %s.", boxes)
        batch.tracking = Tracking(batch.detector.models, associates=False)
    elif track or tracks or format == "mot":
        search = batch.options = search if given else tracking_options(search)
        batch.tracking = Tracking(
            batch.detector.models, drops_flickers=not (given or main), has_weak=search.get("weak", False)
        )
    if are_frames := bool(batch.tracking or fps or stride > 1):
        pictures = as_frames(pictures, fps, stride, keep_order=any(map(is_list, inputs)))
    if given:
        given.warn_of_other_labels(batch.detector.labels)
        pictures = given.among(pictures) if are_frames else given.inputs
    check_pose_inputs(batch.detector, search, pictures, format)
    if format == "mot":
        mot.check_sequence_count(len(set(map(sequence_path, pictures))))
    total = None if has_video(pictures) else len(pictures)
    sink = ResultsOutput(
        output,
        format,
        overwrite,
        are_frames or total is None,
        pictures if given else None,
        bool(batch.tracking),
    )
    sink.check(sources)
    if tracks:
        check_table_file(tracks, output, sources, overwrite)
    if draw:
        batch.drawings = Drawings.prepare(draw, files, overwrite, draw_parts)

    with ExitStack() as stack:
        if (resumable := output or tracks) and total != 1:
            settings = batch.detector.labels, search, bool(draw), bool(batch.tracking)
            batch.journal = stack.enter_context(open_journal(resumable, model_paths(model), settings))
        rows_on_terminal = output is None and sys.stdout.isatty()
        batch.on_searched = stack.enter_context(counting(total, bar=not rows_on_terminal))
        results = stack.enter_context(closing(batch.results(pictures, threads, cluster)))
        written = sink.write(results, is_complete=lambda: not batch.failures)
        if batch.tracking and tracks:
            batch.tracking.save_table(tracks, not batch.failures, overwrite)
    _conclude(batch, len(pictures) + unreadable, written, draw)


def _conclude(batch: Batch, inputs: int, output: Path | None, draw: Path | None) -> None:
    places = " and ".join(str(place) for place in (output, draw) if place)
    if places and (output or batch.detections or batch.failures < inputs):
        _log.info("Wrote %d detection%s to %s.", batch.detections, "s" * (batch.detections != 1), places)
    for line in batch.tracking.table.counts() if batch.tracking else ():
        _log.info("%s", printable(line))
    if batch.failures:
        if inputs > 1:
            _log.error("%d of %d inputs could not be used; they are named above", batch.failures, inputs)
        raise Exit(1)
