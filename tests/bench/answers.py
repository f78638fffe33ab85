"""Reads what a side printed or wrote, once the clock has stopped."""
import json
import mmap
import zlib
from pathlib import Path

import numpy as np

from .measure import files_below


def rows(table: str) -> list[dict[str, str]]:
    header, *lines = (line.split("\t") for line in table.splitlines())
    return [dict(zip(header, line)) for line in lines]


def shapes(table: str) -> dict[str, list[int]]:
    return {row["path"]: json.loads(row["shape"]) for row in rows(table)}


def changed_tensors(diff_json: str) -> list[str]:
    return [tensor["path"] for tensor in json.loads(diff_json)["tensors"]]


def checksum_of_data(folder: Path) -> int:
    """Over the values of the .npy files or the shard below it, which hold the same bytes in one order."""
    checksum = 0
    for path in files_below(folder):
        if path.suffix != ".index":
            values = np.load(path, "r") if path.suffix == ".npy" else np.memmap(path, mode="r")
            checksum = zlib.crc32(values.data, checksum)
    return checksum


def safetensors_contents(path: Path) -> dict[str, tuple[str, list[int], int]]:
    """Each tensor's dtype, shape and checksum."""
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
    start = 8 + int.from_bytes(content[:8], "little")
    return {name: (entry["dtype"], entry["shape"], zlib.crc32(content[start:][slice(*entry["data_offsets"])]))
            for name, entry in json.loads(bytes(content[8:start])).items() if name != "__metadata__"}
