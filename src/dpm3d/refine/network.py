"""The frozen pretrained network behind `deep`. Nothing else imports torch."""

from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import torch
import transformers

from dpm3d.arrays import Array, Floats
from dpm3d.errors import InputError
from dpm3d.model.refinement import NETWORK

CELL = 14
_MEAN, _DEVIATION = np.float32([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
_loading = Lock()


def cells_of(crops: Array) -> Floats:
    """From (N, height, width, 3) RGB to (N, cells, channels)."""
    with _loading:
        network = _network()
    with torch.inference_mode():
        pixels = torch.from_numpy((crops - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)
        cells: Floats = network(pixels).last_hidden_state[:, 1:].float().numpy()
    return cells


@cache
def _network() -> Any:
    try:
        return transformers.AutoModel.from_pretrained(NETWORK, use_safetensors=True)
    except OSError as error:
        raise InputError(f"cannot get {NETWORK} from Hugging Face or its cache (HF_HOME)") from error
