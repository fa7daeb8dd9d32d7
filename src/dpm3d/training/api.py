"""`dpm3d.train`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from dpm3d.detector import Detector
from dpm3d.errors import InputError
from dpm3d.features.custom import CustomFeatures, Features
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.extractor import Extractor
from dpm3d.features.hog import Hog
from dpm3d.geometry.mesh import Unit
from dpm3d.io.files import PathLike
from dpm3d.model.model import Appearance
from dpm3d.model.shape import Lengths, lengths_by_label
from dpm3d.networks.download import download
from dpm3d.runtime.workers import thread_count
from dpm3d.training.checkpoints import check_model_output, open_workspace, run_identity
from dpm3d.training.class_setup import resolve_setup
from dpm3d.training.config import FeatureKind, Refine, TrainConfig
from dpm3d.training.data.checking import check_data
from dpm3d.training.data.sources import Axes, Data, gather_sources, meshes_by_label
from dpm3d.training.init.components import choose_max_scale
from dpm3d.training.memory import memory_limit
from dpm3d.training.methods import MethodName
from dpm3d.training.run import run_training

if TYPE_CHECKING:
    from distributed import Client


def train(
    data: Data = None,
    *,
    label: str | Sequence[str],
    output: PathLike | None = None,
    negatives: PathLike | None = None,
    method: MethodName | None = None,
    views: int | None = None,
    parts: int | None = None,
    gamma: float | None = None,
    mirror: bool | None = None,
    symmetry: int | None = None,
    refine: Refine | None = None,
    features: FeatureKind | Features | None = None,
    cad: PathLike | Iterable[PathLike] | None = None,
    mesh_up: Axes = None,
    mesh_front: Axes = None,
    elevation: tuple[float, float] | None = None,
    roll: float | None = None,
    mesh_unit: Unit | None = None,
    length: Lengths = None,
    appearance: Appearance | None = None,
    photos_only: bool | None = None,
    holdout: float | None = None,
    seed: int | None = None,
    classes: Mapping[str, Mapping[str, Any]] | None = None,
    config: TrainConfig | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    cluster: str | Client | None = None,
) -> Detector:
    """Learn to find some kinds of object. The same seed gives the same model on any threads or workers.

    Args:
        data: Labelled pictures, or several sets of them. A path is read at its standard training split.
        label: A kind of object, or several. Each is taught only by the data sets that use its label.
        output: The model file to write. With it, an interrupted run resumes from its checkpoint.
        negatives: A folder of pictures without the object.
        method: One of the papers' nine. By default the best for the data, on deep features with the
            deep refiner. A named method is on HOG and has no refiner, unless either is asked for.
        views: Mixture components, or a 3D model's support views.
        parts: In each view, or on the whole object in 3D.
        gamma: The weight of the localisation loss in the structured loss; the viewpoint loss has the rest.
        mirror: Whether flipped pictures show the same kind of object. By default yes, or as the meshes say.
        symmetry: N for an object that looks alike every 360/N degrees. By default 1, or as the meshes say.
        refine: The features of the second stage, or "none".
        features: "hog", "deep", or the user's own.
        cad: Mesh files or folders, which may hold a folder for each label. `mesh_up` and `mesh_front` name
            their axes, once for all or once for each.
        elevation: The range of degrees from which the camera looks down on the meshes. A wide one gets
            views at several elevations.
        roll: The most degrees, either way, by which the camera or the object is tilted in the picture.
        mesh_unit: That of the mesh files, which then give the object's size. A single mesh in a stated unit
            stands for that very object, and not for its kind.
        length: The object's longest side in metres, or that of each label. It outranks meshes and 3D labels.
        appearance: How 3d2pm interpolates between its support views.
        photos_only: Take only geometry from the meshes, and all appearance from the photos.
        holdout: The share of objects held out for validation, and learned afterwards. By default 0.15.
        classes: By label, the settings in which a class differs, as in `{"table": {"symmetry": 2}}`.
        config: Every hyperparameter and the schedule. A keyword above overrides its field of that name.
        memory: Bytes, or a text such as "2GB". By default half of the machine or container.
        cluster: The address of a Dask scheduler, or a `distributed.Client`.
    """
    labels = [label] if isinstance(label, str) else list(label)
    if not labels or not all(each.strip() for each in labels):
        raise InputError("the label is empty")
    if len({each.casefold() for each in labels}) < len(labels):
        raise InputError(f"a label is given twice: {', '.join(labels)}")
    own_features = None if features is None or isinstance(features, str) else CustomFeatures(features)
    keywords = dict(  # noqa: C408
        method=method,
        views=views,
        parts=parts,
        gamma=gamma,
        mirror=mirror,
        symmetry=symmetry,
        appearance=appearance,
        features="hog" if own_features else features,
        refine=refine,
        elevation=elevation,
        roll=roll,
        mesh_unit=mesh_unit,
        length=dict(length) if isinstance(length, Mapping) else length,
        photos_only=photos_only,
        holdout=holdout,
        seed=seed,
        classes=classes and {name: dict(own) for name, own in classes.items()},
    )
    config = (
        (config or TrainConfig())
        .replace(**{name: value for name, value in keywords.items() if value is not None})
        .resolved()
    )
    for name in config.classes:
        if name.casefold() not in map(str.casefold, labels):
            raise InputError(f"classes.{name}: no such label is trained; the labels are {', '.join(labels)}")
    lengths = lengths_by_label(config.length, labels)
    memory, threads = memory_limit(memory), thread_count(threads)
    extractor: Extractor | None = None if config.features == "deep" else own_features or Hog()
    if config.mesh_unit and not cad:
        raise InputError("a mesh unit needs meshes; name them with --cad, or give --length")
    if output is not None:
        check_model_output(output)
    sources = gather_sources(
        config, labels, data, meshes_by_label(labels, cad, mesh_up, mesh_front), negatives
    )
    download(features=config.features == "deep", refiner=config.refine == "deep")
    scale_for = partial(choose_max_scale, config.init, (extractor or DeepFeatures).cell)
    checked = check_data(sources, scale_for, memory, threads, cluster)
    setups = [
        resolve_setup(
            config.for_class(each), each, checked.objects(each), sources.meshes[each], lengths.get(each)
        )
        for each in labels
    ]

    # Sums must not depend on how BLAS splits them.
    with open_workspace(output, run_identity(setups, extractor, checked)) as workspace, threadpool_limits(1):
        detector = Detector(*run_training(setups, extractor, checked, workspace, memory, threads, cluster))
        if output is not None:
            detector.save(output)
    return detector
