"""Writes distributed checkpoints that PyTorch will not: of thousands of ranks, and with any mistake."""
import itertools
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .torch_file import call, instance, named, view_of, zip_of

MODULE = "torch.distributed.checkpoint"

Box = tuple[slice, ...]


def piece_of(array: NDArray[Any], order: str = "C", **records: bytes) -> bytes:
    flat = array.flatten(order)
    return zip_of(view_of(flat.reshape(array.shape, order=order), "0", flat), {"0": flat}, **records)


def zstd_frame(content: bytes) -> bytes:
    """Of raw blocks, and without a size."""
    step = 1 << 17
    blocks = [content[start:start + step] for start in range(0, len(content), step)]
    return b"\x28\xb5\x2f\xfd\0\x58" + b"".join(
        (len(block) << 3 | (number == len(blocks))).to_bytes(3, "little") + block
        for number, block in enumerate(blocks, 1))


def grid(*cuts: Iterable[int]) -> Iterator[Box]:
    """The boxes between those bounds on each axis."""
    return itertools.product(*([slice(*pair) for pair in itertools.pairwise(bounds)] for bounds in cuts))


def size(numbers: Iterable[int]) -> Any:
    return call("torch.Size", tuple(map(int, numbers)))


@dataclass
class Save:
    entries: dict[str, Any] = field(default_factory=dict)
    paths: dict[str, Any] = field(default_factory=dict)
    places: dict[Any, Any] = field(default_factory=dict)
    files: dict[str, bytearray] = field(default_factory=dict)
    is_compressed: bool = False

    def place(self, name: str, corner: list[int] | None, file: str, content: bytes, **fields: Any) -> None:
        if self.is_compressed:
            content, fields = zstd_frame(content), {"transform_descriptors": ["stream.zstd/1"]}
        stored = self.files.setdefault(file, bytearray())
        index = {"fqn": name} | ({} if corner is None else {"offset": size(corner)})
        self.places[instance(f"{MODULE}.metadata.MetadataIndex", index)] = instance(
            f"{MODULE}.filesystem._StorageInfo",
            {"relative_path": file, "offset": len(stored), "length": len(content), **fields})
        stored += content

    def describe(self, name: str, dtype: str, shape: tuple[int, ...], boxes: Iterable[Box]) -> None:
        chunks = [instance(f"{MODULE}.metadata.ChunkStorageMetadata",
                           {"offsets": size(axis.start for axis in box),
                            "sizes": size(axis.stop - axis.start for axis in box)}) for box in boxes]
        properties = instance(f"{MODULE}.metadata.TensorProperties", (named(f"torch.{dtype}"),))
        self.entries[name] = instance(f"{MODULE}.metadata.TensorStorageMetadata",
                                      {"properties": properties, "size": size(shape), "chunks": chunks})

    def tensor(self, name: str, array: NDArray[Any], boxes: Iterable[Box] | None = None,
               first_rank: int = 0, order: str = "C") -> "Save":
        """Each rank in turn has one box."""
        boxes = list(grid(*((0, length) for length in array.shape)) if boxes is None else boxes)
        self.describe(name, array.dtype.name, array.shape, boxes)
        for rank, box in enumerate(boxes, first_rank):
            self.place(name, [axis.start for axis in box], f"__{rank}_0.distcp",
                       piece_of(np.asarray(array[box]), order))
        return self

    def value(self, name: str, content: bytes, rank: int = 0) -> "Save":
        self.entries[name] = instance(f"{MODULE}.metadata.BytesStorageMetadata", {})
        self.place(name, None, f"__{rank}_0.distcp", content)
        return self

    def metadata(self, **fields: Any) -> bytes:
        whole = {"state_dict_metadata": self.entries, "planner_data": self.paths, "storage_data": self.places}
        return pickle.PROTO + b"\4" + instance(f"{MODULE}.metadata.Metadata", whole | fields) + pickle.STOP

    def write(self, folder: Path, metadata_name: str = ".metadata", **fields: Any) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        (folder / metadata_name).write_bytes(self.metadata(**fields))
        return folder
