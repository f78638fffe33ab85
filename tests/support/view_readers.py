"""Parses the computed views strictly, as the programs of their users would."""
import json
import math
import mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FIGURES = ["nan", "inf", "zeros", "min", "max", "mean", "std", "l2"]
SAFETENSORS_WIDTHS = {
    "BOOL": 1, "U8": 1, "I8": 1, "F8_E5M2": 1, "F8_E4M3": 1, "F8_E4M3FNUZ": 1, "F8_E5M2FNUZ": 1,
    "U16": 2, "I16": 2, "F16": 2, "BF16": 2, "U32": 4, "I32": 4, "F32": 4,
    "U64": 8, "I64": 8, "F64": 8, "C64": 8}

Figures = dict[str, float | None]


def parse_numbers(text: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The values of a numeric text view, flat."""
    convert: Any = {"f": float, "c": complex}.get(dtype.kind, int)
    return np.array([convert(line.split()[-1]) for line in text.splitlines()], dtype)


def _figure(text: str) -> float | None:
    return None if text.strip() == "-" else float(text)


def parse_stats(text: str) -> Figures:
    return {name: _figure(value) for name, value in map(str.split, text.splitlines())}


def parse_stats_table(text: str) -> dict[str, Figures]:
    header, *rows = (line.split("\t") for line in text.removesuffix("\n").split("\n"))
    if header != ["path", *FIGURES, "name", "role"]:
        raise AssertionError(f"unexpected header {header}")
    return {path: dict(zip(FIGURES, map(_figure, figures), strict=True)) for path, *figures, _, _ in rows}


class Member(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    # From the start of the file.
    start: int
    end: int


def parse_safetensors(data: bytes | mmap.mmap) -> dict[str, Member]:
    """Requires that the tensors tile the rest of the file, each aligned to its element."""
    base = 8 + int.from_bytes(data[:8], "little")
    entries = json.loads(data[8:base], object_pairs_hook=_unique)
    if not all(isinstance(value, str) for value in entries.pop("__metadata__", {}).values()):
        raise AssertionError("metadata may hold only strings")
    members = {name: Member(entry["dtype"], tuple(entry["shape"]), *(base + n for n in entry["data_offsets"]))
               for name, entry in entries.items()}
    position = base
    for name, member in sorted(members.items(), key=lambda item: (item[1].start, item[1].end)):
        width = SAFETENSORS_WIDTHS[member.dtype]
        if member.start != position or member.start % width:
            raise AssertionError(f"{name} is misaligned, or does not start at {position}: {member}")
        position += math.prod(member.shape) * width
        if member.end != position:
            raise AssertionError(f"{name} does not end at {position}: {member}")
    if position != len(data):
        raise AssertionError(f"the tensors end at {position}, and the file at {len(data)}")
    return members


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise AssertionError("a JSON key appears twice")
    return dict(pairs)
