"""Writes PyTorch files that today's PyTorch will not: old, big-endian, damaged and oversized ones."""
import io
import pickle
import struct
import tarfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAGIC = 0x1950A86A20F9469CFC6C
STORAGE_CLASSES = {"uint8": "Byte", "int16": "Short", "float16": "Half", "float32": "Float", "int64": "Long",
                   "float64": "Double", "complex64": "ComplexFloat"}

Storages = dict[str, NDArray[Any]]


class Opcodes(bytes):
    """Goes into a pickle as it is."""


def encode(value: Any) -> bytes:
    if isinstance(value, Opcodes):
        return value
    if isinstance(value, dict):
        return b"}(" + b"".join(encode(key) + encode(item) for key, item in value.items()) + b"u"
    if isinstance(value, (list, tuple)):
        return b"(" + b"".join(map(encode, value)) + (b"l" if isinstance(value, list) else b"t")
    return pickle.dumps(value, 2)[2:-1]


def dumps(value: Any) -> bytes:
    return b"\x80\2" + encode(value) + b"."


def named(name: str) -> Opcodes:
    return Opcodes("c{}\n{}\n".format(*name.rsplit(".", 1)).encode())


def call(name: str, *arguments: Any) -> Opcodes:
    return Opcodes(named(name) + encode(arguments) + b"R")


def instance(name: str, state: Any) -> Opcodes:
    return Opcodes(named(name) + b")\x81" + encode(state) + b"b")


def persistent(key: Any) -> Opcodes:
    return Opcodes(encode(key) + b"Q")


def storage_class(array: NDArray[Any], word: str = "Storage") -> Opcodes:
    return named(f"torch.{STORAGE_CLASSES[array.dtype.name]}{word}")


def storage(key: str, array: NDArray[Any], *old_range: Any) -> Opcodes:
    return persistent(("storage", storage_class(array), key, "cpu", array.size, *old_range))


def view(reference: Opcodes, first: int, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Opcodes:
    return call("torch._utils._rebuild_tensor_v2", reference, first, sizes, strides, False,
                call("collections.OrderedDict"))


def view_of(part: NDArray[Any], key: str, whole: NDArray[Any]) -> Opcodes:
    """The view that NumPy has on a flat array."""
    first = (part.ctypes.data - whole.ctypes.data) // whole.itemsize
    strides = tuple(step // whole.itemsize for step in part.strides)
    return view(storage(key, whole), first, part.shape, strides)


def zip_of(value: Any, storages: Storages = {}, method: int = zipfile.ZIP_STORED, **records: bytes) -> bytes:
    records = {"data.pkl": dumps(value), **records,
               **{f"data/{key}": array.tobytes() for key, array in storages.items()}, "version": b"3\n"}
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in records.items():
            archive.writestr(f"archive/{name}", content)
    return out.getvalue()


def write_zip(path: Path, value: Any, storages: Storages = {}, method: int = zipfile.ZIP_STORED,
              **records: bytes) -> Path:
    path.write_bytes(zip_of(value, storages, method, **records))
    return path


def write_state_dict(path: Path, arrays: Storages, **records: bytes) -> Path:
    flat = {str(number): array.reshape(-1) for number, array in enumerate(arrays.values())}
    return write_zip(path, {name: view_of(flat[key].reshape(arrays[name].shape), key, flat[key])
                            for name, key in zip(arrays, flat)}, flat, **records)


def sized(array: NDArray[Any]) -> bytes:
    return struct.pack("<q", array.size) + array.tobytes()


def write_stream(path: Path, value: Any, storages: Storages = {}) -> Path:
    pickles = [MAGIC, 1001, {"little_endian": True}, value, list(storages)]
    path.write_bytes(b"".join(map(dumps, pickles)) + b"".join(map(sized, storages.values())))
    return path


def write_tar(path: Path, arrays: Storages) -> Path:
    """As PyTorch 0.1 did. Storages have even numbers, and tensors odd ones."""
    storages = tensors = dumps(len(arrays))
    for number, array in enumerate(arrays.values()):
        strides = [step // array.itemsize for step in array.strides]
        storages += dumps((2 * number, "cpu", storage_class(array))) + sized(array.ravel("K"))
        tensors += dumps((2 * number + 1, 2 * number, storage_class(array, "Tensor")))
        tensors += np.array([array.ndim, *array.shape, *strides, 0], "<i8").tobytes()
    value = {name: persistent(str(2 * number + 1)) for number, name in enumerate(arrays)}
    members = {"sys_info": dumps({"protocol_version": 1000}), "pickle": dumps(value), "tensors": tensors,
               "storages": storages + dumps([])}
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path
