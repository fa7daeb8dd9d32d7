import os
import subprocess
import sys
from importlib.metadata import version


def test_the_version_is_the_packages(command):
    assert command("--version").output == f"dpm3d {version('dpm3d')}\n"


def test_the_commands_load_no_heavy_library_until_they_run():
    code = "import sys, dpm3d.cli; print(*{'numpy', 'PIL', 'cv2'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_shell_completes_options():
    asking = {"_DPM3D_COMPLETE": "complete_bash", "COMP_WORDS": "dpm3d detect --dr", "COMP_CWORD": "2"}
    command = [sys.executable, "-c", "from dpm3d.cli import app; app(prog_name='dpm3d')"]
    assert subprocess.check_output(command, env=os.environ | asking, text=True).split() == [
        "--draw",
        "--draw-parts",
    ]


def test_a_closed_pipe_gives_no_traceback(thing, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "dpm3d", "show", tmp_path / "thing.safetensors", "--json"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "dpm3d: the output pipe was closed\n")
