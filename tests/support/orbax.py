"""Writes Orbax items that Orbax itself will not: padded, sparse, huge or malformed ones."""
import itertools
import json
import os
import struct
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .archives import write
from .crc32c import crc32c
from .fixtures import FIXTURES
from .wire import varint

Values = dict[str, bytes]
MANIFEST_MAGIC, NODE_MAGIC = bytes.fromhex("0cdb3a2a"), bytes.fromhex("0cdb20de")
FRAME_HEADER = bytes.fromhex("28b52ffd0048")  # as Orbax's: a window of 512 KiB, and no size
BLOCK_SIZE = 128 << 10
ABSENT = (1 << 64) - 1


def unpack_saves(folder: Path) -> dict[str, Any]:
    """Unpacks the saves that Orbax wrote, and returns what it restored from each."""
    truth = {}
    for name in "new", "old":
        with tarfile.open(FIXTURES / f"orbax/{name}.tar.xz") as archive:
            archive.extractall(folder)
        truth |= json.loads((folder / "truth.json").read_text())
    return truth


def block_header(size: int, *, repeats: bool = False, is_last: bool = False) -> bytes:
    return (size << 3 | repeats << 1 | is_last).to_bytes(3, "little")


def frame(data: bytes) -> bytes:
    """A zstd frame whose blocks are stored as they are."""
    blocks = (data[at:at + BLOCK_SIZE] for at in range(0, len(data), BLOCK_SIZE))
    return b"".join([FRAME_HEADER, *(block_header(len(block)) + block for block in blocks),
                     block_header(0, is_last=True)])


def frame_of_runs(fills: Iterable[int]) -> bytes:
    """Each byte fills a block."""
    blocks = (block_header(BLOCK_SIZE, repeats=True) + bytes([fill]) for fill in fills)
    return b"".join([FRAME_HEADER, *blocks, block_header(0, is_last=True)])


