"""From labelled photos, meshes or both to a detector."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dpm3d.datasets import Dataset, default_split, load_dataset
from dpm3d.detector import Detector
from dpm3d.errors import InputError
from dpm3d.features.custom import CustomFeatures, Features
from dpm3d.features.extractor import Extractor
from dpm3d.features.hog import Hog
from dpm3d.files import PathLike, check_output
from dpm3d.geometry.mesh import Mesh, find_mesh_files, load_meshes
from dpm3d.geometry.synthetic import DEFAULT_ELEVATION, bundled_backgrounds
from dpm3d.images import find_images
from dpm3d.learning.course import Course, State
from dpm3d.learning.recipe import Recipe
from dpm3d.learning.roots import first_model
from dpm3d.model.model import Appearance
from dpm3d.objects import Objects
from dpm3d.training.assessment import Assessment, with_cascade
from dpm3d.training.budget import memory_limit, share_memory, threads_within
from dpm3d.training.card import card_of
from dpm3d.training.holdout import choose_held_out
from dpm3d.training.intake import Intake, take_in
from dpm3d.training.renders import render_count, render_scenes
from dpm3d.training.settings import Settings
from dpm3d.training.steps import duration, plan_steps, run_steps
from dpm3d.training.workspace import open_workspace
from dpm3d.workers import Workers, open_workers, thread_count

_ENOUGH_PICTURES = 400
"""With fewer, the bundled backgrounds join the negatives."""
_NAMED_SUSPECTS = 5
_log = logging.getLogger(__name__)


def train(
    data: Dataset | PathLike | None = None,
    *,
    label: str,
    output: PathLike | None = None,
    negatives: PathLike | None = None,
    method: str | None = None,
    views: int | None = None,
    parts: int | None = None,
    gamma: float | None = None,
    mirror: bool | None = None,
    symmetry: int | None = None,
    refine: str | None = None,
    features: Features | None = None,
    cad: PathLike | Iterable[PathLike] | None = None,
    mesh_up: str | None = None,
    mesh_front: str | None = None,
    elevation: tuple[float, float] = DEFAULT_ELEVATION,
    appearance: Appearance | None = None,
    photos_only: bool = False,
    holdout: float = 0.15,
    seed: int = 0,
    memory: int | str | None = None,
    threads: int | None = None,
    cluster: Any = None,
) -> Detector:
    """Learn to find one kind of object. The same seed gives the same model on any threads or workers.

    Args:
        data: Labelled pictures. A path is read at its standard training split.
        output: The model file to write. With it, an interrupted run goes on where it stopped.
        negatives: A folder of pictures without the object.
        method: One of the papers' nine. By default the best for the data, with the HOG refiner.
        views: Mixture components, or a 3D model's support views.
        parts: In each view, or on the whole object in 3D.
        gamma: The share of overlap in the structured loss; the rest is the view's.
        mirror: Whether flipped pictures show the same kind of object. By default yes, or as the meshes say.
        symmetry: N for an object that looks alike every 360/N degrees. By default 1, or as the meshes say.
        refine: "none", "hog" or "deep".
        features: Features to use in place of HOG.
        cad: Mesh files or folders, whose axes `mesh_up` and `mesh_front` name.
        elevation: The range of degrees from which the camera looks down on the meshes.
        appearance: How 3d2pm blends its support views: "discrete", "linear" or "exp".
        photos_only: Take only geometry from the meshes, and all appearance from the photos.
        holdout: The share of the objects on which the model is measured, before it learns from them too.
        memory: Bytes, or a text such as "2GB". By default half of the machine or container.
        cluster: The address of a Dask scheduler, or a `distributed.Client`.
    """
    settings = Settings(
        label,
        method,
        views,
        parts,
        gamma,
        mirror,
        symmetry,
        appearance,
        refine,
        elevation,
        photos_only,
        holdout,
        seed,
    )
    settings.check()
    limit, extractor = memory_limit(memory), CustomFeatures(features) if features else Hog()
    dataset = _dataset(data, settings, has_meshes=cad is not None)
    mesh_files = [
        file
        for source in ([cad] if isinstance(cad, str | Path) else cad or [])
        for file in find_mesh_files(source)
    ]
    meshes = load_meshes(mesh_files, mesh_up, mesh_front)
    backgrounds = _backgrounds(negatives, len(dataset))
    target = None if output is None else Path(output)
    if target:
        check_output(
            target, [dataset.source, *mesh_files, *backgrounds, *(picture.path or "" for picture in dataset)]
        )

    with open_workers(threads, cluster) as workers:
        intake = take_in(dataset, backgrounds, label, workers)
    objects = Objects.concatenate([scene.targets for scene in intake.scenes])
    renderings = render_count(len(objects)) if meshes and not photos_only else 0
    budget = share_memory(settings.recipe(objects, meshes), len(objects) + renderings, extractor.depth, limit)
    labels = [scene.occupied for scene in intake.scenes]
    identity = (
        version("dpm3d"),
        settings,
        budget,
        extractor,
        dataset.format,
        intake.fingerprints,
        labels,
        meshes,
    )

    # Sums must not depend on how BLAS splits them.
    with open_workspace(target, identity) as workspace, threadpool_limits(1):
        with open_workers(threads, cluster) as workers:
            course, truth = _course(
                settings, budget.recipe, extractor, intake, meshes, renderings, workspace.folder, workers
            )
            state = workspace.load(extractor) or State(first_model(course, workers))
        enlargement = state.model.enlargement
        assessment = Assessment(
            course, replace(dataset, pictures=truth), settings.refiner, budget.example_bytes
        )
        steps = plan_steps(course, assessment, enlargement)
        largest = max(scene.pixels for scene in course.scenes) * max(enlargement**2, 0.2)
        with open_workers(threads_within(limit, thread_count(threads), largest), cluster) as workers:
            _log.info(
                "%s '%s' by %s on %d objects in %d pictures: about %s and up to %.1f GB.",
                "Going on training" if state.steps else "Training",
                label,
                course.recipe.method.name,
                sum(len(scene.targets) for scene in course.scenes),
                len(course.scenes),
                duration(sum(step.seconds for step in steps[state.steps :]) / workers.count),
                budget.expected_bytes / 1e9,
            )
            state = run_steps(steps, state, workspace, workers)
            model = with_cascade(state.model, course, workers)
        _report_suspects(state, truth, label)
        detector = Detector(replace(model, card=card_of(model, course, dataset, intake)))
        if target:
            detector.save(target)
    return detector


def _dataset(data: Dataset | PathLike | None, settings: Settings, has_meshes: bool) -> Dataset:
    if data is None:
        if not has_meshes or settings.photos_only:
            raise InputError("there is nothing to learn from: name labelled pictures, or meshes to render")
        return Dataset(())
    dataset = data if isinstance(data, Dataset) else load_dataset(data, default_split(data, "train"))
    dataset.require_label(settings.label)
    return dataset


def _backgrounds(folder: PathLike | None, labelled_pictures: int) -> list[Path]:
    own = [] if folder is None else find_images(folder)
    if folder is not None and not own:
        raise InputError(f"{folder}: holds no pictures")
    return own + (bundled_backgrounds() if labelled_pictures + len(own) < _ENOUGH_PICTURES else [])


def _course(
    settings: Settings,
    recipe: Recipe,
    features: Extractor,
    intake: Intake,
    meshes: Sequence[Mesh],
    renderings: int,
    folder: Path,
    workers: Workers,
) -> tuple[Course, tuple[Any, ...]]:
    """The course, and the labelled picture of each scene. Renderings are held out only for want of photos."""
    pictures, scenes = list(intake.pictures), list(intake.scenes)
    held = choose_held_out(scenes, settings.holdout, settings.seed, workers)
    if renderings:
        _log.info("Rendering about %d pictures of %d meshes.", renderings, len(meshes))
        empty = [scene.path for scene in scenes if not len(scene.occupied)] or bundled_backgrounds()
        more_pictures, more_scenes = render_scenes(
            meshes, recipe, renderings, settings.elevation, empty, folder, workers
        )
        pictures, scenes = pictures + more_pictures, scenes + more_scenes
        photographed = any(len(scene.targets) for scene in intake.scenes)
        held = (
            np.pad(held, (0, len(more_scenes)))
            if photographed
            else choose_held_out(scenes, settings.holdout, settings.seed, workers)
        )
    numbered = (replace(scene, number=at, held_out=bool(held[at])) for at, scene in enumerate(scenes))
    return Course(recipe, features, tuple(numbered), tuple(meshes)), tuple(pictures)


def _report_suspects(state: State, pictures: Sequence[Any], label: str) -> None:
    best = {int(number): box for number, *box, _ in state.suspects[state.suspects[:, -1].argsort()]}
    if best:
        shown = [
            f"{pictures[number].name} at {', '.join(f'{side:.0f}' for side in box)}"
            for number, box in best.items()
        ]
        _log.warning(
            "%d pictures show something very like an unlabelled '%s', which was not used as background: %s.",
            len(best),
            label,
            "; ".join(shown[-_NAMED_SUSPECTS:]),
        )
