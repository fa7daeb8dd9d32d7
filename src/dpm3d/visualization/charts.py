"""The charts of one label's evaluation, as SVG. They hold no text of the user's."""

import io
from collections.abc import Mapping
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpm3d.metrics import LabelResult
from dpm3d.metrics.curves import Curve, ranked_curve
from dpm3d.metrics.kitti_levels import RECALL_POINTS
from dpm3d.metrics.results import OperatingPoint
from dpm3d.structures import viewpoints

_MAX_NUMBERED_BINS = 12
_MAX_DOTS = 2000


def precision_chart(result: LabelResult) -> bytes:
    curves: dict[str, Curve] = {
        name: Curve(np.linspace(0, 1, RECALL_POINTS), level.precision)
        for name, level in result.levels.items()
    } or {"right box": result.curve}
    if result.avp is not None and not result.levels:
        curves["right box and view bin"] = ranked_curve(
            result.matches, result.views.right, among=result.views.judged
        )
    return curves_chart(curves, result.operating_point)


def curves_chart(curves: Mapping[str, Curve], point: OperatingPoint | None = None) -> bytes:
    axes = _new_axes("Recall (%)", "Precision (%)")
    for name, curve in curves.items():
        recall, precision = np.append(0, curve.recall), np.append(curve.precision[:1].sum(), curve.precision)
        axes.plot(100 * recall, 100 * precision, label=name)
    if point and point.precision is not None and point.recall is not None:
        axes.plot(
            point.recall, point.precision, "ko", label=f"threshold {point.threshold:.3g}", clip_on=False
        )
    axes.set(xlim=(0, 101), ylim=(0, 103))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    return _svg(axes)


def confusion_chart(result: LabelResult) -> bytes:
    axes = _new_axes("Predicted view", "True view (objects found)")
    shares = result.confusion / np.maximum(result.bin_counts, 1)[:, None]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    bins = len(shares)
    ticks = range(0, bins, 1 if bins <= _MAX_NUMBERED_BINS else bins // 8)
    names = [f"{result.views.centres[tick]:.0f}°" for tick in ticks]
    axes.set_xticks(ticks, names, fontsize=8)
    axes.set_yticks(
        ticks,
        [f"{name} ({result.bin_counts[at]})" for name, at in zip(names, ticks, strict=True)],
        fontsize=8,
    )
    if bins <= _MAX_NUMBERED_BINS:
        for row, column in np.argwhere(result.confusion):
            ink = "white" if shares[row, column] > 0.55 else "black"
            axes.text(
                column,
                row,
                str(result.confusion[row, column]),
                color=ink,
                ha="center",
                va="center",
                fontsize=8,
            )
    return _svg(axes)


def error_chart(result: LabelResult) -> bytes:
    axes = _new_axes("True azimuth (°)", "Angular error (°)")
    matches, centres = result.matches, result.views.centres
    period = 360 / matches.symmetry
    known = np.isfinite(matches.angular_errors)
    azimuths, errors = matches.true_azimuths[known] % period, matches.angular_errors[known]
    step = 1 + len(errors) // _MAX_DOTS
    axes.plot(
        azimuths[::step], errors[::step], ".", alpha=0.35, markeredgewidth=0, label="detection", clip_on=False
    )
    bins = viewpoints.bin_of(azimuths * matches.symmetry, len(centres))
    medians = [np.median(errors[bins == at]) for at in np.unique(bins)]
    axes.plot(centres[np.unique(bins)], medians, "D", label="median of a bin", clip_on=False)
    axes.set(
        xlim=(0, period),
        ylim=(0, period / 2),
        xticks=np.linspace(0, period, 5),
        yticks=np.linspace(0, period / 2, 5),
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return _svg(axes)


def _new_axes(x_title: str, y_title: str) -> Axes:
    return Figure((4.4, 3.7), layout="constrained").add_subplot(xlabel=x_title, ylabel=y_title)


def _svg(axes: Axes) -> bytes:
    buffer = io.BytesIO()
    cast(Figure, axes.figure).savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
