"""Keras files: those that real Keras wrote, and crafted ones."""
import io
import json
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py  # type: ignore
import numpy as np

from .fixtures import FIXTURES
from .programs import Argument, smtool
from .tree_reading import parse_tsv
from .view_readers import parse_safetensors

Json = dict[str, Any]


def unpack_layers(folder: Path) -> Path:
    """See fixtures/scripts/make_keras_layers.py."""
    with tarfile.open(FIXTURES / "keras-layers.tar.xz") as archive:
        archive.extractall(folder)
    return folder


def rows_of(model: Argument, table: str) -> list[dict[str, str]]:
    return parse_tsv(smtool("cat", model, table).stdout)


def hdf5_of(arrays: Mapping[str, Any], **attributes: str) -> bytes:
    """None stands for an empty group."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs.update(attributes)
        for key, array in arrays.items():
            if array is None:
                file.create_group(key)
            else:
                file[key] = array
    return content.getvalue()


def layer(class_name: str, name: str, **settings: Any) -> Json:
    return {"module": "keras.layers", "class_name": class_name, "config": {"name": name, **settings}}


def sequential(*layers: Json, name: str = "net") -> Json:
    return {"module": "keras", "class_name": "Sequential", "config": {"name": name, "layers": list(layers)}}


def write_keras(path: Path, config: Json | str, arrays: Mapping[str, Any], *, version: str = "3.5.0",
                method: int = zipfile.ZIP_STORED, others: Mapping[str, bytes] | None = None) -> Path:
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": version}))
        archive.writestr("config.json", config if isinstance(config, str) else json.dumps(config))
        for name, content in (others or {}).items():
            archive.writestr(name, content)
        archive.writestr("model.weights.h5", hdf5_of(arrays))
    return path


def write_unzipped_keras(folder: Path) -> Path:
    """It has one weight, and assets/words.txt."""
    zipped = write_keras(folder.with_suffix(".keras"), sequential(layer("Dense", "d", use_bias=False)),
                         {"layers/dense/vars/0": np.ones((2, 2), np.float32)},
                         others={"assets/words.txt": b"one two"})
    with zipfile.ZipFile(zipped) as archive:
        archive.extractall(folder)
    zipped.unlink()
    return folder


def exported(model: Argument, name: str) -> dict[str, bytes]:
    data = smtool("cat", model, f"export/{name}.safetensors").data
    return {key: data[member.start:member.end] for key, member in parse_safetensors(data).items()}
