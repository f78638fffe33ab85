"""Saves and deletes checkpoints in the order that TensorFlow does.

Every element says which step, tensor and position it belongs to. Sizes and offsets differ from step to
step, so the index of one save laid over the shards of another gives bytes that no save holds.
"""
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .bundle import write_bundle

TENSORS = ("a", "b", "c", "d")
ELEMENT_SIZE = 8


def weights(step: int, name: str, elements: int = 2048) -> NDArray[np.int64]:
    return np.arange(elements + step % 5 * 64, dtype=np.int64) + (step << 32 | TENSORS.index(name) << 24)


def step_of(data: bytes) -> int:
    """The step that the first element claims."""
    return int.from_bytes(data[4:ELEMENT_SIZE], "little")


def raw_path(model: Path, name: str = "a") -> Path:
    return model / "variables" / name / "value.raw"


def shows_step(model: Path, step: int, elements: int = 2048) -> bool:
    return all(raw_path(model, name).read_bytes() == weights(step, name, elements).tobytes()
               for name in TENSORS)


def save(prefix: Path, step: int, *, elements: int = 2048, index_in_place: bool = False,
         before_index: Callable[[], object] = lambda: None) -> Path:
    """Write into PREFIX_temp/, rename the two shards, and then put the index in place."""
    temporary = Path(f"{prefix}_temp")
    part = write_bundle(temporary / "part-00000-of-00001",
                        {name: weights(step, name, elements) for name in TENSORS}, shards=2)
    draft = Path(f"{part}.index")
    index = draft.read_bytes()
    for shard in sorted(temporary.glob("*.data-*")):
        shard.replace(f"{prefix}{shard.suffix}")
    before_index()
    if index_in_place:
        Path(f"{prefix}.index").write_bytes(index)
        draft.unlink()
    else:
        draft.write_bytes(index)
        draft.replace(f"{prefix}.index")
    temporary.rmdir()
    return prefix


def delete(prefix: Path) -> None:
    Path(f"{prefix}.index").unlink()
    for shard in list(prefix.parent.glob(f"{prefix.name}.data-*")):
        shard.unlink()
