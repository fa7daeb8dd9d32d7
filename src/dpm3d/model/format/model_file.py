"""The model file: safetensors, with the model's structure as JSON in its header. Nothing in it is run."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from dpm3d.arrays import Array
from dpm3d.errors import InputError
from dpm3d.features.custom import CustomFeatures, Features
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.extractor import Extractor
from dpm3d.features.hog import CELLS, Hog
from dpm3d.io.files import PathLike, atomic_write, check_size
from dpm3d.limits import MAX_MODEL_BYTES
from dpm3d.model.format import schema
from dpm3d.model.format.schema_v1 import BodyV1
from dpm3d.model.model import Model
from dpm3d.model.validation import validate_model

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


def save_models(models: Sequence[Model], path: PathLike) -> None:
    """One class or several. What they share is stored once."""
    for model in models:
        validate_model(model)
    plain = (replace(model, card=msgspec.to_builtins(model.card, enc_hook=_plain)) for model in models)
    save_record(schema.Body(_networks(models), schema.to_record(tuple(plain))), path)


def load_models(path: PathLike, features: Features | None = None) -> tuple[Model, ...]:
    """`features` is the object that a model with the user's own features was trained on."""
    check_size(path, MAX_MODEL_BYTES, "a model")
    try:
        body = load_record(path, {1: BodyV1, 2: schema.Body}, CustomFeatures(features) if features else None)
        models: tuple[Model, ...] = (
            (body.migrated(),) if isinstance(body, BodyV1) else schema.from_record(body.classes)
        )
        if not models:
            raise InputError("it holds no class")
        for model in models:
            validate_model(model)
        if isinstance(body, schema.Body) and body.networks != _networks(models):
            raise InputError(f"it needs networks that this dpm3d lacks: {', '.join(body.networks)}")
    except InputError as error:
        raise InputError(f"{path}: cannot use this model: {error}") from error
    return models


def save_record(record: object, path: PathLike) -> None:
    """Write nested dataclasses atomically. Arrays become tensors, and the JSON names them."""
    names: dict[int, str] = {}
    arrays: list[Array] = []  # which keeps them alive, so that their ids stay distinct

    def encode(value: Any) -> Any:
        if isinstance(value, Extractor):
            return value.describe()
        if isinstance(value, np.generic):
            return value.item()
        if id(value) not in names:
            names[id(value)] = str(len(arrays))
            arrays.append(value)
        return names[id(value)]

    body = msgspec.json.encode(record, enc_hook=encode)
    tensors = {str(index): np.ascontiguousarray(array) for index, array in enumerate(arrays)}
    header = _Header(schema.VERSION, _checksum(body, tensors), msgspec.Raw(body))
    with atomic_write(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {_KEY: msgspec.json.encode(header).decode()}))


def load_record(path: PathLike, types: Mapping[int, type], features: Extractor | None = None) -> Any:
    """`types` gives the body's type for each format version."""

    def decode(expected: type, value: Any) -> Any:
        return _extractor(value, tensors, features) if expected is Extractor else tensors[value]

    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = msgspec.json.decode((file.metadata() or {})[_KEY], type=_Header)
            if header.version not in types:
                raise InputError(f"its format version is {header.version}; upgrade dpm3d to open it")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.checksum != _checksum(bytes(header.body), tensors):
            raise InputError("it is damaged: its checksum does not match")
        return msgspec.json.decode(header.body, type=types[header.version], dec_hook=decode)
    except msgspec.ValidationError as error:
        raise InputError(str(error.__cause__ or f"it is damaged: {error}")) from error
    except _FOREIGN_FILE as error:
        raise InputError(f"it is damaged, or is not a dpm3d file ({error})") from error


def _networks(models: Sequence[Model]) -> list[str]:
    return sorted({name for model in models for name in model.networks})


def _plain(value: object) -> object:
    """A card is plain JSON, so its arrays become lists and its paths text."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _checksum(body: bytes, tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(body)
    for name in sorted(tensors):
        digest.update(f"{tensors[name].dtype}{tensors[name].shape}".encode())
        digest.update(tensors[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _extractor(described: Any, tensors: Mapping[str, Array], given: Extractor | None) -> Extractor:
    if isinstance(described, dict) and "projection" in described:
        stored = msgspec.convert(described, schema.DeepFeaturesRecord)
        projection, order = tensors[stored.projection], tensors[stored.mirror_order]
        features = DeepFeatures(projection, order.ravel(), stored.depth, stored.network_scale)
        return given if given and given == features else features  # so that a resumed run stores them once
    for candidate in [given] if given else map(Hog, CELLS):
        if candidate.describe() == described:
            return candidate
    raise InputError(f"it needs the features {described}; pass them as dpm3d.load(path, features=...)")
