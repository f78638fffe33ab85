"""Slices of partitioned tensors, shared by both checkpoint formats."""
import itertools
from collections.abc import Mapping, Sequence

from . import wire
from .tensor import Tensor

# (start, length) on one axis; None covers the axis and is stored without a length.
Extent = tuple[int, int] | None
Box = Sequence[Extent]


def grid(shape: Sequence[int], cuts: Mapping[int, Sequence[int]]) -> list[Box]:
    """The boxes made by cutting each axis in `cuts` before the given indices."""
    def extents(axis: int) -> Sequence[Extent]:
        if axis not in cuts:
            return [None]
        return [(start, end - start) for start, end in itertools.pairwise([0, *cuts[axis], shape[axis]])]

    return list(itertools.product(*map(extents, range(len(shape)))))


def cut(whole: Tensor, box: Box) -> Tensor:
    index = tuple(slice(extent[0], sum(extent)) if extent else slice(None) for extent in box)
    return Tensor(whole.dtype, whole.array[index]) if index else whole


def slice_proto(box: Box) -> bytes:
    return wire.repeated(1, (wire.nonzero(1, extent[0]) + wire.integer(2, extent[1]) if extent else b""
                             for extent in box))


def _ordered_unsigned(value: int) -> bytes:
    width = (value.bit_length() + 7) // 8
    return bytes((width,)) + value.to_bytes(width, "big")


def _ordered_signed(value: int) -> bytes:
    width = (~value if value < 0 else value).bit_length() // 7 + 1
    length_bits = (1 << width) - 1 << 7 * width
    return (value % (1 << 8 * width) ^ length_bits).to_bytes(width, "big")


def slice_key(name: wire.Text, box: Box) -> bytes:
    escapes = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}
    escaped = b"".join(escapes.get(byte, bytes((byte,))) for byte in wire.as_bytes(name))
    extents = b"".join(_ordered_signed(number) for extent in box for number in extent or (0, -1))
    return b"\x00" + escaped + b"\x00\x01" + _ordered_unsigned(len(box)) + extents
