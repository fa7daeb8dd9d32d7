"""The model file: safetensors, with the model's structure as JSON in its header. Nothing in it is run."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from dpm3d.arrays import Array
from dpm3d.errors import InputError
from dpm3d.features.custom import CustomFeatures, Features
from dpm3d.features.extractor import Extractor
from dpm3d.features.hog import CELLS, Hog
from dpm3d.files import PathLike, check_size, replacing
from dpm3d.limits import MAX_MODEL_BYTES
from dpm3d.model.checks import check_model
from dpm3d.model.model import Model

FORMAT_VERSION = 1
_KEY = "dpm3d"
_UNKNOWN_DTYPE = TypeError, AttributeError
_FOREIGN_FILE = (
    safetensors.SafetensorError,
    msgspec.DecodeError,
    KeyError,
    OSError,
    RecursionError,
    *_UNKNOWN_DTYPE,
)


class _Header(msgspec.Struct):
    version: int
    checksum: str = ""
    body: msgspec.Raw = msgspec.Raw(b"null")


def save_model(model: Model, path: PathLike) -> None:
    check_model(model)
    save_record(replace(model, card=msgspec.to_builtins(model.card, enc_hook=_plain)), path)


def load_model(path: PathLike, features: Features | None = None) -> Model:
    """`features` is the object that a model with the user's own features was trained on."""
    check_size(path, MAX_MODEL_BYTES, "a model")
    try:
        model: Model = load_record(path, Model, CustomFeatures(features) if features else None)
        check_model(model)
    except InputError as error:
        raise InputError(f"{path}: cannot use this model: {error}") from error
    return model


def save_record(record: object, path: PathLike) -> None:
    """Write nested dataclasses atomically. Arrays become tensors, and the JSON names them."""
    tensors: dict[str, Array] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, Extractor):
            return value.describe()
        if isinstance(value, np.generic):
            return value.item()
        name = str(len(tensors))
        tensors[name] = np.ascontiguousarray(value)
        return name

    body = msgspec.json.encode(record, enc_hook=encode)
    header = _Header(FORMAT_VERSION, _checksum(body, tensors), msgspec.Raw(body))
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {_KEY: msgspec.json.encode(header).decode()}))


def load_record(path: PathLike, kind: type, features: Extractor | None = None) -> Any:
    def decode(wanted: type, value: Any) -> Any:
        return _extractor(value, features) if wanted is Extractor else tensors[value]

    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = msgspec.json.decode((file.metadata() or {})[_KEY], type=_Header)
            if header.version != FORMAT_VERSION:
                raise InputError(f"its format version is {header.version}; this dpm3d reads {FORMAT_VERSION}")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.checksum != _checksum(bytes(header.body), tensors):
            raise InputError("it is damaged: its checksum does not match")
        return msgspec.json.decode(header.body, type=kind, dec_hook=decode)
    except msgspec.ValidationError as error:
        raise InputError(str(error.__cause__ or f"it is damaged: {error}")) from error
    except _FOREIGN_FILE as error:
        raise InputError(f"it is damaged, or is not a dpm3d file ({error})") from error


def _plain(value: object) -> object:
    """A card is plain JSON, so its arrays become lists and its paths text."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _checksum(body: bytes, tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(body)
    for name in sorted(tensors):
        digest.update(f"{tensors[name].dtype}{tensors[name].shape}".encode())
        digest.update(tensors[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _extractor(described: Any, given: Extractor | None) -> Extractor:
    for candidate in [given] if given else map(Hog, CELLS):
        if candidate.describe() == described:
            return candidate
    raise InputError(f"it needs the features {described}; pass them as dpm3d.load(path, features=...)")
