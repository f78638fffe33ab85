"""Builds GraphDefs. Every function returns an encoded message, so fields can be added by concatenation."""
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import wire
from .dtypes import dtype_number
from .tensor import Encoding, Shape, shape_proto, tensor, tensor_proto

PRODUCER_VERSION = 27


def attr_string(value: wire.Text) -> bytes:
    return wire.delimited(2, value)


def attr_int(value: int) -> bytes:
    return wire.integer(3, value)


def attr_float(value: float) -> bytes:
    return wire.float32(4, value)


def attr_bool(value: bool) -> bytes:
    return wire.integer(5, value)


def attr_type(dtype: str | int) -> bytes:
    return wire.integer(6, dtype_number(dtype))


def attr_shape(shape: Shape) -> bytes:
    return wire.delimited(7, shape_proto(shape))


def attr_tensor(proto: bytes) -> bytes:
    return wire.delimited(8, proto)


def attr_function(name: wire.Text, **attrs: bytes) -> bytes:
    return wire.delimited(10, wire.delimited(1, name) + wire.mapping(2, attrs))


def attr_list(*attrs: bytes) -> bytes:
    """A list of any of the above but functions, whose field has another number in a ListValue."""
    return wire.delimited(1, b"".join(attrs))


def node(name: wire.Text, op: wire.Text, inputs: Iterable[wire.Text] = (), /, device: str = "",
         **attrs: bytes) -> bytes:
    return (wire.delimited(1, name) + wire.delimited(2, op) + wire.repeated(3, inputs)
            + wire.nonempty(4, device) + wire.mapping(5, attrs))


def placeholder(name: wire.Text, dtype: str = "float32", shape: Shape = None) -> bytes:
    return node(name, "Placeholder", dtype=attr_type(dtype), shape=attr_shape(shape))


def const(name: wire.Text, value: Any, encoding: Encoding = "content", shape: Shape = None) -> bytes:
    """const("ones", [1.0], "packed", shape=[1 << 40]) is a filled constant."""
    value = tensor(value)
    return node(name, "Const", dtype=attr_type(value.dtype),
                value=attr_tensor(tensor_proto(value, encoding, shape)))


def variable(name: wire.Text, dtype: str, shape: Shape) -> bytes:
    return node(name, "VariableV2", dtype=attr_type(dtype), shape=attr_shape(shape))


def _arguments(number: int, dtypes: Mapping[str, str] | None) -> bytes:
    return wire.repeated(number, (wire.delimited(1, name) + wire.integer(3, dtype_number(dtype))
                                  for name, dtype in (dtypes or {}).items()))


def function(name: wire.Text, nodes: Iterable[bytes] = (), *, inputs: Mapping[str, str] | None = None,
             outputs: Mapping[str, str] | None = None, returns: Mapping[str, str] | None = None) -> bytes:
    """`inputs` and `outputs` give each argument's dtype, and `returns` the tensor behind each output."""
    signature = wire.delimited(1, name) + _arguments(2, inputs) + _arguments(3, outputs)
    sources = {output: source.encode() for output, source in (returns or {}).items()}
    return wire.delimited(1, signature) + wire.repeated(3, nodes) + wire.mapping(4, sources)


def graph_def(nodes: Iterable[bytes] = (), functions: Sequence[bytes] = ()) -> bytes:
    return (wire.repeated(1, nodes) + wire.nonempty(2, wire.repeated(1, functions))
            + wire.delimited(4, wire.integer(1, PRODUCER_VERSION)))
