"""The frozen pretrained network behind `deep`. Nothing else imports torch."""

from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import torch
import transformers
from llvmlite.binding import get_host_cpu_features

from dpm3d.arrays import Array, Floats
from dpm3d.errors import InputError
from dpm3d.model.refiner_weights import NETWORK

CELL = 14
_LAYERS = (6, 9, 12)
"""Early layers know where edges are, and late ones what the object is."""
_MEAN, _DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
_PRECISION = torch.bfloat16 if get_host_cpu_features().get("avx512bf16") else torch.float32
"""Half precision is three times as fast where the CPU has it, and far slower elsewhere."""
_USERS_THREADS = torch.get_num_threads()
_loading = Lock()


def cells_of(crops: Array) -> Floats:
    """From (N, height, width, 3) RGB to (N, cells, channels), on the calling thread."""
    with _loading:
        network = _network()
    pixels = torch.from_numpy((crops - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)
    torch.get_num_threads()  # a thread's first call into torch would undo the next line
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            states = network(pixels.to(_PRECISION), output_hidden_states=True).hidden_states
            tokens = torch.stack([states[layer][:, 1:] for layer in _LAYERS], dim=2).float()
            cells: Floats = torch.layer_norm(tokens, tokens.shape[-1:]).flatten(2).numpy()
    finally:
        torch.set_num_threads(_USERS_THREADS)
    return cells


@cache
def _network() -> Any:
    try:
        return transformers.Dinov2Model.from_pretrained(NETWORK, use_safetensors=True).to(_PRECISION)
    except OSError as error:
        raise InputError(f"cannot get {NETWORK} from Hugging Face, or from its cache (HF_HOME)") from error
