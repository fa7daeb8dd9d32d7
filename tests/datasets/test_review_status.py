import numpy as np
import pytest

from dpm3d import InputError, load_dataset, save_dataset
from dpm3d.batch.inputs import read_inputs

ROWS = [
    "image,label,x1,y1,x2,y2,azimuth,box_status,azimuth_status,proposed_azimuth,reviewed_for",
    "unseen.jpg,,,,,,,,,,",
    "begun.jpg,car,1,2,30,40,90,set,set,,",
    "edited.jpg,car,1,2,30,40,,proposed,,10,car",
    "edited.jpg,car,5,6,30,40,20,set,set,,car",
    "done.jpg,car,1,2,30,40,90,accepted,set,270,car",
    "done.jpg,car,5,6,30,40,,accepted,,180,car",
    "empty.jpg,,,,,,,,,,car",
]


@pytest.mark.parametrize(
    "spelt", [str, lambda text: text.replace(",", ";").replace("box_status", "Box Status")]
)
def test_only_reviewed_pictures_and_accepted_directions_are_truth(tmp_path, caplog, spelt):
    (path := tmp_path / "labels.csv").write_text(spelt("\n".join(ROWS)))
    save_dataset(load_dataset(path), tmp_path / "converted.csv")
    assert "left out 3 of 5 pictures" in caplog.text
    for data in (load_dataset(path), load_dataset(tmp_path / "converted.csv")):
        assert [picture.name for picture in data] == ["done.jpg", "empty.jpg"]
        np.testing.assert_equal(data.pictures[0].objects.azimuths, [90, np.nan])
    assert len(read_inputs([path])) == 5, "detection needs no labels"


def test_a_file_without_a_reviewed_picture_is_refused(tmp_path):
    (path := tmp_path / "labels.csv").write_text("\n".join(ROWS[:3]))
    with pytest.raises(InputError, match="none of its pictures has been reviewed"):
        load_dataset(path)
