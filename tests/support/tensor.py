"""Tensor values, and their shapes and elements as protocol buffers."""
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import dtypes, wire
from .dtypes import DTYPES, dtype_number

Shape = Sequence[int] | None
Encoding = Literal["content", "packed", "unpacked"]


@dataclass
class Tensor:
    dtype: str
    array: NDArray[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def raw(self) -> bytes:
        """The elements end to end, little-endian."""
        return b"".join(self.array.flat) if self.array.dtype == object else self.array.tobytes()


@dataclass
class Sparse:
    """Zeros that a bundle leaves as a hole, apart from `patches`: bytes by their offset in the tensor."""
    dtype: str
    shape: Sequence[int]
    patches: Mapping[int, bytes] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(DTYPES[self.dtype].storage).itemsize


def tensor(value: Any, dtype: str | None = None) -> Tensor:
    """Anything that NumPy accepts, as a Tensor.

    bfloat16 and the float8 kinds take bit patterns, and variants take the results of variant().
    """
    if isinstance(value, Tensor):
        return value
    if dtype is None:
        inferred = np.asarray(value).dtype
        dtype = "string" if inferred.kind in "OSU" else inferred.name
    array = np.array(value, DTYPES[dtype].storage)
    if array.dtype == object:
        array = np.array([wire.as_bytes(element) for element in array.flat], object).reshape(array.shape)
    return Tensor(dtype, array)


def bfloat16(value: Any) -> Tensor:
    """Numbers, truncated to bfloat16."""
    return tensor(np.asarray(value, np.float32).view(np.uint32) >> 16, "bfloat16")


def variant(type_name: str, metadata: bytes = b"") -> bytes:
    return wire.delimited(1, type_name) + wire.nonempty(2, metadata)


def shape_proto(shape: Shape) -> bytes:
    """None is an unknown rank."""
    if shape is None:
        return wire.integer(3, 1)
    return wire.repeated(2, (wire.nonzero(1, size) for size in shape))


def typed_values(value: Tensor, *, packed: bool = True) -> bytes:
    """The elements in the TensorProto field of their type."""
    number = DTYPES[value.dtype].field
    elements = value.array.ravel()
    if elements.dtype == object:
        return wire.repeated(number, elements)
    if number == dtypes.FLOAT8_VAL:
        return wire.nonempty(number, value.raw)
    if number == dtypes.HALF_VAL:
        elements = elements.view("<u2")
    if elements.dtype.kind not in "fc":
        integers = map(int, elements.tolist())
        if packed:
            return wire.packed(number, integers)
        return b"".join(wire.integer(number, integer) for integer in integers)
    if packed:
        return wire.nonempty(number, value.raw)
    reals = elements.view(elements.real.dtype)
    tag = wire.tag(number, wire.FIXED32 if reals.itemsize == 4 else wire.FIXED64)
    return b"".join(tag + real.tobytes() for real in reals)


def tensor_proto(value: Any, encoding: Encoding = "content", shape: Shape = None) -> bytes:
    """With a typed encoding and a `shape` of more elements than are given, the last one repeats."""
    value = tensor(value)
    head = wire.integer(1, dtype_number(value.dtype))
    head += wire.delimited(2, shape_proto(value.shape if shape is None else shape))
    if encoding != "content":
        return head + typed_values(value, packed=encoding == "packed")
    lengths = [wire.varint(len(element)) for element in value.array.flat] if value.dtype == "string" else []
    return head + wire.nonempty(4, b"".join(lengths) + value.raw)
