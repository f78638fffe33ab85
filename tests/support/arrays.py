"""Writes safetensors and npy files, sound or not, and reads any model's tensors back."""
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .programs import Argument, smtool


def entry(dtype: str, shape: list[int], start: int, end: int) -> dict[str, Any]:
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def write_header(path: Path, header: dict[str, Any] | bytes, data: bytes = b"") -> Path:
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def write_safetensors(path: Path, arrays: dict[str, Any], **metadata: str) -> Path:
    """Of float32."""
    header: dict[str, Any] = {"__metadata__": metadata} if metadata else {}
    data = bytearray()
    for name, values in arrays.items():
        array = np.asarray(values, np.float32)
        header[name] = entry("F32", list(array.shape), len(data), len(data) + array.nbytes)
        data += array.tobytes()
    return write_header(path, header, bytes(data))


def write_npy(path: Path, header: str, data: bytes = b"", version: int = 1) -> Path:
    size = struct.pack("<H" if version == 1 else "<I", len(header))
    path.write_bytes(b"\x93NUMPY" + bytes((version, 0)) + size + header.encode() + data)
    return path


def rows(model: Argument, table: str = "shapes.tsv", by: str = "name") -> dict[str, dict[str, str]]:
    header, *lines = (line.split("\t") for line in smtool("cat", model, table).stdout.splitlines())
    return {line[header.index(by)]: dict(zip(header, line)) for line in lines}


def roles(model: Argument) -> dict[str, str]:
    return {name: row["role"] for name, row in rows(model).items()}


def raw(model: Argument, path: str) -> bytes:
    return smtool("cat", model, f"variables/{path}/value.raw").data


def metadata(model: Argument) -> Any:
    return json.loads(smtool("cat", model, "metadata.json").stdout)


def require_arrays(model: Argument, arrays: dict[str, NDArray[Any]]) -> None:
    """The model holds just these numbers."""
    found = rows(model)
    assert set(found) == set(arrays)
    for name, array in arrays.items():
        assert (found[name]["dtype"], json.loads(found[name]["shape"])) == (array.dtype.name, [*array.shape])
        assert raw(model, found[name]["path"]) == array.astype(array.dtype.newbyteorder("<")).tobytes(), name
