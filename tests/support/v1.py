"""Writes V1 checkpoints (tensor slice files)."""
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import wire
from .dtypes import dtype_number
from .slices import Box, cut, slice_key, slice_proto
from .table import DEFAULT_BLOCK_SIZE, table
from .tensor import Shape, shape_proto, tensor, typed_values


class SliceFile:
    """One self-contained shard. Its parts need not agree, so damage can be forged."""

    def __init__(self) -> None:
        self.declarations: dict[bytes, bytes] = {}
        self.slices: dict[bytes, bytes] = {}

    def add(self, name: wire.Text, dtype: str | int, shape: Shape, box: Box, values: bytes) -> None:
        """`values` is a TensorProto, as from typed_values()."""
        name = wire.as_bytes(name)
        head = wire.delimited(1, name) + wire.delimited(2, shape_proto(shape))
        self.declarations.setdefault(name, head + wire.integer(3, dtype_number(dtype)))
        self.declarations[name] += wire.delimited(4, slice_proto(box))
        saved = wire.delimited(1, name) + wire.delimited(2, slice_proto(box)) + wire.delimited(3, values)
        self.slices[slice_key(name, box)] = wire.delimited(2, saved)

    def encode(self, *, block_size: int = DEFAULT_BLOCK_SIZE, snappy: bool = False) -> bytes:
        meta = wire.repeated(1, self.declarations.values()) + wire.delimited(2, wire.integer(1, 1))
        return table([(b"", wire.delimited(1, meta)), *sorted(self.slices.items())],
                     block_size=block_size, snappy=snappy)


def write_v1(prefix: Path | str, tensors: Mapping[wire.Key, Any], *,
             boxes: Mapping[wire.Key, Sequence[Box]] | None = None, shards: int = 1,
             block_size: int = DEFAULT_BLOCK_SIZE, snappy: bool = False) -> list[Path]:
    """Deal the tensors, cut into `boxes` where named there, out over the shards. Returns the files."""
    files = [SliceFile() for _ in range(shards)]
    position = 0
    for name, value in tensors.items():
        whole = tensor(value)
        for box in (boxes or {}).get(name, [[None] * len(whole.shape)]):
            files[position % shards].add(name, whole.dtype, whole.shape, box, typed_values(cut(whole, box)))
            position += 1
    paths = [Path(f"{prefix}-{shard:05d}-of-{shards:05d}" if shards > 1 else prefix)
             for shard in range(shards)]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for path, file in zip(paths, files):
        path.write_bytes(file.encode(block_size=block_size, snappy=snappy))
    return paths
