"""Plain text tables, which stay whole when piped or pasted."""

from collections.abc import Iterable, Sequence


def text_table(rows: Iterable[Sequence[object]]) -> str:
    """The first column to the left and the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def printable(text: str) -> str:
    """Users' text with line breaks and terminal codes spelt out."""
    return text if text.isprintable() else repr(text)[1:-1]
