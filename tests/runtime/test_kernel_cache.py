import errno
import importlib
import subprocess
import sys

import numba
import pytest
from numba.core import caching

KERNEL = """{statement}
from dpm3d.runtime.jit import kernel

@kernel
def answer():
    return {name}
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    folder = tmp_path / "cached"
    folder.mkdir()
    (folder / "__init__.py").touch()
    (folder / "constants.py").write_text("VALUE = 1")
    (folder / "indirect.py").write_text("from cached.constants import VALUE")
    (folder / "kernels.py").write_text(KERNEL.format(statement="", name="1"))
    return folder


def run_afresh():
    """The kernel's result after a new import, and whether it came from the cache."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "cached"]:
        del sys.modules[name]
    importlib.invalidate_caches()
    importlib.import_module("dpm3d.runtime.kernel_cache")._source_digest.cache_clear()
    answer = importlib.import_module("cached.kernels").answer
    return answer(), bool(answer.stats.cache_hits)


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from cached.constants import VALUE", "VALUE"),
        ("from cached.indirect import VALUE", "VALUE"),
        ("from cached import constants", "constants.VALUE"),
        ("from cached import (\n    constants as c,\n)", "c.VALUE"),
        ("from . import constants", "constants.VALUE"),
        ("import cached.constants as c", "c.VALUE"),
    ],
)
def test_an_edit_to_an_imported_module_invalidates_the_cache(package, statement, name):
    (package / "kernels.py").write_text(KERNEL.format(statement=statement, name=name))
    assert [run_afresh(), run_afresh()] == [(1, False), (1, True)]
    (package / "constants.py").write_text("VALUE = 2")
    assert [run_afresh(), run_afresh()] == [(2, False), (2, True)]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbi", lambda content: content[:40]),
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nbc", lambda content: content[:200] + bytes(500) + content[700:]),
    ],
)
def test_a_damaged_cache_file_is_replaced(package, pattern, damage):
    run_afresh()
    (path,) = package.parent.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [run_afresh(), run_afresh()] == [(1, False), (1, True)]


def fail_to_write(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("owner", "method"),
    [(caching._CacheLocator, "ensure_cache_path"), (caching.IndexDataCacheFile, "_save_data")],
    ids=["no writable folder", "full disk"],
)
def test_kernels_run_where_nothing_can_be_cached(package, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, fail_to_write)
    assert [run_afresh(), run_afresh()] == [(1, False), (1, False)]


def test_importing_scratch_allocates_no_large_block():
    program = (
        "import tracemalloc, dpm3d.runtime.jit; tracemalloc.start(); import dpm3d.runtime.scratch; "
        "print(tracemalloc.get_traced_memory()[1])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 20_000_000
