"""A sheet of meshes seen from named sides, on which wrong axes stand out."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.renderer import lay_over, render_shaded, to_picture
from dpm3d.io.files import PathLike, atomic_write

_VIEWS = {
    "front (0°)": (0, 10),
    "front left (45°)": (45, 10),
    "left (90°): faces left": (90, 10),
    "rear (180°)": (180, 10),
    "above: faces down": (0, 90),
}
_TILE = 220
_MOST_MESHES = 100
_PAPER_LIGHT = 0.75


def save_axes_sheet(meshes: Sequence[Mesh], path: PathLike) -> None:
    """Write a picture with a row for each of the first hundred meshes."""
    shown = meshes[:_MOST_MESHES]
    sheet = Image.new("RGB", (_TILE * len(_VIEWS), _TILE * len(shown)))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, mesh in enumerate(shown):
        top = row * _TILE
        for column, (caption, (azimuth, elevation)) in enumerate(_VIEWS.items()):
            layer = render_shaded(mesh, Camera.framing(azimuth, elevation, _TILE))
            sheet.paste(Image.fromarray(to_picture(lay_over(layer, _PAPER_LIGHT))), (column * _TILE, top))
            pen.text(((column + 0.5) * _TILE, top + _TILE - 8), caption, "black", font, anchor="ms")
        pen.text((6, top + 6), mesh.name, "black", font)
        pen.line([(0, top), (sheet.width, top)], "white", 2)
    with atomic_write(path) as scratch:
        sheet.save(scratch)
