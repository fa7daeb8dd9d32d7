"""Reading and writing labels and results in the formats that people have."""

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.loading import (
    default_split,
    is_dataset,
    list_splits,
    load_dataset,
    load_results,
    load_split,
)
from dpm3d.datasets.saving import check_target, save_dataset

__all__ = [
    "Dataset",
    "Picture",
    "check_target",
    "default_split",
    "is_dataset",
    "list_splits",
    "load_dataset",
    "load_results",
    "load_split",
    "save_dataset",
]
