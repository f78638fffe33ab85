"""The models that the jobs read: written on first use, kept, and brought into the page cache."""
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support.arrays import write_safetensors
from support.bundle import Bundle
from support.tensor import Sparse, tensor

from . import hollow
from .measure import files_below, read_files
from .peer import Peer
from .sizes import Size, Sizes

SHARD_NAME = "model.data-00000-of-00001"

SPARSE_SHARDS = 1024
ROW_ELEMENTS = 1024
ROW = np.arange(ROW_ELEMENTS, dtype="<f4").tobytes()
ROWS_PER_GIB = (1 << 30) // len(ROW)


def sparse_key(shard: int) -> str:
    return f"shard{shard:04d}"


def _write_many_tensors(prefix: Path, count: int, directories: int) -> None:
    bundle = Bundle(prefix)
    value = tensor(np.ones(4, np.float32))
    for i in range(count):
        bundle.add(f"block{i % directories:03d}/w{i:07d}", value)
    bundle.write()


def _write_terabyte(prefix: Path) -> None:
    """A tensor to a shard, of 8 GiB in the first and 1 GiB in the rest; each starts and ends with ROW."""
    bundle = Bundle(prefix, shards=SPARSE_SHARDS)
    for shard in range(SPARSE_SHARDS):
        rows = ROWS_PER_GIB * (1 if shard else 8)
        value = Sparse("float32", (rows, ROW_ELEMENTS), {0: ROW, (rows - 1) * len(ROW): ROW})
        bundle.add(sparse_key(shard), value, shard)
    bundle.write()


def _write_terabyte_keys(prefix: Path) -> None:
    bundle = Bundle(prefix)
    for shard in range(SPARSE_SHARDS):
        bundle.add(sparse_key(shard), np.ones((1, 4), np.float32))
    bundle.write()


def _write_fine_tune(folder: Path, blocks: int, channels: int) -> None:
    """Convolutions with batch normalizations, and the same with every number moved by about 1%."""
    random = np.random.default_rng(0)
    shapes = {f"bn.{name}": [channels] for name in ("weight", "bias", "running_mean", "running_var")}
    shapes["conv.weight"] = [channels, channels, 3, 3]
    base = {f"blocks.{block}.{name}": random.random(shape, np.float32) + 0.5
            for block in range(blocks) for name, shape in shapes.items()}
    write_safetensors(folder / "base.safetensors", base)
    write_safetensors(folder / "tuned.safetensors",
                      {name: array * random.normal(1, 0.01, array.shape) for name, array in base.items()})


@dataclass
class Workloads:
    """Methods return a model's folder. The model in it is `model`, with the format's extension."""
    folder: Path
    sizes: Sizes
    tensorflow: Peer

    def written_by(self, peer: Peer, writer: str, size: Size) -> Path:
        """`writer` is a function of the peer's script in peers/."""
        model = self._kept(f"{writer}-{'x'.join(map(str, size))}",
                           lambda draft: peer.write_model(writer, size, draft))
        read_files(files_below(model))
        return model

    def large(self, writer: str) -> Path:
        size = Size(self.sizes.nodes) if writer == "graph" else self.sizes.large
        return self.written_by(self.tensorflow, writer, size)

    def fine_tune(self, blocks: int) -> list[Path]:
        """The files of a model and of its fine-tune."""
        channels = self.sizes.channels
        folder = self._kept(f"fine-tune-{blocks}x{channels}",
                            lambda draft: _write_fine_tune(draft, blocks, channels))
        read_files(files_below(folder))
        return [folder / "base.safetensors", folder / "tuned.safetensors"]

    def experts(self, layers: int, experts: int) -> Path:
        """A file with three tiny matrices for each expert."""
        def write(draft: Path) -> None:
            write_safetensors(draft / "model.safetensors", {
                f"model.layers.{layer}.mlp.experts.{expert}.{name}_proj.weight": np.ones((2, 2))
                for layer in range(layers) for expert in range(experts) for name in ("gate", "up", "down")})

        return self._kept(f"experts-{layers}x{experts}", write) / "model.safetensors"

    def many_tensors(self, count: int, directories: int) -> Path:
        return self._crafted(f"tensors-{count}-in-{directories}",
                             lambda prefix: _write_many_tensors(prefix, count, directories))

    def terabyte(self) -> Path:
        return self._crafted("terabyte", _write_terabyte)

    def terabyte_keys(self) -> Path:
        """The keys of terabyte(), with tiny tensors in one shard."""
        return self._crafted("terabyte-keys", _write_terabyte_keys)

    def hollow_folder(self, config: hollow.Config) -> Path:
        return self._kept(f"hollow-{config['model_type']}", lambda draft: hollow.write(draft, config))

    def _crafted(self, name: str, write: Callable[[Path], None]) -> Path:
        model = self._kept(name, lambda draft: write(draft / "model"))
        read_files([model / "model.index"])
        return model

    def _kept(self, name: str, write: Callable[[Path], None]) -> Path:
        model, draft = self.folder / name, self.folder / f"{name}.draft"
        if not model.exists():
            print(f"writing {model}", file=sys.stderr)
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            write(draft)
            draft.rename(model)
        return model
