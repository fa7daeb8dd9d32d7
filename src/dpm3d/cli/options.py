"""Options that several commands share."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from dpm3d.errors import InputError

if TYPE_CHECKING:
    from dpm3d.detector import SearchOptions

SEARCH_PANEL = "Search"
POSE_PANEL = "Pose in metres"
WORK_PANEL = "Cores and machines"

Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Also replace files that dpm3d did not write, or that were edited since."),
]
OneClass = Annotated[
    str | None, Option("--label", metavar="NAME", help="One class of a model that has several.")
]
Threads = Annotated[
    int | None,
    Option(
        "--threads", metavar="N", help="Threads to use.", show_default="all cores", rich_help_panel=WORK_PANEL
    ),
]
Cluster = Annotated[
    str | None,
    Option(
        "--cluster",
        metavar="ADDRESS",
        help="Spread the work over the workers of this Dask scheduler.",
        rich_help_panel=WORK_PANEL,
    ),
]
Fast = Annotated[
    bool, Option("--fast", help="Prune the search with the model's cascade.", rich_help_panel=SEARCH_PANEL)
]
MinSize = Annotated[
    float | None,
    Option(
        "--min-size",
        metavar="PX",
        help="The minimum longer side of a box. Pictures are enlarged if need be.",
        rich_help_panel=SEARCH_PANEL,
    ),
]
MaxSize = Annotated[
    float | None,
    Option(
        "--max-size", metavar="PX", help="The maximum longer side of a box.", rich_help_panel=SEARCH_PANEL
    ),
]
AngleStep = Annotated[
    float | None,
    Option(
        "--angle-step",
        metavar="DEG",
        help="Degrees between the views that a continuous 3D model tries.",
        rich_help_panel=SEARCH_PANEL,
    ),
]
CoarseToFine = Annotated[
    bool,
    Option(
        "--coarse-to-fine",
        help="Search with twelve views, and try the others only at the hits.",
        rich_help_panel=SEARCH_PANEL,
    ),
]
Camera = Annotated[
    str | None,
    Option(
        "--camera",
        metavar="FX,FY,CX,CY|FILE",
        help="In pixels, or a KITTI, BOP or OpenCV calibration file. A data set brings its own.",
        rich_help_panel=POSE_PANEL,
    ),
]
Sharpen = Annotated[
    bool,
    Option(
        "--sharpen/--no-sharpen",
        help="With a model of one mesh, align that mesh with the picture.",
        rich_help_panel=POSE_PANEL,
    ),
]
Length = Annotated[
    list[str] | None,
    Option(
        "--length",
        metavar="METRES",
        help="The object's longest side. With several classes, repeat it as LABEL=METRES.",
        show_default="from the meshes or the labels",
        rich_help_panel=POSE_PANEL,
    ),
]


def pose_options(camera: str | None, lengths: list[str] | None, sharpen: bool) -> SearchOptions:
    from dpm3d.datasets.calibration_files import as_calibration

    calibration = None if camera is None else as_calibration(camera)
    return {"camera": calibration, "length": parse_lengths(lengths), "sharpen": sharpen}


def parse_lengths(texts: list[str] | None) -> float | dict[str, float] | None:
    try:
        if len(texts := texts or []) == 1 and "=" not in texts[0]:
            return float(texts[0])
        return {
            label.strip(): float(metres) for label, metres in (text.rsplit("=", 1) for text in texts)
        } or None
    except ValueError:
        raise InputError(f"--length takes metres, as 4.2 or car=4.2, not '{' '.join(texts or ())}'") from None
