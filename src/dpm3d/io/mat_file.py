"""MATLAB files, read in a process of their own: SciPy's reader can crash on a damaged file."""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Sequence
from typing import IO, Any, cast


def read_variable(path: str | os.PathLike[str], name: str) -> Any:
    """Structs become dicts, struct and cell arrays become lists, and single values are unwrapped."""
    (value,) = read_variables([path], name)
    return value


def read_variables(paths: Sequence[str | os.PathLike[str]], name: str) -> Generator[Any]:
    """The variable of each file in turn, all from one process. A bad file raises ValueError in its turn."""
    pipe, command = subprocess.PIPE, [sys.executable, "-P", __file__]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as reader:
        with cast(IO[bytes], reader.stdin) as requests:
            pickle.dump(([os.fspath(path) for path in paths], name), requests)
        for _ in paths:
            try:
                fault, value = pickle.load(cast(IO[bytes], reader.stdout))
            except EOFError, pickle.UnpicklingError:
                fault = "unreadable"
            if fault:
                raise ValueError(fault)
            yield value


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
        raise ValueError(f"it has no variable '{name}'")
    return plain(variables[name])


def _serve(paths: list[str], name: str) -> None:
    for path in paths:
        try:
            answer = "", _read_here(path, name)
        except Exception as error:  # SciPy's parser raises a dozen kinds
            answer = str(error) or "unreadable", None
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(*pickle.load(sys.stdin.buffer))
