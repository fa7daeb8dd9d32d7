import ast
import re
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import dpm3d

ROOT = Path(__file__).parents[1]
DOCUMENTED_IN_0_1 = {
    "dpm3d.batch": ["detect_dataset"],
    "dpm3d.datasets": ["load_dataset", "save_dataset"],
    "dpm3d.geometry.mesh": ["load_meshes"],
    "dpm3d.geometry.renderer": ["render_depth", "render_edges", "render_shaded"],
    "dpm3d.geometry.synthetic": ["render_dataset"],
    "dpm3d.geometry.visibility": ["cube_visibility"],
    "dpm3d.metrics": ["evaluate"],
}


@pytest.mark.parametrize(("module", "names"), DOCUMENTED_IN_0_1.items())
def test_the_import_paths_of_the_first_release_give_the_public_names(module, names):
    for name in names:
        assert getattr(import_module(module), name) is getattr(dpm3d, name)


def test_whatever_the_docs_call_or_import_is_public():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    imported = ", ".join(re.findall(r"^from dpm3d[\w.]* import (.+)", text, re.MULTILINE)).split(", ")
    used = {*re.findall(r"\bdpm3d\.(\w+)\(", text), *filter(None, imported)}
    assert {"load", "train"} <= used <= set(dpm3d.__all__)


def test_type_checkers_see_the_same_names_as_programs():
    tree = ast.parse(Path(dpm3d.__file__).read_text("utf-8"))
    declared = {
        alias.asname: getattr(import_module(node.module), alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
    assert declared == {name: getattr(dpm3d, name) for name in dpm3d.__all__}


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert dpm3d.__version__ == project["version"]


def test_importing_the_package_does_not_load_numba():
    program = "import sys, dpm3d; dpm3d.__version__; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
