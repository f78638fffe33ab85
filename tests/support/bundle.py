"""Writes V2 checkpoints (tensor bundles), sound or forged."""
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from . import wire
from .crc32c import crc32c, crc32c_of_zeros, mask, stored
from .dtypes import dtype_number
from .slices import Box, cut, slice_key, slice_proto
from .table import DEFAULT_BLOCK_SIZE, table
from .tensor import Sparse, Tensor, shape_proto, tensor

ByteOrder = Literal["little", "big"]


@functools.lru_cache(maxsize=256)
def _type_fields(dtype: str | int, shape: tuple[int, ...] | None) -> bytes:
    return wire.nonzero(1, dtype_number(dtype)) + wire.delimited(2, shape_proto(shape))


@dataclass(slots=True)
class Entry:
    dtype: str | int
    shape: Sequence[int] | None
    shard: int = 0
    offset: int = 0
    size: int = 0
    masked_crc: int = 0
    slices: Sequence[Box] = ()

    def encode(self) -> bytes:
        return b"".join((
            _type_fields(self.dtype, None if self.shape is None else tuple(self.shape)),
            wire.nonzero(3, self.shard), wire.nonzero(4, self.offset), wire.nonzero(5, self.size),
            wire.fixed32(6, self.masked_crc) if self.masked_crc else b"",
            wire.repeated(7, map(slice_proto, self.slices))))


def bundle_header(shards: int = 1, *, big_endian: bool = False, min_consumer: int = 0,
                  bad_consumers: Sequence[int] = ()) -> bytes:
    version = wire.integer(1, 1) + wire.nonzero(2, min_consumer) + wire.packed(3, bad_consumers)
    return wire.nonzero(1, shards) + wire.nonzero(2, big_endian) + wire.delimited(3, version)


def _string_payload(value: Tensor, order: ByteOrder) -> tuple[bytes, int]:
    lengths = [len(element) for element in value.array.flat]
    lengths_crc = crc32c(b"".join(length.to_bytes(4, order) for length in lengths))
    rest = mask(lengths_crc).to_bytes(4, order) + value.raw
    return b"".join(map(wire.varint, lengths)) + rest, crc32c(rest, lengths_crc)


def _variant_payload(value: Tensor) -> tuple[bytes, int]:
    payload, crc = b"", 0
    for element in value.array.flat:
        crc = crc32c(len(element).to_bytes(8, "little") + element, crc)
        payload += wire.varint(len(element)) + element + stored(crc)
        crc = crc32c(stored(crc), crc)
    return payload, crc


def _payload(value: Tensor, order: ByteOrder) -> tuple[bytes, int]:
    """The stored bytes, and the checksum that their entry holds."""
    if value.dtype == "string":
        return _string_payload(value, order)
    if value.dtype == "variant":
        return _variant_payload(value)
    data = value.array.byteswap().tobytes() if order == "big" else value.raw
    return data, crc32c(data)


def _sparse_crc(value: Sparse) -> int:
    crc = position = 0
    for offset, patch in sorted(value.patches.items()):
        crc = crc32c(patch, crc32c_of_zeros(offset - position, crc))
        position = offset + len(patch)
    return crc32c_of_zeros(value.size - position, crc)


class Bundle:
    """Add tensors, change `entries` or `header` to forge damage, then write().

    An item of `entries` may also be plain bytes, which are stored as they are.
    """

    def __init__(self, prefix: Path | str, *, shards: int = 1, big_endian: bool = False) -> None:
        self.prefix = Path(prefix)
        self.header = bundle_header(shards, big_endian=big_endian)
        self.entries: dict[bytes, Entry | bytes] = {}
        self._order: ByteOrder = "big" if big_endian else "little"
        self._sizes = [0] * shards
        self._pieces: list[list[tuple[int, bytes]]] = [[] for _ in range(shards)]

    @property
    def index_path(self) -> Path:
        return Path(f"{self.prefix}.index")

    def shard_path(self, shard: int = 0) -> Path:
        return Path(f"{self.prefix}.data-{shard:05d}-of-{len(self._sizes):05d}")

    def add(self, key: wire.Text, value: Any, /, shard: int = 0, **forged: Any) -> Entry:
        """Append a Sparse, or whatever tensor() accepts. `forged` replaces fields of its Entry."""
        offset = self._sizes[shard]
        if isinstance(value, Sparse):
            size, crc = value.size, _sparse_crc(value)
            self._pieces[shard] += [(offset + start, patch) for start, patch in value.patches.items()]
        else:
            value = tensor(value)
            data, crc = _payload(value, self._order)
            size = len(data)
            self._pieces[shard].append((offset, data))
        self._sizes[shard] += size
        entry = Entry(value.dtype, value.shape, shard, offset, size, mask(crc))
        self.entries[wire.as_bytes(key)] = entry = replace(entry, **forged) if forged else entry
        return entry

    def add_sliced(self, key: wire.Text, value: Any, boxes: Sequence[Box]) -> list[Entry]:
        """Deal the boxes out over the shards and return their entries. Gaps and overlaps are not refused."""
        whole = tensor(value)
        self.entries[wire.as_bytes(key)] = Entry(whole.dtype, whole.shape, slices=boxes)
        return [self.add(slice_key(key, box), cut(whole, box), position % len(self._sizes))
                for position, box in enumerate(boxes)]

    def write(self, *, block_size: int = DEFAULT_BLOCK_SIZE, snappy: bool = False) -> Path:
        """Write the shards and then the index, as TensorFlow does. Returns the prefix."""
        self.prefix.parent.mkdir(parents=True, exist_ok=True)
        for shard in range(len(self._sizes)):
            self._write_shard(shard)
        rows = ((key, entry if isinstance(entry, bytes) else entry.encode())
                for key, entry in sorted(self.entries.items()))
        self.index_path.write_bytes(table([(b"", self.header), *rows], block_size=block_size, snappy=snappy))
        return self.prefix

    def corrupt(self, entry: Entry, position: int = 0) -> None:
        """Invert one byte of an entry's data in the written shard."""
        flip_byte(self.shard_path(entry.shard), entry.offset + position % entry.size)

    def _write_shard(self, shard: int) -> None:
        with self.shard_path(shard).open("wb") as file:
            position = 0
            for offset, data in self._pieces[shard]:
                if offset != position:
                    file.seek(offset)
                position = offset + file.write(data)
            file.truncate(self._sizes[shard])


def write_bundle(prefix: Path | str, tensors: Mapping[wire.Key, Any], *, shards: int = 1,
                 big_endian: bool = False, block_size: int = DEFAULT_BLOCK_SIZE,
                 snappy: bool = False) -> Path:
    """A sound checkpoint, its tensors dealt out over the shards. Returns the prefix."""
    bundle = Bundle(prefix, shards=shards, big_endian=big_endian)
    for position, (key, value) in enumerate(tensors.items()):
        bundle.add(key, value, position % shards)
    return bundle.write(block_size=block_size, snappy=snappy)


def flip_byte(path: Path, offset: int) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        original, = file.read(1)
        file.seek(offset)
        file.write(bytes((original ^ 0xFF,)))
