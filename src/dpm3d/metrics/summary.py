"""The results of all labels together, as a mapping, as text and as JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

from dpm3d.datasets import Dataset
from dpm3d.io.text_tables import printable, text_table
from dpm3d.metrics.pose_errors import POSE_TITLES
from dpm3d.metrics.results import HEADLINES, LabelResult, figure_text

_MAX_PRINTED_BINS = 16
_MAX_PRINTED_MATRICES = 3


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, LabelResult]):
    """Each label's result, by its name in any case: `evaluation["car"].ap`. Printing it gives a table."""

    results: tuple[LabelResult, ...]
    truth: Dataset
    results_source: str = ""
    """The path that the detections were read from."""
    notes: tuple[str, ...] = ()
    """What casts doubt on the figures, a sentence each."""

    def __getitem__(self, label: str) -> LabelResult:
        for result in self.results:
            if result.label.casefold() == label.casefold():
                return result
        raise KeyError(label)

    def __iter__(self) -> Iterator[str]:
        return (result.label for result in self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return self.table()

    @property
    def protocol(self) -> str:
        return self.results[0].protocol.name

    @property
    def heading(self) -> str:
        """One line on how the figures were made."""
        first = self.results[0]
        split = f" of split {self.truth.split}" if self.truth.split else ""
        symmetric = [result for result in self.results if result.matches.symmetry > 1]
        symmetry = "".join(f", symmetry {each.matches.symmetry} for {each.label}" for each in symmetric)
        if len({result.matches.symmetry for result in self.results}) == 1 and symmetric:
            symmetry = f", symmetry {first.matches.symmetry}"
        return (
            f"Protocol {self.protocol} ({first.protocol.description}), "
            f"{len(self.truth):,} pictures{split}, {len(first.bin_counts)} view bins{symmetry}"
        )

    @property
    def attempted(self) -> list[LabelResult]:
        """The labels that have detections, or all if none has."""
        return [result for result in self.results if len(result.matches.found)] or list(self.results)

    @property
    def unattempted(self) -> list[str]:
        attempted = set(self.attempted)
        return [result.label for result in self.results if result not in attempted]

    def to_json(self) -> str:
        return json.dumps({result.label: result.as_dict() for result in self.results})

    def table(self) -> str:
        shown = self.attempted
        blocks = [printable(self.heading), text_table(self.headline_rows())]
        if len(aps := [result.ap for result in shown if result.ap is not None]) > 1:
            blocks.append(f"Mean AP of these {len(aps)} labels: {figure_text(fmean(aps))}")
        if pose_rows := self.pose_rows():
            blocks.append(text_table(pose_rows))
        if points := self.operating_points():
            blocks.append("\n".join(map(printable, points)))
        if self.unattempted:
            blocks.append(printable(f"No detections, so AP 0: {', '.join(self.unattempted)}"))
        blocks += [text_table(level_rows(result)) for result in shown if result.levels]
        if len(shown) <= _MAX_PRINTED_MATRICES and len(shown[0].bin_counts) <= _MAX_PRINTED_BINS:
            blocks += [text_table(_confusion_rows(result)) for result in shown if result.confusion.any()]
        return "\n\n".join(blocks)

    def operating_points(self) -> list[str]:
        """A sentence for each label that was scored with a threshold."""
        return [
            f"{result.label} at threshold {point.threshold:.3g}: precision {figure_text(point.precision)}, "
            f"recall {figure_text(point.recall)}. The table counts lower scores too."
            for result in self.attempted
            if (point := result.operating_point)
        ]

    def headline_rows(self) -> list[list[str]]:
        """A row of titles, then a row for each attempted label."""
        other_rule = {"voc07": {"ap_voc12": "AP area"}, "kitti": {}}.get(
            self.protocol, {"ap_voc07": "AP 11pt"}
        )
        columns = {"ap": HEADLINES["ap"], **other_rule, **HEADLINES}
        rows = [["label", "objects", "IoU", *columns.values()]]
        for result in self.attempted:
            figures = [figure_text(getattr(result, name)) for name in columns]
            rows.append([result.label, str(result.objects), f"{result.overlap:g}", *figures])
        return rows

    def pose_rows(self) -> list[list[str]]:
        """Like `headline_rows`, for the pose errors that were measured. Empty if none was."""
        medians = {result.label: result.pose_errors.medians() for result in self.attempted}
        names = [name for name in POSE_TITLES if any(each[name] is not None for each in medians.values())]
        rows = [[label, *(figure_text(each[name]) for name in names)] for label, each in medians.items()]
        return [["median error", *(POSE_TITLES[name] for name in names)], *rows] if names else []


def level_rows(result: LabelResult) -> list[list[str]]:
    """A row of titles, then a row for each of KITTI's levels."""
    rows = [[result.label, "objects", "AP 11", "AOS 11", "AP 40", "AOS 40"]]
    for name, level in result.levels.items():
        rows.append([name, str(level.matches.counted_gt.sum()), *map(figure_text, level.figures().values())])
    return rows


def _confusion_rows(result: LabelResult) -> list[list[object]]:
    names = [f"{centre:.4g}°" for centre in result.views.centres]
    rows = zip(names, result.confusion, result.bin_counts, strict=True)
    return [
        [f"{result.label}: true \\ predicted", *names, "all"],
        *([name, *row, count] for name, row, count in rows),
    ]
