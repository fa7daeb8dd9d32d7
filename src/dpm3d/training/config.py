"""The training configuration: what a user chooses, the hyperparameters and the schedule."""

from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
import numpy as np
from msgspec import Meta, field

from dpm3d import limits
from dpm3d.errors import InputError
from dpm3d.geometry.mesh import Unit
from dpm3d.geometry.synthetic import DEFAULT_ELEVATION
from dpm3d.io.files import PathLike
from dpm3d.model.model import Appearance
from dpm3d.model.refiner_weights import Kind
from dpm3d.training.methods import MethodName

Refine = Literal["none", Kind]
FeatureKind = Literal["hog", "deep"]

_LARGEST = 1e12
"""Bounds keep out infinity and NaN."""
_Count = Annotated[int, Meta(ge=0)]
_PositiveCount = Annotated[int, Meta(ge=1)]
_Positive = Annotated[float, Meta(gt=0, le=_LARGEST)]
_NonNegative = Annotated[float, Meta(ge=0, le=_LARGEST)]
_Score = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Iou = Annotated[float, Meta(gt=0, le=1)]
_Channels = Annotated[int, Meta(ge=16, le=256, multiple_of=16)]


class _Group(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each field is checked against its annotation. A pair of numbers is a range, lowest first."""

    def __post_init__(self) -> None:
        for spec in msgspec.structs.fields(self):
            try:
                plain = msgspec.to_builtins(getattr(self, spec.name), enc_hook=_from_numpy)
                value = msgspec.convert(plain, spec.type)
            except (msgspec.ValidationError, TypeError) as error:
                raise InputError(f"{spec.name}: {error}") from error
            is_range = isinstance(value, tuple) and value and isinstance(value[0], int | float)
            if is_range and value[0] > value[1]:
                raise InputError(f"{spec.name}: write the lowest first, not {value}")
            msgspec.structs.force_setattr(self, spec.name, value)

    def replace(self, **changes: Any) -> Self:
        """A checked copy with these fields changed."""
        return type(self)(**msgspec.structs.asdict(self) | changes)


def _from_numpy(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"cannot be a {type(value).__name__}")


class Round(_Group, frozen=True):
    """Latent positives are found once. Then each batch of images is mined for hard negatives, and solved."""

    title: str
    batches: _Count
    megapixels: _NonNegative
    """Searched in one batch, at the model's largest scale."""
    negatives: Literal["background", "opposite view", "background, in pairs"] = "background"
    initial_views: bool = False
    """Positives take the views that their aspect ratio or azimuth gives them; none is latent."""
    adds_parts: bool = False
    structured_loss: bool = False
    """Run loss-augmented inference, if the method has a structured loss."""
    skip_unlabelled: bool = False
    """Background that scores like an object is taken for an unlabelled one, and is not learned."""
    augment: bool = False
    use_unposed: bool = False
    """Objects without an azimuth are learned too, where the method takes views from the labels."""
    split_evenly: bool = False
    """A small set fills every batch, so that a view which new positives wake up still meets negatives."""
    use_held_out: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.negatives != "opposite view" and not (self.batches and self.megapixels):
            raise InputError(f"the round '{self.title}' needs batches and megapixels above 0")


_Rounds = Annotated[tuple[Round, ...], Meta(min_length=1)]
_STRUCTURED = Round("whole model", 2, 30, structured_loss=True, skip_unlabelled=True)
_ALL_POSITIVES = _STRUCTURED.replace(batches=4, augment=True, use_unposed=True, split_evenly=True)


class Schedule(_Group, frozen=True):
    """Early models are poor and yield many negatives, so early rounds search few images."""

    start: _Rounds = (
        Round("first roots", 2, 6, initial_views=True),
        Round("roots", 1, 6, initial_views=True),
    )
    staged_start: _Rounds = (
        Round("roots against the opposite view", 0, 0, "opposite view", initial_views=True),
        Round("opposite views in pairs", 2, 6, "background, in pairs", initial_views=True),
    )
    """In place of `start`, for mdpm (López-Sastre et al. §3.2)."""
    main: _Rounds = (
        Round("all views", 1, 8),
        Round("whole model", 3, 10, adds_parts=True),
        Round("whole model", 2, 20),
        _STRUCTURED,
        _STRUCTURED.replace(megapixels=40),
        _ALL_POSITIVES.replace(title="hard negatives", megapixels=60),
    )
    final: tuple[Round, ...] = (
        _ALL_POSITIVES.replace(title="all the data", megapixels=80, use_held_out=True),
    )
    """After the model has been measured on the held-out images."""

    def __post_init__(self) -> None:
        super().__post_init__()
        elsewhere = any(each.adds_parts for each in (*self.start, *self.staged_start, *self.final))
        if elsewhere or sum(each.adds_parts for each in self.main) != 1:
            raise InputError("exactly one round must have adds_parts, and it must be in main")


class DataConfig(_Group, frozen=True):
    min_images: _Count = 400
    """With fewer, the bundled backgrounds join the negative images."""
    exact_labels_for_16_views: _Count = 400
    min_objects_for_holdout: _PositiveCount = 15
    max_held_out_images: _PositiveCount = 600
    max_initial_truncation: _Share = 0.3
    """More truncated objects would blur the first roots, and join later."""
    min_initial_objects: _PositiveCount = 50
    """With fewer whole objects, truncated ones are used from the start."""
    min_posed_share: _Share = 0.25
    """If fewer objects have an azimuth, the others are used from the start."""


class AugmentationConfig(_Group, frozen=True):
    target_objects: _Count = 1100
    """Each photographed object is learned in as many copies, itself included, as stay within this."""
    max_copies: _PositiveCount = 6
    tilt: tuple[_NonNegative, _NonNegative] = (1.0, 6.0)
    """Degrees, either way."""
    stretch: tuple[_Positive, _Positive] = (0.94, 1.06)
    height_spread: Annotated[float, Meta(ge=0, lt=1)] = 0.14
    """Several meshes stand for a class, so their renderings are made lower or taller by up to this share."""


class RenderingConfig(_Group, frozen=True):
    count: tuple[_PositiveCount, _PositiveCount] = (400, 1400)
    """The most without photos, and fewer the more photos there are."""
    object_size: tuple[_PositiveCount, _PositiveCount] = (64, 220)
    """Pixels."""
    min_one_object_size: _PositiveCount = 40
    """In place of the least of those, for a mesh that is the object itself."""
    clutter_share: _NonNegative = 0.04
    """Such a mesh also gets pictures of distractors alone, this many for each rendering."""


class InitConfig(_Group, frozen=True):
    elevation_band: _Positive = 40
    """The most degrees of elevation that one view covers."""
    root_area: tuple[_Positive, _Positive] = (40, 78)
    """Of a view's box, in cells."""
    size_percentile: Annotated[float, Meta(ge=0, le=100)] = 20
    """A view's box has the area of the object at this percentile."""
    root_context: _NonNegative = 1.0
    """Cells by which a root is wider and taller than its box, so that it sees the outline from both sides."""
    upscale: _Positive = 2.0
    """The most that images are enlarged by, unless the median object needs more."""
    part_strength: _Positive = 0.025
    """New parts are faint copies of the root. Strong ones would pull the positives to the strongest view."""
    deformation: _Positive = 0.005
    """A new part's quadratic deformation cost."""
    nms_iou: tuple[_Iou, _Iou] = (0.3, 0.5)
    """The range within which the labels choose it."""
    nms_ioa: _Iou = 0.8


class MiningConfig(_Group, frozen=True):
    max_violators: _PositiveCount = 10
    """Violating hypotheses that loss-augmented inference keeps for each positive."""
    cache_bytes: _PositiveCount = 300_000_000
    """Of the hard-negative cache."""
    negatives_per_batch: _PositiveCount = 8000
    negative_score: _Score = -1.05
    """Background that scores higher is a hard negative. The margin is at -1."""
    negative_iou: _Iou = 0.2
    """A negative overlaps every object less."""
    cache_margin: _NonNegative = 0.1
    """A negative further than this outside the margin leaves the cache."""
    unlabelled_score: _Score = 0.3
    """Background that scores higher is likely an unlabelled object."""
    max_unlabelled_share: _NonNegative = 0.15
    """Of a batch's labelled objects. More are the model's own false positives, and are learned."""
    min_megapixels: _Positive = 25
    """A round goes through a smaller set more than once, or some views would meet no negatives."""


class SvmConfig(_Group, frozen=True):
    c: _Positive = 0.012
    """For a view with `reference_positives`."""
    reference_positives: _Positive = 300
    balance: _Share = 0.5
    """A view's C is multiplied by (reference_positives / its positives) to this power."""
    balance_range: tuple[_Positive, _Positive] = (0.6, 5.0)
    viewpoint_weight: _Positive = 5.0
    """Of the structured term relative to the hinge term at gamma 0."""
    overlap_weight: _Positive = 1.0
    """The same at gamma 1. Between, it is interpolated."""
    min_negative_weight: _Positive = 0.15
    """Relative to a positive."""
    tolerance: _Positive = 0.01
    """The duality gap, as a share of the objective, at which the solver stops."""


class PostfitConfig(_Group, frozen=True):
    bbox_ridge: _Positive = 0.05
    prior_objects: _PositiveCount = 4
    """A view's box offset and reported azimuth shrink towards no change, as if by this many objects."""
    min_score: tuple[_Score, _Score] = (-1.5, -1.0)
    """The range of the threshold before NMS, which lets `hits_per_megapixel` through."""
    hits_per_megapixel: _Positive = 900
    score_threshold: tuple[_Score, _Score] = (-0.9, -0.3)
    """The range of the default threshold, which maximises F1 on the held-out images."""
    rendered_score_threshold: tuple[_Score, _Score] = (-0.9, -0.6)
    """The same if those are renderings, which score higher than photos."""
    probability_threshold: tuple[_Share, _Share] = (0.2, 0.5)
    """The same with a refiner."""
    cascade_recall: _Share = 0.8
    """Of near-threshold hits, at each stage. Stronger ones fare better, and an object has many hits."""


class DegradationConfig(_Group, frozen=True):
    """Of the crops that the second head learns from."""

    share: _Share = 0.5
    occluded_share: _Share = 0.4
    """Of the degraded crops."""
    gain: tuple[_Positive, _Positive] = (0.6, 1.8)
    gamma: tuple[_Positive, _Positive] = (0.9, 2.5)
    object_size: tuple[_Positive, _Positive] = (26, 87)
    """Pixels: the root of the area that a box is shrunk to."""


class HeadConfig(_Group, frozen=True):
    """The defaults are those of the refiner's first head."""

    samples: _PositiveCount = 3000
    """For one object. They grow as the square root of the number of objects."""
    epochs: _Positive = 6
    proposal_share: Annotated[float, Meta(ge=0, lt=1)] = 0.4
    """Of the samples. The rest are jittered ground-truth boxes."""
    object_jitter: tuple[_NonNegative, _NonNegative] = (0.01, 0.2)
    """Standard deviation, as a share of the box's size."""
    proposal_jitter: tuple[_NonNegative, _NonNegative] = (0.0, 0.1)
    class_balance: _Share = 0.5
    """An object is sampled in inverse proportion to its class's count, to this power."""
    posed_weight: tuple[_Positive, _Positive] = (1.5, 4.0)
    """How many times as often a photographed object is sampled if its azimuth is coarse, and if exact."""
    regression_iou: _Iou = 0.35
    """The least from which a box learns to move to an object."""
    hidden_units: _PositiveCount = 224
    """For one class. They grow as the fourth root of the number of classes."""
    batch_size: _PositiveCount = 256
    learning_rate: _Positive = 1e-3
    weight_decay: _NonNegative = 3.0
    input_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    huber_delta: _Positive = 0.3
    azimuth_loss_weight: _NonNegative = 0.5
    final_epochs_share: _Positive = 0.3
    """Of the epochs, for the last fit, which includes the validation images."""
    final_rate_share: _Positive = 0.4


class SecondHeadConfig(HeadConfig, frozen=True):
    """Its crops are costly, and the first head has already placed them."""

    samples: _PositiveCount = 300
    epochs: _Positive = 25
    proposal_share: Annotated[float, Meta(ge=0, lt=1)] = 0.3
    object_jitter: tuple[_NonNegative, _NonNegative] = (0.01, 0.12)
    proposal_jitter: tuple[_NonNegative, _NonNegative] = (0.0, 0.06)
    hidden_units: _PositiveCount = 160
    learning_rate: _Positive = 3e-3
    weight_decay: _NonNegative = 2.0
    input_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.7
    azimuth_loss_weight: _NonNegative = 1.0


class RefinerConfig(_Group, frozen=True):
    scanned_megapixels: _Positive = 200
    """Of training images, for proposals."""
    first: HeadConfig = field(default_factory=HeadConfig)
    second: SecondHeadConfig = field(default_factory=SecondHeadConfig)
    degradation: DegradationConfig = field(default_factory=DegradationConfig)
    rendered_azimuth_weight: _Positive = 0.7
    """The inverse temperature of the azimuth's density, where the second head has seen no photo."""
    front_rear_weight: _NonNegative = 2.5
    """Of the mean token's estimate of the azimuth's cosine, in the second head's log density."""
    front_rear_ridge: _Positive = 0.1
    """Relative to the mean variance of that token's channels."""
    prototype_margin: _Share = 0.8
    """Without photos, crops lose score below this, on the line from the negatives' mean, 0, to theirs, 1."""
    prototype_weight: _NonNegative = 24.0
    """Logits that they lose for each unit of that line."""


class DeepConfig(_Group, frozen=True):
    """For deep features only."""

    channels: tuple[_Channels, _Channels] = (32, 64)
    """Of the pyramid: for up to `few_classes`, and for more."""
    few_classes: _Count = 3
    map_channels: _Channels = 96
    """Those, and the further ones that only the refiner uses."""
    odd_share: Annotated[float, Meta(ge=0, le=0.3)] = 0.22
    """Of the channels, for what changes sign in a mirrored image."""
    ridge: _Positive = 0.1
    """Relative to the mean variance of the network's channels."""
    pca_weight: _Positive = 0.003
    """Of the features' own variance, against that of the targets."""
    spectrum_power: _NonNegative = 0.15
    """A channel is scaled by its eigenvalue to this power."""
    network_zoom: _Positive = 2.0
    """Large objects are this many times larger to the network than to the pyramid."""
    max_upsampling: _Positive = 1.41
    """The most that the pyramid enlarges the network's map by. Beyond it, the image is enlarged."""
    max_views: _PositiveCount = 8
    """Network features change slowly with the view, and the refiner gives the angle."""
    parts: tuple[_Count, _Count] = (4, 8)
    """In each view of a 2D model, and on the object in 3D."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.map_channels < self.channels[1]:
            raise InputError(f"map_channels must be at least {self.channels[1]}, not {self.map_channels}")

    def network_scale(self, max_scale: float) -> float:
        """By which images are resized for the network, given the pyramid's largest scale."""
        return round(max(min(self.network_zoom * max_scale, 1), max_scale / self.max_upsampling), 2)

    def depth_for(self, classes: int) -> int:
        return self.channels[classes > self.few_classes]


_DEEP_ROUND = Round("whole model", 2, 12, use_unposed=True, skip_unlabelled=True, split_evenly=True)
_DEEP_DEFAULTS: dict[str, Any] = {
    "schedule": {
        "start": (Round("first roots", 2, 3, initial_views=True),),
        "main": (
            Round("all views", 2, 10, use_unposed=True),
            _DEEP_ROUND.replace(adds_parts=True),
            _DEEP_ROUND.replace(title="hard negatives", megapixels=40, structured_loss=True, augment=True),
        ),
        "final": (
            _DEEP_ROUND.replace(title="all the data", megapixels=20, structured_loss=True, use_held_out=True),
        ),
    },
    "augmentation": {"max_copies": 1},
    "init": {"root_area": (20.0, 26.0), "upscale": 1.41},
    "mining": {
        "max_violators": 3,
        "cache_bytes": 100_000_000,
        "negatives_per_batch": 4000,
        "min_megapixels": 10.0,
    },
    "postfit": {"min_score": (-1.3, -1.0), "hits_per_megapixel": 300.0},
    "refiner": {"scanned_megapixels": 400.0, "first": {"samples": 2000, "epochs": 4.0}},
}
"""What deep features change, in the groups that they share with HOG."""


def _with_defaults[AnyGroup: _Group](group: AnyGroup, defaults: dict[str, Any]) -> AnyGroup:
    """Fields that still have their usual default take these."""
    changes = {}
    for name, default in defaults.items():
        value = getattr(group, name)
        if isinstance(default, dict):
            changes[name] = _with_defaults(value, default)
        elif value == getattr(type(group)(), name):
            changes[name] = default
    return group.replace(**changes)


_CLASS_FIELDS = (
    "method",
    "views",
    "parts",
    "gamma",
    "mirror",
    "symmetry",
    "appearance",
    "elevation",
    "roll",
    "rendering",
)
"""What may differ between classes that are trained together."""


class TrainConfig(_Group, frozen=True, kw_only=True):
    """All that shapes a model besides its data.

    The first fields are keywords of `train`, which documents them. None leaves one to the data.
    A group may be given as a dict of what differs from its defaults: `TrainConfig(svm={"c": 0.02})`.
    """

    method: MethodName | None = None
    views: int | None = None
    parts: int | None = None
    gamma: float | None = None
    mirror: bool | None = None
    symmetry: int | None = None
    appearance: Appearance | None = None
    features: FeatureKind | None = None
    refine: Refine | None = None
    elevation: tuple[float, float] = DEFAULT_ELEVATION
    roll: float = 0.0
    mesh_unit: Unit | None = None
    length: float | dict[str, float] | None = None
    photos_only: bool = False
    holdout: float = 0.15
    seed: int = 0
    classes: dict[str, dict[str, Any]] = field(default_factory=dict)

    schedule: Schedule = field(default_factory=Schedule)
    data: DataConfig = field(default_factory=DataConfig)
    augmentation: AugmentationConfig = field(default_factory=AugmentationConfig)
    rendering: RenderingConfig = field(default_factory=RenderingConfig)
    init: InitConfig = field(default_factory=InitConfig)
    mining: MiningConfig = field(default_factory=MiningConfig)
    svm: SvmConfig = field(default_factory=SvmConfig)
    postfit: PostfitConfig = field(default_factory=PostfitConfig)
    refiner: RefinerConfig = field(default_factory=RefinerConfig)
    deep: DeepConfig = field(default_factory=DeepConfig)

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("method", self.method, get_args(MethodName)),
            ("appearance", self.appearance, get_args(Appearance)),
            ("features", self.features, get_args(FeatureKind)),
            ("mesh unit", self.mesh_unit, get_args(Unit)),
            ("refiner", self.refine, get_args(Refine)),
        ):
            if value is not None and value not in choices:
                raise InputError(f"unknown {name} '{value}'; choose from {', '.join(choices)}")
        for name in ("views", "parts", "symmetry", "seed"):
            if not isinstance(getattr(self, name), Integral | None):
                raise InputError(f"{name} must be a whole number, not {getattr(self, name)!r}")
        super().__post_init__()
        for name, number, least, most in (
            ("views", self.views, 1, limits.MAX_VIEWS // (2 if self.method == "vdpm" else 1)),
            ("parts", self.parts, 0, limits.MAX_PARTS),
            ("gamma", self.gamma, 0, 1),
            ("symmetry", self.symmetry, 1, limits.MAX_VIEWS),
            ("holdout", self.holdout, 0, 0.5),
            ("seed", self.seed, 0, 2**32),
            ("the lowest elevation", self.elevation[0], -90, 90),
            ("the highest elevation", self.elevation[1], -90, 90),
            ("roll", self.roll, 0, 180),
        ):
            if number is not None and not least <= number <= most:
                raise InputError(f"{name} must be from {least} to {most}, not {number}")
        for label in self.classes:
            self.for_class(label)

    def for_class(self, label: str) -> Self:
        """With what `classes` holds for this label in place of the shared settings."""
        changes: dict[str, Any] = {"classes": {}}
        for name, own in self.classes.items():
            if name.casefold() == label.casefold():
                if unknown := sorted(set(own).difference(_CLASS_FIELDS)):
                    known = ", ".join(_CLASS_FIELDS)
                    raise InputError(f"classes.{name}: a class has no '{unknown[0]}'; it may set {known}")
                changes |= own
        if isinstance(rendering := changes.get("rendering"), dict):
            changes["rendering"] = msgspec.structs.asdict(self.rendering) | rendering
        try:
            return self.replace(**changes)
        except InputError as error:
            raise InputError(f"classes.{label}: {error}") from error

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """From a TOML file that gives what differs from the defaults."""
        try:
            return msgspec.toml.decode(Path(path).read_text("utf-8-sig"), type=cls)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{path}: {error}") from error

    def resolved(self) -> Self:
        """With the features and the refiner chosen, and the defaults that go with them.

        A named method is the paper's model: it is on HOG and has no refiner, unless either is asked for.
        """
        features = self.features or ("hog" if self.method else "deep")
        config = self.replace(features=features, refine=self.refine or ("none" if self.method else features))
        return _with_defaults(config, _DEEP_DEFAULTS) if features == "deep" else config

    @property
    def refiner_kind(self) -> Kind | None:
        return None if self.refine == "none" else self.refine

    @property
    def uses_networks(self) -> bool:
        return "deep" in (self.features, self.refine)
