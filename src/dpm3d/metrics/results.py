"""The figures of an evaluation, in percent and degrees. One that does not apply is None."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.metrics.curves import Curve, area_rule, eleven_point_rule, orientation_similarity, ranked_curve
from dpm3d.metrics.kitti_levels import LevelResult
from dpm3d.metrics.matches import Matches
from dpm3d.metrics.pose_errors import PoseErrors, pose_errors
from dpm3d.metrics.protocols import Protocol
from dpm3d.metrics.view_bins import ViewBins

HEADLINES = {
    "ap": "AP",
    "recall": "recall",
    "avp": "AVP",
    "peap": "PEAP",
    "aos": "AOS",
    "mppe": "MPPE",
    "view_accuracy": "right bin",
    "median_error": "median°",
    "mean_error": "mean°",
}
"""The main figures of a `LabelResult`, with their titles."""


class OperatingPoint(NamedTuple):
    """What a user gets who keeps only the detections that score at least `threshold`."""

    threshold: float
    precision: float | None
    recall: float | None


@dataclass(frozen=True, eq=False, repr=False)
class LabelResult:
    label: str
    protocol: Protocol
    overlap: float
    """The IoU threshold."""
    matches: Matches
    views: ViewBins
    levels: Mapping[str, LevelResult] = field(default_factory=dict)
    """Under `kitti`, each level. All other figures are then those of the moderate level."""
    threshold: float | None = None
    """The score at which `operating_point` is taken."""
    symmetries: Floats | None = None
    """The rotations that the data set counts as no error."""

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={figure_text(getattr(self, name))}" for name in HEADLINES)
        return f"LabelResult({self.label!r}, protocol={self.protocol.name!r}, {figures})"

    @property
    def objects(self) -> int:
        return int(self.matches.counted_gt.sum())

    @property
    def curve(self) -> Curve:
        """Precision against recall, after each detection that counts."""
        return ranked_curve(self.matches, self.matches.true)

    @property
    def ap(self) -> float | None:
        return self.levels["moderate"].figures()["ap_11"] if self.levels else self._ap(self.protocol.rule)

    @property
    def ap_voc07(self) -> float | None:
        return self._ap(eleven_point_rule)

    @property
    def ap_voc12(self) -> float | None:
        return self._ap(area_rule)

    @property
    def recall(self) -> float | None:
        return 100 * int(self.matches.true.sum()) / self.objects if self.objects else None

    @property
    def operating_point(self) -> OperatingPoint | None:
        if self.threshold is None:
            return None
        kept = self.matches.scores >= self.threshold
        tp, fp = int(self.matches.true[kept].sum()), int(self.matches.false[kept].sum())
        precision = 100 * tp / (tp + fp) if tp + fp else None
        return OperatingPoint(self.threshold, precision, 100 * tp / self.objects if self.objects else None)

    @property
    def avp(self) -> float | None:
        """Average viewpoint precision: right box and bin, against the recall of boxes."""
        return self._view_figure(self.views.right, self.views.judged)

    @property
    def peap(self) -> float | None:
        """Pose estimation average precision (López §4): recall too needs the right bin."""
        return self._view_figure(self.views.right, self.views.judged, recalled=self.views.right)

    @property
    def aos(self) -> float | None:
        """Average orientation similarity."""
        if self.levels:
            return self.levels["moderate"].figures()["aos_11"]
        return self._view_figure(orientation_similarity(self.matches.angular_errors), self.matches.exact)

    @property
    def mppe(self) -> float | None:
        return self.views.mppe

    @property
    def view_accuracy(self) -> float | None:
        return self.views.accuracy

    @property
    def confusion(self) -> Ints:
        return self.views.confusion

    @property
    def bin_counts(self) -> Ints:
        return self.views.counts

    @property
    def median_error(self) -> float | None:
        return self._error(np.nanmedian)

    @property
    def mean_error(self) -> float | None:
        return self._error(np.nanmean)

    @property
    def pose_errors(self) -> PoseErrors:
        return pose_errors(self.matches, self.symmetries)

    def as_dict(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol.name,
            "overlap": self.overlap,
            "bins": len(self.bin_counts),
            "symmetry": self.matches.symmetry,
            "objects": self.objects,
            "detections": len(self.matches.found),
            **{name: getattr(self, name) for name in (*HEADLINES, "ap_voc07", "ap_voc12")},
            "median_pose_errors": self.pose_errors.medians(),
            "operating_point": point._asdict() if (point := self.operating_point) else None,
            "confusion": self.confusion.tolist(),
            "bin_counts": self.bin_counts.tolist(),
            "levels": {name: level.figures() for name, level in self.levels.items()} or None,
        }

    def _ap(self, rule: Callable[[Curve], float]) -> float | None:
        return rule(self.curve) if self.objects else None

    def _view_figure(self, credit: Floats | Mask, among: Mask, recalled: Mask | None = None) -> float | None:
        if not (self.matches.has_views and among[self.matches.counted_gt].any()):
            return None
        return self.protocol.rule(ranked_curve(self.matches, credit, recalled, among))

    def _error(self, average: Callable[[Floats], Any]) -> float | None:
        errors = self.matches.angular_errors
        return float(average(errors)) if np.isfinite(errors).any() else None


def figure_text(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.1f}"
