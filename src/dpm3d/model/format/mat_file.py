"""A variable of a MATLAB file, read in a process of its own: SciPy's reader can crash on a damaged file."""

import pickle
import subprocess
import sys
from os import PathLike
from typing import Any


def read_variable(path: str | PathLike[str], name: str) -> Any:
    """Structs become dicts, struct and cell arrays become lists, and single values are unwrapped."""
    reader = subprocess.run([sys.executable, "-P", __file__, path, name], capture_output=True)
    if reader.returncode:
        raise ValueError((reader.stderr.decode(errors="replace").splitlines() or ["unreadable"])[-1])
    return pickle.loads(reader.stdout)


def _read_here(path: str, name: str) -> Any:
    import numpy as np
    import scipy.io

    def plain(value: Any) -> Any:
        if isinstance(value, scipy.io.matlab.mat_struct):
            return {field: plain(getattr(value, field)) for field in value._fieldnames}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return [plain(item) for item in value.flat]
        return value

    variables = scipy.io.loadmat(
        path, appendmat=False, squeeze_me=True, struct_as_record=False, variable_names=[name]
    )
    if name not in variables:
        sys.exit(f"it has no variable '{name}'")
    return plain(variables[name])


if __name__ == "__main__":
    pickle.dump(_read_here(*sys.argv[1:]), sys.stdout.buffer)
