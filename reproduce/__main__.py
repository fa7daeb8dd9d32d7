"""The command: `python -m reproduce RECIPE DATA`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from dpm3d import InputError, TrainConfig
from dpm3d.cli.mesh_options import Elevation, MeshFront, MeshUp, parse_elevation
from dpm3d.cli.messages import log_to_stderr
from dpm3d.datasets import is_dataset
from dpm3d.errors import one_line
from dpm3d.geometry.synthetic import DEFAULT_ELEVATION
from reproduce import angle_steps, label_studies, matching
from reproduce.comparison import compare
from reproduce.experiment import Experiment
from reproduce.lab import Lab
from reproduce.printing import Row, report
from reproduce.runs import Choice
from reproduce.sources import Meshes, Photos
from reproduce.tables import TABLES

_SPECIAL: dict[str, Callable[[Experiment], Iterator[Row]]] = {
    "pepik-occlusion": label_studies.ap_by_occlusion,
    "pepik-fig7": angle_steps.errors_by_step,
    "pepik-9": angle_steps.search_costs,
    "pepik-10": matching.wide_baselines,
    "unseen-views": label_studies.unseen_views,
    "lopez-mixing": label_studies.mixing_views,
    "lopez-transfer": label_studies.transfer,
}
"""Every other recipe is a plain comparison."""

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _some(example: str) -> Any:
    return typer.Option(metavar="A,B", help=f"Such as {example}.", rich_help_panel="Run a part")


def _existing(help: str, files: bool = False) -> Any:
    return typer.Option(exists=True, file_okay=files, resolve_path=True, help=help)


@app.command()
def main(
    recipe: Annotated[str, typer.Argument(help=f"One of {', '.join(TABLES)}.")],
    data: Annotated[
        Path, typer.Argument(exists=True, resolve_path=True, help="A data set, or a folder of meshes.")
    ],
    work: Annotated[Path, typer.Option(help="Keeps models and detections for the next time.")] = Path(
        "out/reproduce"
    ),
    cad: Annotated[Path | None, _existing("Holds a folder of meshes named after each label.")] = None,
    backgrounds: Annotated[Path | None, _existing("Photos to render held-out meshes over.")] = None,
    negatives: Annotated[Path | None, _existing("Pictures without the object, to train on.")] = None,
    train_on: Annotated[list[Path] | None, _existing("Clean data for lopez-transfer.", files=True)] = None,
    config: Annotated[Path | None, _existing("A TOML file of hyperparameters.", files=True)] = None,
    labels: Annotated[str, _some("car,bicycle")] = "",
    methods: Annotated[str, _some("hinge,voc")] = "",
    views: Annotated[str, _some("8,16")] = "",
    parts: Annotated[str, _some("12,20")] = "",
    appearances: Annotated[str, _some("discrete,linear,exp")] = "",
    features: Annotated[str, _some("hog,deep")] = "",
    training: Annotated[str, _some("real,mixed")] = "",
    photos: Annotated[str, _some("20,50")] = "",
    test_pictures: Annotated[
        int | None, typer.Option(min=1, help="Test on only so many.", rich_help_panel="Run a part")
    ] = None,
    elevation: Elevation = f"{DEFAULT_ELEVATION[0]:g}:{DEFAULT_ELEVATION[1]:g}",
    mesh_up: MeshUp = None,
    mesh_front: MeshFront = None,
    threads: Annotated[int | None, typer.Option(min=1, help="By default, one for each core.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of training, and of the choice of photos.")] = 0,
) -> None:
    """Run one of the papers' experiments, and print our figures beside theirs."""
    try:
        if recipe not in TABLES:
            raise InputError(f"unknown recipe '{recipe}'; choose from {', '.join(TABLES)}")
        choice = Choice.parse(
            method=methods,
            views=views,
            parts=parts,
            appearance=appearances,
            features=features,
            training=training,
            photos=photos,
        )
        hyperparameters = TrainConfig.read(config) if config else None
        lab = Lab(work.resolve(), threads, negatives, mesh_up, mesh_front, seed, hyperparameters)
        own, *others = (
            Photos(path, cad, parse_elevation(elevation), test_pictures) for path in (data, *(train_on or ()))
        )
        source = own if is_dataset(data) else Meshes(data, lab, backgrounds, test_pictures)
        experiment = Experiment(
            TABLES[recipe], lab, source, choice, labels.split(",") if labels else (), others
        )
        print(report(experiment, list(_SPECIAL.get(recipe, compare)(experiment))))
    except (InputError, OSError) as error:
        typer.echo(one_line(error), err=True)
        raise typer.Exit(1) from None


if __name__ == "__main__":
    log_to_stderr()
    app(prog_name="python -m reproduce")
