from support.toys import toys  # noqa: F401
