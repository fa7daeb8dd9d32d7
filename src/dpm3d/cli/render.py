"""`dpm3d render`: a labelled data set from meshes."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from dpm3d.cli import options
from dpm3d.cli.mesh_options import (
    DEFAULT_ELEVATION,
    Elevation,
    MeshFront,
    MeshUp,
    parse_elevation,
    parse_range,
)


def render(
    meshes: Annotated[list[Path], typer.Argument(metavar="MESH", help="Mesh files, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    label: Annotated[str, typer.Option(help="What to call the object.")] = "object",
    count: Annotated[int, typer.Option(min=1, help="Pictures of each mesh, spread all round it.")] = 24,
    azimuth: Annotated[
        list[float] | None, typer.Option(metavar="DEG", help="Render this view instead. May be repeated.")
    ] = None,
    style: Annotated[
        Literal["photo", "edges"], typer.Option(help="Like photos, or line drawings.")
    ] = "photo",
    backgrounds: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Photos to render over.", show_default="bundled")
    ] = None,
    size: Annotated[
        str, typer.Option(metavar="LOW:HIGH", help="The object's longer side in pixels.")
    ] = "100:180",
    seed: Annotated[int, typer.Option(help="Another seed gives other pictures.")] = 0,
    mesh_up: MeshUp = None,
    mesh_front: MeshFront = None,
    elevation: Elevation = DEFAULT_ELEVATION,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Render meshes into a labelled data set, with a sheet that shows whether their axes are right.

    Reads OBJ, OFF, PLY, STL and glTF. Writes labels.csv, images/ and axes.png.

    \b
    dpm3d render meshes/car -o rendered --label car
    dpm3d render part.stl -o rendered --mesh-up=z --mesh-front=-y --elevation 30:60
    """
    from dpm3d.datasets import save_dataset
    from dpm3d.geometry.mesh import load_meshes
    from dpm3d.geometry.synthetic import render_dataset
    from dpm3d.io.images import find_images
    from dpm3d.runtime.workers import open_workers
    from dpm3d.visualization.axes_sheet import save_axes_sheet

    elevations, object_size = parse_elevation(elevation), parse_range(size, "--size")
    loaded = load_meshes(meshes, mesh_up, mesh_front)
    with open_workers(threads, cluster) as workers:
        renderings = render_dataset(
            loaded,
            output / "images",
            label=label,
            azimuths=azimuth or count,
            elevation=elevations,
            style=style,
            backgrounds=None if backgrounds is None else find_images(backgrounds),
            object_size=object_size,
            seed=seed,
            workers=workers,
        )
    labels, sheet = output / "labels.csv", output / "axes.png"
    save_dataset(renderings.dataset, labels)
    save_axes_sheet(loaded, sheet)
    logging.getLogger(__name__).info(
        "Listed %d pictures in %s. Check in %s that every mesh stands upright and shows the side named.",
        len(renderings.dataset),
        labels,
        sheet,
    )
