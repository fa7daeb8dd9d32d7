"""The one exception that dpm3d raises on purpose."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message is one line that names it and says why."""
