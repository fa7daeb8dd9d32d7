"""The names that tools give to the columns of a CSV of boxes."""

from collections.abc import Mapping
from pathlib import Path

from dpm3d.datasets.formats.other_tools import refuse_if_known
from dpm3d.datasets.rows import ATTRIBUTES, POSE_NAMES, is_unknown, keyword, parse_track
from dpm3d.datasets.spreadsheet import Header, Table
from dpm3d.errors import InputError
from dpm3d.io.images import is_image_name
from dpm3d.structures.objects import NO_TRACK

CORNERS = ("x1", "y1", "x2", "y2")
BOX_SIZE = ("box_width", "box_height")
REQUIRED = ("image", "label", *CORNERS)
REVIEWED_FOR = "reviewed_for"
STATUS_COLUMNS = ("box_status", "azimuth_status", "proposed_azimuth")
"""What `dpm3d label` says of each object. They are read as extras."""
NUMERIC = (
    *CORNERS,
    *BOX_SIZE,
    "image_width",
    "image_height",
    "theta",
    *POSE_NAMES,
    *(name for name, attribute in ATTRIBUTES.items() if attribute.is_numeric),
)

_OTHER_NAMES = {
    "image": "imagepath imgpath filepath filename imagename imagefile file path img imageid",
    "label": "classname labelname class categoryname category name classid",
    "x1": "xmin minx left xtl bboxx bboxleft",
    "y1": "ymin miny top ytl bboxy bboxtop",
    "x2": "xmax maxx right xbr",
    "y2": "ymax maxy bottom ybr",
    "box_width": "bboxwidth bboxw w width",
    "box_height": "bboxheight bboxh h height",
    "image_width": "imgwidth width",
    "image_height": "imgheight height",
    "score": "confidence conf",
    "iscrowd": "isgroupof",
    "split": "subset",
}
"""In order of preference, without spaces and underscores. A bare `x` could be a corner or a centre."""
_TRACK_TITLES = ("track", "track_id", "trackid", "tracker_id")
_EXTRA = "extra:"
_NOT_EXTRA = (
    *REQUIRED,
    *BOX_SIZE,
    "score",
    "azimuth",
    "azimuth_tolerance",
    "azimuth_confidence",
    "elevation",
    REVIEWED_FOR,
)
_RETINANET = ("image", *CORNERS, "label")


def open_table(path: Path) -> Table:
    table = Table(path, _read_header_with_extras)
    if missing := table.header.missing:
        refuse_if_known(path)
        is_ambiguous = {"x", "y"} <= set(table.titles)
        raise InputError(
            f"{path}: the header must name {', '.join(REQUIRED)}; it lacks {', '.join(missing)}"
            + "; x and y could be a corner or the centre, so call a corner x1 and y1" * is_ambiguous
        )
    return table


def is_foreign(table: Table) -> bool:
    """Whether another tool wrote it."""
    return not set(REQUIRED) <= set(table.titles)


def extra_cells(cells: dict[str, str]) -> dict[str, str] | None:
    """A row's cells besides its box, label, score and viewpoint, by their columns' titles."""
    return {
        name.removeprefix(_EXTRA): cell for name, cell in cells.items() if name.startswith(_EXTRA)
    } or None


def track_name(extras: Mapping[str, str] | None) -> str | None:
    """The track of a row's extra cells, where it is a text such as `car-7` and not a number."""
    cells = {keyword(title): cell for title, cell in (extras or {}).items()}
    cell = next((cells[title] for title in _TRACK_TITLES if title in cells), "")
    return None if is_unknown(cell) or parse_track(cell.removeprefix("-")) != NO_TRACK else cell


def _read_header_with_extras(cells: list[str]) -> Header:
    header, titles = _read_header(cells), [keyword(cell) for cell in cells]
    if header.missing or header.is_data:
        return header
    taken = {header.columns.get(name) for name in _NOT_EXTRA}
    extras = {
        _EXTRA
        + (title if title in (*ATTRIBUTES, *STATUS_COLUMNS, "split", "frame", "time") else cells[at]): at
        for at, title in enumerate(titles)
        if title and at not in taken and titles.count(title) == 1
    }
    return header._replace(columns=header.columns | extras)


def _read_header(cells: list[str]) -> Header:
    titles = [keyword(cell) for cell in cells]
    known = (*REQUIRED, *ATTRIBUTES, *POSE_NAMES, "theta", "split", REVIEWED_FOR)
    columns = {name: titles.index(name) for name in known if name in titles}
    if track := next((title for title in _TRACK_TITLES if title in titles), None):
        columns["track"] = titles.index(track)
    if columns.keys() >= set(REQUIRED):
        return Header(columns, [])
    if _is_retinanet_row(cells):
        return Header({name: at for at, name in enumerate(_RETINANET)}, [], is_data=True)
    unused = {title.replace("_", ""): at for at, title in enumerate(titles) if at not in columns.values()}
    if "imageid" in unused:  # Open Images' confidence is no score
        unused.pop("confidence", None)
    for name, others in _OTHER_NAMES.items():
        title = next((title for title in (name.replace("_", ""), *others.split()) if title in unused), None)
        if title and name not in columns and not (name in BOX_SIZE and "x2" in columns):
            columns[name] = unused.pop(title)
    needed = REQUIRED[:4] if columns.keys() >= set(BOX_SIZE) else REQUIRED
    return Header(columns, [name for name in needed if name not in columns])


def _is_retinanet_row(cells: list[str]) -> bool:
    """Keras RetinaNet's files have no header. A label that is a number could be a coordinate."""
    if len(cells) != len(_RETINANET) or not is_image_name(Path(cells[0])):
        return False
    return [cell.lstrip("-").replace(".", "", 1).isdigit() for cell in cells[1:]] == [True] * 4 + [
        False
    ] or not any(cells[1:])
