"""`dpm3d render`: a labelled data set from meshes."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from dpm3d.cli import options
from dpm3d.cli.mesh_options import (
    DEFAULT_ELEVATION,
    Elevation,
    MeshFront,
    MeshUp,
    Roll,
    parse_elevation,
    parse_range,
)

if TYPE_CHECKING:
    from dpm3d.datasets import Dataset
    from dpm3d.geometry.axes import Axis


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
    roll: Roll = None,
    overwrite: options.Overwrite = False,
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
    from dpm3d.io.files import scratch_folder
    from dpm3d.io.images import find_images
    from dpm3d.io.overwriting import check_replaceable, replacing
    from dpm3d.io.records import writing_drawing
    from dpm3d.runtime.workers import open_workers
    from dpm3d.visualization.axes_sheet import save_axes_sheet

    elevations, object_size = parse_elevation(elevation), parse_range(size, "--size")
    labels, sheet, images = output / "labels.csv", output / "axes.png", output / "images"
    check_replaceable([labels, sheet, *sorted(images.glob(f"{style}-[0-9]*-[0-9]*.*"))], overwrite)
    loaded = load_meshes(meshes, cast("Axis | None", mesh_up), cast("Axis | None", mesh_front))
    # Older pictures stay with their labels until all the new ones are rendered.
    with scratch_folder(images) as fresh, open_workers(threads, cluster) as workers:
        renderings = render_dataset(
            loaded,
            fresh,
            label=label,
            azimuths=azimuth or count,
            elevation=elevations,
            roll=roll or 0,
            style=style,
            backgrounds=None if backgrounds is None else find_images(backgrounds),
            object_size=object_size,
            seed=seed,
            workers=workers,
        )
        dataset = _moved_into(images, renderings.dataset)
    with replacing(labels) as place:
        save_dataset(dataset, place)
    with writing_drawing(sheet) as scratch:
        save_axes_sheet(loaded, scratch)
    logging.getLogger(__name__).info(
        "Listed %d pictures in %s. Check in %s that every mesh stands upright and shows the side named.",
        len(renderings.dataset),
        labels,
        sheet,
    )


def _moved_into(folder: Path, rendered: Dataset) -> Dataset:
    from dpm3d.datasets.dataset import path_of
    from dpm3d.io.records import install_output

    for picture in rendered:
        install_output(path_of(picture), folder / picture.name)
    return replace(rendered, pictures=tuple(replace(each, path=folder / each.name) for each in rendered))
