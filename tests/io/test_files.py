import pytest

from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write, check_output


def test_a_file_is_replaced_only_by_a_complete_one(tmp_path):
    target = tmp_path / "new" / "a.txt"
    with atomic_write(target) as scratch:
        scratch.write_text("whole")
    with pytest.raises(KeyboardInterrupt), atomic_write(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in target.parent.iterdir()] == ["whole"]


def test_a_folder_or_an_input_by_another_name_is_no_output(tmp_path):
    (tmp_path / "in").touch()
    (tmp_path / "link").symlink_to("in")
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "link", [tmp_path / "in"])
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    (target := tmp_path / "a.txt").touch()
    target.chmod(mode)
    with atomic_write(target) as scratch:
        scratch.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", mode)
