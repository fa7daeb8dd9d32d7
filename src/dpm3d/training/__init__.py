"""From labelled photos, meshes or both to a detector."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from dpm3d.datasets import Dataset
from dpm3d.detector import Detector
from dpm3d.features.custom import CustomFeatures, Features
from dpm3d.features.hog import Hog
from dpm3d.geometry.mesh import load_meshes
from dpm3d.geometry.synthetic import DEFAULT_ELEVATION
from dpm3d.io.files import PathLike
from dpm3d.model.model import Appearance
from dpm3d.runtime.workers import open_workers, thread_count
from dpm3d.training.checkpoints import check_model_output, open_workspace
from dpm3d.training.data.checking import take_in
from dpm3d.training.data.sources import gather_sources
from dpm3d.training.memory import memory_limit
from dpm3d.training.options import TrainOptions
from dpm3d.training.plan import make_plan
from dpm3d.training.run import carry_out

if TYPE_CHECKING:
    from distributed import Client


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
    cluster: "str | Client | None" = None,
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
    settings = TrainOptions(
        label=label,
        method=method,
        views=views,
        parts=parts,
        gamma=gamma,
        mirror=mirror,
        symmetry=symmetry,
        appearance=appearance,
        refine=refine,
        elevation=elevation,
        photos_only=photos_only,
        holdout=holdout,
        seed=seed,
    )
    memory, threads = memory_limit(memory), thread_count(threads)
    extractor = Hog() if features is None else CustomFeatures(features)
    if output is not None:
        check_model_output(output)
    sources = gather_sources(settings, data, load_meshes(cad or [], mesh_up, mesh_front), negatives)
    with open_workers(threads, cluster) as workers:
        intake = take_in(sources.dataset, sources.backgrounds, label, workers)
    plan = make_plan(settings, extractor, sources, intake, memory)

    # Sums must not depend on how BLAS splits them.
    with open_workspace(output, plan.identity) as workspace, threadpool_limits(1):
        detector = Detector(carry_out(plan, workspace, memory, threads, cluster))
        if output is not None:
            detector.save(output)
    return detector
