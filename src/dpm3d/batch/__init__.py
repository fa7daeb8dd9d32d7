"""Detection over many pictures: data sets, folders, lists and videos."""

from dpm3d.batch.whole_dataset import detect_dataset

__all__ = ["detect_dataset"]
