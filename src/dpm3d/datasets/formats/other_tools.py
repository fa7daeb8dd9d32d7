"""Files that are not read, known well enough to say what to export instead."""

from pathlib import Path

from dpm3d.datasets.reading import read_head
from dpm3d.errors import InputError

_BY_CONTENT = (
    (("region_shape_attributes",), "VIA's CSV", "choose 'Export Annotations (COCO format)'"),
    (('"shape_attributes"',), "VIA's JSON", "choose 'Export Annotations (COCO format)'"),
    (('"_via_',), "a VIA project", "choose 'Export Annotations (COCO format)'"),
    (("original_width",), "a Label Studio export", "export it as COCO"),
    (('"annotations"', '"result"'), "a Label Studio export", "export it as COCO"),
    (('"annotations"', '"coordinates"'), "CreateML's JSON", "export it as COCO or Pascal VOC"),
    (('"classTitle"',), "Supervisely's JSON", "export it as COCO"),
    (('"data_row"',), "a Labelbox export", "convert it to COCO"),
    (('"asset"', '"regions"'), "VoTT's JSON", "export it as CSV or Pascal VOC"),
    (('"box2d"',), "Scalabel's or BDD100K's JSON", "convert it to COCO"),
    (('"categories"', '"label"', '"labels"', '"parent"'), "Datumaro's JSON", "export it as COCO"),
    (("<dataset>", "<images>"), "dlib's XML", "convert it to Pascal VOC"),
)
_BY_SUFFIX = {
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"), ("an archive", "unpack it first")),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), ("a workbook", "save it as CSV (UTF-8)")),
    **dict.fromkeys((".tfrecord", ".record"), ("a TFRecord file", "export it as COCO or CSV")),
    **dict.fromkeys((".jsonl", ".ndjson", ".manifest"), ("JSON Lines", "export it as COCO")),
}


def refuse_if_known(file: Path) -> None:
    """For a file that no reader takes."""
    head = read_head(file)
    fitting = ((kind, advice) for signs, kind, advice in _BY_CONTENT if all(sign in head for sign in signs))
    if known := _BY_SUFFIX.get(file.suffix.lower()) or next(fitting, None):
        raise InputError("{}: is {}, which is not read; {}".format(file, *known))
