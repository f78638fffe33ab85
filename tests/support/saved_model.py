"""Builds MetaGraphDefs and SavedModels. As in graph.py, messages are plain bytes."""
import struct
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import wire
from .bundle import write_bundle
from .dtypes import dtype_number
from .tensor import Shape, shape_proto

PREDICT = "tensorflow/serving/predict"
RAGGED_TENSOR_SPEC = 3


def _type_fields(dtype: str | int, shape: Shape) -> bytes:
    return wire.nonzero(2, dtype_number(dtype)) + wire.delimited(3, shape_proto(shape))


def tensor_info(name: wire.Text, dtype: str | int = "float32", shape: Shape = None) -> bytes:
    return wire.delimited(1, name) + _type_fields(dtype, shape)


def sparse_info(values: str, indices: str, dense_shape: str, dtype: str = "float32",
                shape: Shape = None) -> bytes:
    names = wire.delimited(1, values) + wire.delimited(2, indices) + wire.delimited(3, dense_shape)
    return _type_fields(dtype, shape) + wire.delimited(4, names)


def composite_info(*components: bytes) -> bytes:
    type_spec = wire.integer(1, RAGGED_TENSOR_SPEC)
    return wire.delimited(5, wire.delimited(1, type_spec) + wire.repeated(2, components))


def signature(inputs: Mapping[str, bytes], outputs: Mapping[str, bytes], method_name: str = PREDICT) -> bytes:
    return wire.mapping(1, inputs) + wire.mapping(2, outputs) + wire.nonempty(3, method_name)


def node_list(*names: wire.Text) -> bytes:
    return wire.delimited(1, wire.repeated(1, names))


def bytes_list(*values: bytes) -> bytes:
    return wire.delimited(2, wire.repeated(1, values))


def int64_list(*values: int) -> bytes:
    return wire.delimited(3, wire.packed(1, values))


def float_list(*values: float) -> bytes:
    return wire.delimited(4, wire.nonempty(1, struct.pack(f"<{len(values)}f", *values)))


def any_list(type_name: str, *messages: bytes) -> bytes:
    type_url = wire.delimited(1, f"type.googleapis.com/{type_name}")
    items = (type_url + wire.delimited(2, message) for message in messages)
    return wire.delimited(5, wire.repeated(1, items))


def variable_def(name: str, trainable: bool = True) -> bytes:
    """An item for the bytes_list collections `variables` and `trainable_variables`."""
    return (wire.delimited(1, f"{name}:0") + wire.delimited(2, f"{name}/Assign")
            + wire.delimited(3, f"{name}/read:0") + wire.nonzero(7, trainable))


def asset_file_def(filename: wire.Text, tensor_name: str = "asset_path:0") -> bytes:
    return wire.delimited(1, wire.delimited(1, tensor_name)) + wire.delimited(2, filename)


def saver_def(version: int = 2) -> bytes:
    return (wire.delimited(1, "save/Const:0") + wire.delimited(2, "save/control_dependency:0")
            + wire.delimited(3, "save/restore_all") + wire.nonzero(7, version))


def meta_graph(graph: bytes = b"", *, tags: Iterable[wire.Text] = ("serve",),
               signatures: Mapping[str, bytes] | None = None, collections: Mapping[str, bytes] | None = None,
               assets: Sequence[bytes] = (), saver: bytes = b"", tensorflow_version: str = "2.18.0") -> bytes:
    info = wire.repeated(4, tags) + wire.nonempty(5, tensorflow_version)
    return (wire.delimited(1, info) + wire.delimited(2, graph) + wire.nonempty(3, saver)
            + wire.mapping(4, collections) + wire.mapping(5, signatures) + wire.repeated(6, assets))


def saved_model(*meta_graphs: bytes) -> bytes:
    return wire.integer(1, 1) + wire.repeated(2, meta_graphs)


def write_saved_model(folder: Path, *meta_graphs: bytes, variables: Mapping[str, Any] | None = None,
                      files: Mapping[str, bytes] | None = None) -> Path:
    """`files` are further contents by relative path, such as assets/vocab.txt. Returns the folder."""
    for name, contents in {"saved_model.pb": saved_model(*meta_graphs), **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    if variables is not None:
        write_bundle(folder / "variables/variables", variables)
    return folder
