import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.datasets import Dataset, Picture, default_split, load_dataset, save_dataset
from dpm3d.datasets.formats.csv_format import CsvWriter
from dpm3d.errors import InputError
from dpm3d.structures.objects import Objects

HEADER = "image,label,x1,y1,x2,y2,azimuth\n"
CLEAN = HEADER + "in/a.jpg,car,10.5,20,1250.25,60.125,330\nin/é b.jpg,,,,,,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25").replace(".125", ",125")


def read(folder, text, split=None, encoding="utf-8"):
    (folder / "data.csv").write_bytes(text.encode(encoding))
    return load_dataset(folder / "data.csv", split)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "My cars, 2024;;\n;;;\n\n" + SEMICOLONS + ";;;;;;\n",
        SEMICOLONS.replace("1250,25", "1.250,25"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1250.25", '"1,250.25"'),
        CLEAN.replace(HEADER, " Image , LABEL ,X1,Y1,X2,Y2, Azimuth ,Notes,\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("in/a", "./in//a"),
        CLEAN.replace(",,,,,,", ""),
        CLEAN.replace("330", "-30"),
        CLEAN.replace("330", "690°"),
        CLEAN + HEADER,
    ],
)
def test_a_spreadsheets_file_reads_as_the_clean_one(tmp_path, text):
    first, second = read(tmp_path, text)
    assert (first.path, second.path) == (tmp_path / "in/a.jpg", tmp_path / "in/é b.jpg")
    assert first.objects.boxes.tolist() == [[10.5, 20, 1250.25, 60.125]]
    assert (first.objects.azimuths.tolist(), len(second.objects)) == ([330], 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + 'a.jpg,car,1,2,"1,250",4,0', "line 2: in '1,250', ',' could mark decimals or thousands"),
        (HEADER.replace(",", ";") + "a.jpg;car;1,5;2;1.250;4;0", "line 2: in '1.250'"),
        (HEADER + "\na.jpg,car,1,5,2,30,40,90", "line 3: 8 cells under a header of 7"),
        (HEADER + 'a.jpg,"car,1,2,3,4,0\nb.jpg,car,1,2,3,4,0', "line 2: .*quotation marks"),
        (HEADER + "a.jpg,car,1,2", "line 2: x2 must be a number"),
        (HEADER + "a.jpg,,1,2,3,4,0", "line 2: the label is missing"),
        (HEADER + ",car,1,2,3,4,0", "line 2: the image is missing"),
        ("image,label,x,y,x2,y2\n", "lacks x1, y1"),
        ("image,label,x1,y1,x2,y2,X1\n", "two columns are named 'x1'"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(InputError, match="save it again as UTF-8"):
        read(tmp_path, CLEAN, encoding=encoding)


def test_view_names_are_coarse_and_blanks_unknown(tmp_path):
    rows = "".join(f"a.jpg,car,1,2,3,4,{view}\n" for view in ("Front Left", "back", "", "12"))
    (picture,) = read(tmp_path, HEADER + rows)
    np.testing.assert_array_equal(picture.objects.azimuths, [45, 180, np.nan, 12])
    assert picture.objects.azimuth_tolerances.tolist() == [45, 45, 0, 0]


def test_a_split_column_selects_rows(tmp_path):
    text = "image,label,x1,y1,x2,y2,split\na.jpg,car,1,2,3,4,Train\nb.jpg,,,,,,val\n"
    assert [picture.name for picture in read(tmp_path, text, "TRAIN")] == ["a.jpg"]
    assert default_split(tmp_path / "data.csv", "test") == "val"


def test_a_folder_stands_for_its_labels_csv(tmp_path):
    (tmp_path / "labels.csv").write_text("image,label,x1,y1,x2,y2,split\na.jpg,car,1,2,3,4,train\nb.jpg\n")
    assert (len(load_dataset(tmp_path)), len(load_dataset(tmp_path, "train"))) == (2, 1)


def test_a_folder_of_splits_gives_each_object_once(tmp_path):
    for split, names in {"train": "a", "val": "b", "trainval": "ab", "test": "c"}.items():
        (tmp_path / f"{split}.csv").write_text(HEADER + "".join(f"{name},car,1,2,3,4,0\n" for name in names))
    assert {picture.name: len(picture.objects) for picture in load_dataset(tmp_path)} == dict.fromkeys(
        "abc", 1
    )


def test_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    @given(st.text("=+-@'\",;é1", min_size=1, max_size=4))
    def round_trip(text):
        objects = Objects([[-1, 2, 3, 4]], text, instances=text)
        save_dataset(Dataset((Picture(text, tmp_path / text, objects),)), tmp_path / "out.csv")
        _, (image, label, x1, *_, instance) = csv.reader(
            io.StringIO((tmp_path / "out.csv").read_text("utf-8"))
        )
        assert not any(cell[0] in "=+-@" for cell in (image, label, instance)) and x1 == "-1"
        (picture,) = load_dataset(tmp_path / "out.csv")
        assert (picture.name, picture.objects.labels[0], picture.objects.instances[0]) == (text,) * 3

    round_trip()


def test_streamed_rows_lead_from_the_files_folder(tmp_path):
    stream = io.StringIO()
    writer = CsvWriter(stream, tmp_path / "out")
    writer.write_header()
    writer.write(Picture("a", tmp_path / "a.jpg", Objects([[1, 2, 3, 100 / 3]], "car", 0.5, 0)))
    writer.write(Picture("b", tmp_path / "out/b.jpg"))
    assert stream.getvalue().splitlines() == [
        "image,label,x1,y1,x2,y2,score,azimuth,azimuth_confidence,elevation,"
        "view,roll,x,y,z,qw,qx,qy,qz,size_x,size_y,size_z",
        "../a.jpg,car,1,2,3,33.3333,0.5,0,,,front" + "," * 11,
        "b.jpg" + "," * 21,
    ]
