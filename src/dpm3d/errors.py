"""The one exception that dpm3d raises on purpose."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message is one line that names it and says why."""


def one_line(error: Exception) -> str:
    """The error as a user should read it, with the file that it concerns first."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
