"""`dpm3d train`: learn a model from labelled photos, meshes or both."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from dpm3d.cli import mesh_options, options
from dpm3d.cli.mesh_options import MESH_PANEL
from dpm3d.errors import InputError

if TYPE_CHECKING:
    from dpm3d.geometry.mesh import Unit
    from dpm3d.model.model import Appearance
    from dpm3d.training.config import FeatureKind, Refine
    from dpm3d.training.data.sources import Axes
    from dpm3d.training.methods import MethodName

_DATA, _MODEL = "More about the data", "Model"
_log = logging.getLogger(__name__)


def _model_option(text: str, default: str | bool = False, metavar: str | None = None) -> Any:
    return Option(help=text, show_default=default, metavar=metavar, rich_help_panel=_MODEL)


def train(
    label: Annotated[
        list[str], Option(metavar="NAME", help="The kind of object to learn. Repeat it for several.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")],
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA",
            help="Labelled pictures, in any known format. Each set teaches only the labels that it uses.",
        ),
    ] = None,
    cad: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="A mesh, a folder of them, or a folder with one for each label. May be repeated.",
        ),
    ] = None,
    features: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="deep, from pretrained networks; or hog, which is less accurate and needs no download.",
            show_default="deep, or hog with --method",
        ),
    ] = None,
    split: Annotated[
        str | None,
        Option(
            help="The split to learn from.", show_default="its standard training split", rich_help_panel=_DATA
        ),
    ] = None,
    negatives: Annotated[
        Path | None, Option(metavar="DIR", help="More pictures without the objects.", rich_help_panel=_DATA)
    ] = None,
    method: Annotated[
        str | None,
        _model_option(
            "hinge, pose-dpm, vdpm, hinge-vp, mdpm, voc, voc-vp, 3d-constraints or 3d2pm.",
            "the best for the data",
            "M",
        ),
    ] = None,
    views: Annotated[
        int | None, _model_option("Mixture components, or a 3D model's support views.", "4 to 16", "K")
    ] = None,
    parts: Annotated[
        int | None, _model_option("Parts in each view, or on the object in 3D.", "4 to 12", "P")
    ] = None,
    gamma: Annotated[
        float | None,
        _model_option(
            "The weight of 1 - IoU in the structured loss; the viewpoint has the rest.", "the method's", "G"
        ),
    ] = None,
    mirror: Annotated[
        bool | None,
        _model_option("Whether flipped pictures show the same kind of object.", "yes, or as the meshes say"),
    ] = None,
    symmetry: Annotated[
        int | None,
        _model_option(
            "N for an object that looks alike every 360/N degrees.", "1, or as the meshes say", "N"
        ),
    ] = None,
    refine: Annotated[
        str | None,
        _model_option(
            "The second stage's features: none, hog or deep.", "as --features, or none with --method", "KIND"
        ),
    ] = None,
    holdout: Annotated[
        float | None,
        _model_option(
            "The share of objects held out for validation, and learned afterwards.", "0.15", "SHARE"
        ),
    ] = None,
    seed: Annotated[int | None, _model_option("The same seed gives the same model.", "0", "N")] = None,
    config: Annotated[
        Path | None, _model_option("A TOML file of hyperparameters. Options override it.", metavar="FILE")
    ] = None,
    mesh_up: mesh_options.MeshUps = None,
    mesh_front: mesh_options.MeshFronts = None,
    elevation: Annotated[
        str | None,
        Option(
            metavar="LOW:HIGH",
            help="The camera's elevation in degrees: a range or one number.",
            show_default=mesh_options.DEFAULT_ELEVATION,
            rich_help_panel=MESH_PANEL,
        ),
    ] = None,
    roll: mesh_options.Roll = None,
    mesh_unit: Annotated[
        str | None,
        Option(
            metavar="UNIT",
            help="mm, cm, m or in. The meshes then give the size, and a single one is the object itself.",
            rich_help_panel=options.POSE_PANEL,
        ),
    ] = None,
    length: options.Length = None,
    appearance: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="How 3d2pm interpolates views: discrete, linear or exp.",
            show_default="linear",
            rich_help_panel=MESH_PANEL,
        ),
    ] = None,
    photos_only: Annotated[
        bool,
        Option(
            "--photos-only",
            help="Take only geometry from the meshes, and render nothing.",
            rich_help_panel=MESH_PANEL,
        ),
    ] = False,
    memory: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="The most to use, such as 2GB.",
            show_default="half of the machine's",
            rich_help_panel=options.WORK_PANEL,
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Learn to find some kinds of object, from labelled photos, meshes or both.

    After an interruption, the same command resumes from its checkpoint.

    \b
    dpm3d train labels.csv --label cow -o cow.safetensors
    dpm3d train farm.csv more.csv --label cow --label sheep -o farm.safetensors
    dpm3d train --cad meshes/car --label car -o car.safetensors
    dpm3d train VOC2007 --label car --method hinge -o car.safetensors
    """
    from dpm3d.datasets import load_split
    from dpm3d.io.overwriting import check_replaceable
    from dpm3d.io.records import record_output
    from dpm3d.training import api
    from dpm3d.training.config import TrainConfig

    if split and not data:
        raise InputError("--split needs labelled pictures to take the split from")
    check_replaceable([output], overwrite)
    api.train(
        [load_split(each, "train", split) for each in data or ()],
        label=label,
        output=output,
        negatives=negatives,
        method=cast("MethodName | None", method),  # TrainConfig checks the choices
        views=views,
        parts=parts,
        gamma=gamma,
        mirror=mirror,
        symmetry=symmetry,
        refine=cast("Refine | None", refine),
        features=cast("FeatureKind | None", features),
        cad=cad,
        mesh_up=cast("Axes", mesh_up),
        mesh_front=cast("Axes", mesh_front),
        elevation=None if elevation is None else mesh_options.parse_elevation(elevation),
        roll=roll,
        mesh_unit=cast("Unit | None", mesh_unit),
        length=options.parse_lengths(length),
        appearance=cast("Appearance | None", appearance),
        photos_only=photos_only or None,
        holdout=holdout,
        seed=seed,
        config=TrainConfig.read(config) if config else None,
        memory=memory,
        threads=threads,
        cluster=cluster,
    )
    record_output(output)
    _log.info("Wrote %s.", output)
