"""Options that every command with meshes shares."""

from typing import Annotated

import typer

from dpm3d.errors import InputError

MESH_PANEL = "Meshes"
DEFAULT_ELEVATION = "0:20"

MeshUp = Annotated[
    str | None,
    typer.Option(
        "--mesh-up",
        metavar="AXIS",
        help="The mesh's axis that points up: x, y, z, -x, -y or -z. Needed for STL, PLY and OFF.",
        show_default="y for OBJ and glTF",
        rich_help_panel=MESH_PANEL,
    ),
]
MeshFront = Annotated[
    str | None,
    typer.Option(
        "--mesh-front",
        metavar="AXIS",
        help="The axis along which the object faces. Needed for STL, PLY and OFF.",
        show_default="z for OBJ and glTF",
        rich_help_panel=MESH_PANEL,
    ),
]
MeshUps = Annotated[
    list[str] | None,
    typer.Option(
        "--mesh-up",
        metavar="AXIS",
        help="The axis that points up: x, y, z, -x, -y or -z. Once for all meshes, or once for each --cad.",
        show_default="y for OBJ and glTF",
        rich_help_panel=MESH_PANEL,
    ),
]
MeshFronts = Annotated[
    list[str] | None,
    typer.Option(
        "--mesh-front",
        metavar="AXIS",
        help="The axis along which the object faces, likewise. STL, PLY and OFF need both.",
        show_default="z for OBJ and glTF",
        rich_help_panel=MESH_PANEL,
    ),
]
Elevation = Annotated[
    str,
    typer.Option(
        "--elevation",
        metavar="LOW:HIGH",
        help="How far the camera looks down on the object, in degrees: a range or one number.",
        rich_help_panel=MESH_PANEL,
    ),
]
Roll = Annotated[
    float | None,
    typer.Option(
        "--roll",
        metavar="DEGREES",
        help="The most that the camera or the object is tilted in the picture, either way.",
        show_default="0",
        rich_help_panel=MESH_PANEL,
    ),
]


def parse_range(text: str, option: str) -> tuple[float, float]:
    """The ends of `LOW:HIGH`. One number stands for both."""
    low, colon, high = text.partition(":")
    try:
        return float(low), float(high if colon else low)
    except ValueError:
        raise InputError(f"{option} takes one number or a range such as 20:40, not '{text}'") from None


def parse_elevation(text: str) -> tuple[float, float]:
    return parse_range(text, "--elevation")
