"""Scoring detections and their viewpoints exactly as the benchmarks do."""

from dpm3d.metrics.evaluation import evaluate
from dpm3d.metrics.matches import Matches
from dpm3d.metrics.results import LabelResult
from dpm3d.metrics.summary import Evaluation

__all__ = ["Evaluation", "LabelResult", "Matches", "evaluate"]
