"""The model file: safetensors, with the model's structure as JSON in its header. Nothing in it is run."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, replace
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
from dpm3d.io.files import PathLike, atomic_write, check_size
from dpm3d.limits import MAX_MODEL_BYTES
from dpm3d.model.format import schema_v1
from dpm3d.model.model import Cascade, Geometry3D, Model, NmsConfig, Part, View, Weights
from dpm3d.model.refiner_weights import CropPca, HeadCalibration, Mlp, RefinerWeights
from dpm3d.model.validation import validate_model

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


_CLASS_OF: dict[type, type] = {
    schema_v1.Part: Part,
    schema_v1.View: View,
    schema_v1.Weights: Weights,
    schema_v1.Geometry3D: Geometry3D,
    schema_v1.Cascade: Cascade,
    schema_v1.NmsConfig: NmsConfig,
    schema_v1.CropPca: CropPca,
    schema_v1.Mlp: Mlp,
    schema_v1.HeadCalibration: HeadCalibration,
    schema_v1.RefinerWeights: RefinerWeights,
    schema_v1.Model: Model,
}
_RECORD_OF = {in_memory: stored for stored, in_memory in _CLASS_OF.items()}


class _Header(msgspec.Struct):
    version: int
    checksum: str = ""
    body: msgspec.Raw = msgspec.Raw(b"null")


def save_model(model: Model, path: PathLike) -> None:
    validate_model(model)
    save_record(_to_schema(replace(model, card=msgspec.to_builtins(model.card, enc_hook=_plain))), path)


def load_model(path: PathLike, features: Features | None = None) -> Model:
    """`features` is the object that a model with the user's own features was trained on."""
    check_size(path, MAX_MODEL_BYTES, "a model")
    try:
        stored = load_record(path, schema_v1.Model, CustomFeatures(features) if features else None)
        model: Model = _from_schema(stored)
        validate_model(model)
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
    with atomic_write(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {_KEY: msgspec.json.encode(header).decode()}))


def load_record(path: PathLike, kind: type, features: Extractor | None = None) -> Any:
    def decode(expected: type, value: Any) -> Any:
        return _extractor(value, features) if expected is Extractor else tensors[value]

    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = msgspec.json.decode((file.metadata() or {})[_KEY], type=_Header)
            if header.version != FORMAT_VERSION:
                raise InputError(f"its format version is {header.version}; upgrade dpm3d to open it")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.checksum != _checksum(bytes(header.body), tensors):
            raise InputError("it is damaged: its checksum does not match")
        return msgspec.json.decode(header.body, type=kind, dec_hook=decode)
    except msgspec.ValidationError as error:
        raise InputError(str(error.__cause__ or f"it is damaged: {error}")) from error
    except _FOREIGN_FILE as error:
        raise InputError(f"it is damaged, or is not a dpm3d file ({error})") from error


def _to_schema(value: Any) -> Any:
    """Fails on a field that the schema lacks, so that none can be dropped in silence."""
    if record := _RECORD_OF.get(type(value)):
        return record(**{spec.name: _to_schema(getattr(value, spec.name)) for spec in fields(value)})
    return tuple(map(_to_schema, value)) if isinstance(value, tuple) else value


def _from_schema(value: Any) -> Any:
    if isinstance(value, schema_v1.Record):
        stored = msgspec.structs.asdict(value)
        return _CLASS_OF[type(value)](**{name: _from_schema(each) for name, each in stored.items()})
    return tuple(map(_from_schema, value)) if isinstance(value, tuple) else value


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
