"""ONNX messages, for what the onnx package will not write."""
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import wire

TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
FLOAT_DATA, INT32_DATA, INT64_DATA, RAW_DATA = 4, 5, 7, 9


def header(name: str, dtype: str, shape: Sequence[int]) -> bytes:
    """A tensor, but for its values."""
    return wire.packed(1, shape) + wire.integer(2, TYPES[dtype]) + wire.delimited(8, name)


def tensor(name: str, array: Any) -> bytes:
    array = np.asarray(array)
    return header(name, array.dtype.name, array.shape) + wire.delimited(RAW_DATA, array.tobytes())


def external(**entries: str | int) -> bytes:
    """To follow a header."""
    return wire.mapping(13, {key: str(it).encode() for key, it in entries.items()}) + wire.integer(14, 1)


def sparse(name: str, shape: Sequence[int], values: Any, indexes: Any) -> bytes:
    """A field of a graph."""
    parts = wire.delimited(1, tensor(name, values)) + wire.delimited(2, tensor("", np.int64(indexes)))
    return wire.delimited(15, parts + wire.packed(3, shape))


def attribute(name: str, value: Any) -> bytes:
    """Bytes are a graph, and a string that starts with $ refers to an attribute of the function."""
    if isinstance(value, str):
        field = wire.delimited(21, value[1:]) if value.startswith("$") else wire.delimited(4, value)
    elif isinstance(value, bytes):
        field = wire.delimited(6, value)
    elif isinstance(value, list):
        field = wire.packed(8, value)
    else:
        field = wire.float32(2, value) if isinstance(value, float) else wire.integer(3, value)
    return wire.delimited(1, name) + field


def node(op: str, inputs: Sequence[str], output: str, domain: str = "", **attributes: Any) -> bytes:
    """Several outputs have commas between them."""
    return (wire.repeated(1, inputs) + wire.repeated(2, output.split(",")) + wire.delimited(4, op)
            + wire.repeated(5, (attribute(*item) for item in attributes.items())) + wire.nonempty(7, domain))


def subgraph(nodes: Iterable[bytes], inputs: Iterable[str], outputs: Iterable[str]) -> bytes:
    ports = [[port(name, "float32") for name in side] for side in (inputs, outputs)]
    return wire.repeated(1, nodes) + wire.repeated(11, ports[0]) + wire.repeated(12, ports[1])


def function(name: str, nodes: Iterable[bytes], domain: str = "local",
             inputs: Sequence[str] = ("in",)) -> bytes:
    """Its result is `out`. It follows a model."""
    return wire.delimited(25, wire.delimited(1, name) + wire.repeated(4, inputs) + wire.delimited(5, "out")
                          + wire.repeated(7, nodes) + wire.delimited(10, domain))


def branch(name: str, tensors: Iterable[bytes] = (), nodes: Iterable[bytes] = ()) -> bytes:
    """An If, with one subgraph."""
    graph = wire.repeated(1, nodes) + wire.repeated(5, tensors)
    attribute = wire.delimited(1, "then_branch") + wire.delimited(6, graph)
    return node("If", ["condition"], name) + wire.delimited(3, name) + wire.delimited(5, attribute)


def port(name: str, dtype: str) -> bytes:
    return wire.delimited(1, name) + wire.delimited(2, wire.delimited(1, wire.integer(1, TYPES[dtype])))


def model(tensors: Iterable[bytes] = (), nodes: Iterable[bytes] = (), inputs: Iterable[bytes] = (),
          outputs: Iterable[bytes] = (), more: bytes = b"") -> bytes:
    """`more` are fields of the graph."""
    graph = (wire.repeated(1, nodes) + wire.delimited(2, "graph") + wire.repeated(5, tensors)
             + wire.repeated(11, inputs) + wire.repeated(12, outputs) + more)
    return wire.integer(1, 10) + wire.delimited(7, graph) + wire.delimited(8, wire.integer(2, 21))


def write_network(path: Path, nodes: Iterable[bytes], after: bytes = b"", **arrays: Any) -> Path:
    """From the input x to the output y."""
    tensors = [tensor(name, array) for name, array in arrays.items()]
    path.write_bytes(model(tensors, nodes, [port("x", "float32")], [port("y", "float32")]) + after)
    return path
