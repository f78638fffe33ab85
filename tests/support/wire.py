"""Protocol buffer wire format. A message is its fields, concatenated."""
import struct
from collections.abc import Iterable, Mapping
from typing import TypeVar

Text = str | bytes
Key = TypeVar("Key", str, bytes, Text)

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5


def as_bytes(text: Text) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def varint(value: int) -> bytes:
    if 0 <= value < 0x80:
        return bytes((value,))
    value &= (1 << 64) - 1
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def tag(number: int, wire_type: int) -> bytes:
    return varint(number << 3 | wire_type)


def integer(number: int, value: int) -> bytes:
    return tag(number, VARINT) + varint(value)


def nonzero(number: int, value: int) -> bytes:
    """An integer field as proto3 writes it outside a oneof: absent when 0."""
    return integer(number, value) if value else b""


def fixed32(number: int, value: int) -> bytes:
    return tag(number, FIXED32) + struct.pack("<I", value)


def float32(number: int, value: float) -> bytes:
    return tag(number, FIXED32) + struct.pack("<f", value)


def delimited(number: int, value: Text) -> bytes:
    """A string, bytes or sub-message field."""
    data = as_bytes(value)
    return tag(number, DELIMITED) + varint(len(data)) + data


def nonempty(number: int, value: Text) -> bytes:
    return delimited(number, value) if value else b""


def repeated(number: int, values: Iterable[Text]) -> bytes:
    return b"".join(delimited(number, value) for value in values)


def packed(number: int, values: Iterable[int]) -> bytes:
    return nonempty(number, b"".join(map(varint, values)))


def mapping(number: int, entries: Mapping[Key, bytes] | None) -> bytes:
    pairs = (delimited(1, key) + delimited(2, value) for key, value in (entries or {}).items())
    return repeated(number, pairs)