def boxes(array: NDArray[Any], dims: Sequence[int]) -> Iterator[tuple[tuple[int, ...], NDArray[Any]]]:
    """Each box of a grid with its index, padded with ones."""
    padded = np.pad(array, [(0, -size % step) for size, step in zip(array.shape, dims)], constant_values=1)
    for index in itertools.product(*(range(size // step) for size, step in zip(padded.shape, dims))):
        yield index, padded[tuple(slice(i * step, (i + 1) * step) for i, step in zip(index, dims))]


def zarr2_metadata(shape: Sequence[int], chunks: Sequence[int], dtype: str, /, **fields: Any) -> bytes:
    return json.dumps({"zarr_format": 2, "shape": shape, "chunks": chunks, "dtype": dtype, "order": "C",
                       "compressor": {"id": "zstd"}, "fill_value": None, "filters": None, **fields}).encode()


def zarr2(name: str, array: NDArray[Any], chunks: Sequence[int], /, **fields: Any) -> Values:
    pack = frame if fields.get("compressor", True) else bytes
    separator = fields.get("dimension_separator", ".")
    values = {f"{name}/{separator.join(map(str, index))}": pack(box.tobytes())
              for index, box in boxes(array, chunks)}
    return values | {f"{name}/.zarray": zarr2_metadata(array.shape, chunks, array.dtype.str, **fields)}


def shard(chunks: Iterable[bytes | None], *, index_is_first: bool = False) -> bytes:
    chunks = list(chunks)
    offset = 16 * len(chunks) + 4 if index_is_first else 0
    index = b""
    for chunk in chunks:
        index += struct.pack("<QQ", *((ABSENT, ABSENT) if chunk is None else (offset, len(chunk))))
        offset += len(chunk or b"")
    index += struct.pack("<I", crc32c(index))
    data = b"".join(filter(None, chunks))
    return index + data if index_is_first else data + index


def zarr3(name: str, array: NDArray[Any], chunks: Sequence[int], shards: Sequence[int] | None = None, *,
          index_is_first: bool = False, separator: str = "/", compressor: str = "zstd") -> Values:
    def pack(box: NDArray[Any]) -> bytes:
        if not shards:
            return frame(box.tobytes())
        return shard((frame(part.tobytes()) for _, part in boxes(box, chunks)), index_is_first=index_is_first)

    little = {"name": "bytes", "configuration": {"endian": "little"}}
    codecs: list[Any] = [little, {"name": compressor}]
    if shards:
        codecs = [{"name": "sharding_indexed", "configuration": {
            "chunk_shape": chunks, "codecs": codecs, "index_codecs": [little, {"name": "crc32c"}],
            "index_location": "start" if index_is_first else "end"}}]
    metadata = {"zarr_format": 3, "shape": array.shape, "data_type": array.dtype.name, "fill_value": 0,
                "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shards or chunks}},
                "chunk_key_encoding": {"name": "default", "configuration": {"separator": separator}},
                "codecs": codecs}
    values = {f"{name}/{separator.join(['c', *map(str, index)])}": pack(box)
              for index, box in boxes(array, shards or chunks)}
    return values | {f"{name}/zarr.json": json.dumps(metadata).encode()}


def tree_metadata(keys: Iterable[str], **fields: Any) -> bytes:
    """`keys` are those of arrays: their names are split at the dots."""
    keys = sorted(keys)
    names = [os.path.dirname(key) for key in keys if key.endswith((".zarray", "zarr.json"))]
    tree = {name: {"key_metadata": [{"key": part} for part in name.split(".")],
                   "value_metadata": {"value_type": "jax.Array", "skip_deserialize": False}}
            for name in names}
    return json.dumps({"tree_metadata": tree, "use_zarr3": any(key.endswith("zarr.json") for key in keys),
                       "store_array_data_equal_to_fill_value": True, **fields}).encode()


def write_files(folder: Path, values: Mapping[str, bytes], **fields: Any) -> Path:
    for key, value in {**values, "_METADATA": tree_metadata(values, **fields)}.items():
        write(folder / key, value)
    return folder


def column(numbers: Iterable[int]) -> bytes:
    return b"".join(map(varint, numbers))


def name_columns(names: Sequence[str], between: bytes = b"") -> bytes:
    shared = [len(os.path.commonprefix(pair)) for pair in zip(["", *names], names)]
    rests = [name[size:].encode() for name, size in zip(names, shared)]
    return column(shared[1:]) + column(map(len, rests)) + between + b"".join(rests)


def file_table(names: Sequence[str]) -> bytes:
    return varint(len(names)) + name_columns(names, bytes(len(names)))


def envelope(magic: bytes, body: bytes) -> bytes:
    head = magic + struct.pack("<Q", len(body) + 18) + bytes(2) + body
    return head + struct.pack("<I", crc32c(head))


def leaf(values: Mapping[str, bytes], files: Mapping[str, str]) -> bytes:
    """The values of the keys in `files` fill those files, and the others are inline."""
    keys = list(values)
    indirect = [files[key] for key in keys if key in files]
    return (b"\0" + file_table(indirect) + varint(len(keys)) + name_columns(keys)
            + column(len(values[key]) for key in keys) + column(key in files for key in keys)
            + column(range(len(indirect))) + bytes(len(indirect))
            + b"".join(values[key] for key in keys if key not in files))


def interior(height: int, file: str, size: int, count: int = 1) -> bytes:
    """All its children are the node that fills the file."""
    return (bytes([height]) + file_table([file]) + varint(count) + name_columns([""] * count, bytes(count))
            + bytes(2 * count) + column([size] * count) + bytes(3 * count))


def manifest(height: int, file: str, size: int, *, older: int = 0, kind: int = 0) -> bytes:
    """The older versions lead to a file that is not there."""
    count = older + 1
    config = bytes(16) + column([kind, 1024, 100000]) + b"\4\0"
    return (config + file_table([file, "d/gone"]) + varint(count) + column(range(1, count + 1))
            + bytes([height] * count) + column([1] * older + [0]) + bytes(count) + column([size] * count)
            + column([1] * count) + bytes(10 * count + 1))


def write_root(folder: Path, body: bytes, height: int = 0, **options: int) -> Path:
    node = envelope(NODE_MAGIC, body)
    write(folder / "d/root", node)
    body = manifest(height, "d/root", len(node), **options)
    write(folder / "manifest.ocdbt", envelope(MANIFEST_MAGIC, body))
    return folder


def write_database(folder: Path, values: Mapping[str, bytes], **options: int) -> Path:
    """Each chunk has a data file to itself, named as its key is."""
    files = {key: f"d/{key}" for key in values if not key.endswith((".zarray", "zarr.json"))}
    for key, file in files.items():
        write(folder / file, values[key])
    write(folder / "_METADATA", tree_metadata(values, use_ocdbt=True))
    return write_root(folder, leaf(dict(sorted(values.items())), files), **options)
