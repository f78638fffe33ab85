"""Writes FlatBuffers without a schema.

A table is a dict by field number. A field is a table, a list of tables, a str, a NumPy array (a vector),
a NumPy scalar, or an int, which has 32 bits.
"""
import struct
from typing import Any

import numpy as np

Table = dict[int, Any]


def _link(out: bytearray, at: int, value: Any) -> None:
    """Appends the value, and points the offset at `at` to it."""
    out += bytes(-len(out) % 4)
    target = _append_table(out, value) if isinstance(value, dict) else _append_vector(out, value)
    struct.pack_into("<I", out, at, target - at)


def _append_vector(out: bytearray, items: Any) -> int:
    start = len(out)
    if isinstance(items, str):
        out += struct.pack("<I", len(items.encode())) + items.encode() + b"\0"
    elif isinstance(items, np.ndarray):
        out += struct.pack("<I", items.size) + items.tobytes()
    else:
        out += struct.pack("<I", len(items)) + bytes(4 * len(items))
        for number, table in enumerate(items, 1):
            _link(out, start + 4 * number, table)
    return start


def _append_table(out: bytearray, table: Table) -> int:
    slots = [0] * (max(table, default=0) // 2 * 2 + 2)
    body = bytearray(struct.pack("<i", 4 + 2 * len(slots)))
    links = []
    for number, value in table.items():
        slots[number] = len(body)
        if isinstance(value, int | np.generic):
            body += struct.pack("<i", value) if isinstance(value, int) else value.tobytes()
        else:
            links.append((len(body), value))
            body += bytes(4)
    out += struct.pack(f"<{2 + len(slots)}H", 4 + 2 * len(slots), len(body), *slots)
    start = len(out)
    out += body
    for offset, value in links:
        _link(out, start + offset, value)
    return start


def build(root: Table, identifier: bytes = b"") -> bytes:
    out = bytearray(4) + identifier
    _link(out, 0, root)
    return bytes(out)
