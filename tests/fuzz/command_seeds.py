"""Seeds for the targets diff, match and edit. The flags are those at the top of each target."""
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support import drawn_networks, gguf, hub
from support.archives import files_of
from support.arrays import write_safetensors
from support.bundle import write_bundle
from support.drawn_layers import KINDS, normal
from support.matching import Array, Weights, write_converted
from support.tree_reading import numpy_save

Files = dict[str, bytes]
REPAIRED = 6
BY_NAME, BY_CONTENT, WEIGHTS_ONLY, TOLERANT, QUICK, COMPATIBLE = (32 << bit for bit in range(6))
TO_NPZ, TO_CHECKPOINT, TO_FOLDER, WRITE_BY_NAME, IN_SHARDS = (32 << bit for bit in range(5))


class Case(NamedTuple):
    name: str
    files: Files
    flags: int = 0
    notes: str = ""


def model_as(name: str, path: Path) -> Files:
    """A file, or the prefix of a checkpoint."""
    if path.is_file():
        return {name: path.read_bytes()}
    return {name + end: Path(f"{path}{end}").read_bytes() for end in (".index", ".data-00000-of-00001")}


def pair(a: Path, b: Path) -> Files:
    return model_as("model", a) | model_as("other", b)


def converted_fixtures(fixtures: Path) -> Iterator[Case]:
    pairs = ["conversions/speech.pt conversions/speech.onnx", "onnx/float32.onnx onnx/qdq.onnx",
             "onnx/dynamic.onnx onnx/qlinear.onnx", "onnx/flow.onnx onnx/flow.onnx",
             "onnx/blocks.onnx onnx/blocks.onnx", "tflite/float16.tflite tflite/int8.tflite",
             "conversions/cnn-float32.tflite conversions/cnn-port.safetensors",
             "conversions/chain-float32.tflite conversions/chain-int8.tflite",
             "gguf/small.gguf gguf/small-big-endian.gguf", "twin-tf1/model.ckpt twin-tf2/ckpt",
             "sliced/model sliced-as-whole/model", "all-dtypes/model all-dtypes/model",
             "safetensors/types.safetensors safetensors/types.safetensors", "frozen/model.pb frozen/model.pb"]
    for number, paths in enumerate(pairs):
        yield Case(f"fixtures-{number}", pair(*(fixtures / path for path in paths.split())), REPAIRED)


def mistakes(array: Array) -> dict[str, Array]:
    return {"scaled": 2 * array, "reversed": array[::-1], "cut": array[:-1] if len(array) > 1 else array,
            "one-element": np.where(array == array.max(), 9, array)}


def arithmetic(random: np.random.Generator) -> Iterator[tuple[Weights, Weights]]:
    kernel, gain, bias = normal(random, 4, 6), normal(random, 4, 1), normal(random, 4)
    yield ({"norm.weight_v": kernel, "norm.weight_g": gain},
           {"norm.weight": gain * kernel / np.linalg.norm(kernel, axis=1, keepdims=True)})
    yield ({"pruned.weight_orig": kernel, "pruned.weight_mask": kernel > 0},
           {"pruned.weight": kernel * (kernel > 0)})
    yield {"neutral.weight": kernel, "neutral.bias": 0 * bias}, {"w": kernel.T}
    yield {"rms_norm.weight": bias, "fc.weight": kernel}, {"a": bias + 1, "b": kernel[:2], "c": kernel[2:]}


def conversions(fixtures: Path) -> Iterator[Case]:
    yield from converted_fixtures(fixtures)
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind in KINDS:
            layer = kind(random)
            source = write_safetensors(folder / "a", layer.weights)
            port = {f"constant{n}": array for n, array in enumerate(layer.convert(layer.weights))}
            for precision in "float32", "int8":
                converted = write_converted(folder, port, precision)
                yield Case(f"{kind.__name__}-{precision}", pair(source, converted))
            for mistake, first in mistakes(port["constant0"]).items():
                converted = write_converted(folder, port | {"constant0": first})
                yield Case(f"{kind.__name__}-{mistake}", pair(source, converted))
        for arrays, port in arithmetic(random):
            files = pair(write_safetensors(folder / "a", arrays), write_safetensors(folder / "b", port))
            yield Case(next(iter(arrays)), files)
        for number in range(6):
            modules = drawn_networks.draw_network(random)
            source = drawn_networks.write_state_dict(folder / "a", modules)
            yield Case(f"network-{number}", pair(source, drawn_networks.write_onnx(folder / "b", modules)))
            for module in modules:
                if "running_mean" in module.weights:
                    module.weights |= {"bias": module.weights["running_mean"],
                                       "running_mean": module.weights["bias"]}
            yield Case(f"swapped-{number}", pair(source, drawn_networks.write_onnx(folder / "b", modules)))
        queries = gguf.drawn("q", (4, 32))
        source = write_safetensors(folder / "a", {"model.layers.0.self_attn.q_proj.weight": queries})
        blocks = {"blk.0.attn_q.weight": gguf.quantized(gguf.interleaved(queries, 4), gguf.Q8_0)}
        settings = {"general.architecture": "llama", "llama.attention.head_count": 1}
        yield Case("gguf", pair(source, gguf.write_gguf(folder / "b", blocks, settings)))
        with tarfile.open(fixtures / "uses-torch.tar.xz") as archive:
            archive.extractall(folder)
        for network in "image", "recurrent", "text":
            yield Case(network, pair(folder / f"{network}.safetensors", folder / f"{network}-18.onnx"))


def comparisons(fixtures: Path) -> Iterator[Case]:
    yield from converted_fixtures(fixtures)
    before = {"a.w": np.float32([[1, -0.0], [np.nan, 4]]), "a.b": np.float32([5, 6]), "c": np.float32(7)}
    changes = {"tuned": before | {"a.b": np.float32([5, 6.001])},
               "renamed": {f"module.{name}": array for name, array in before.items()}}
    with tempfile.TemporaryDirectory() as name:
        for write in write_safetensors, write_bundle:
            for change, after in changes.items():
                files = pair(write(Path(name, "a"), before), write(Path(name, "b"), after))
                for flag in 0, BY_NAME, BY_CONTENT, WEIGHTS_ONLY, TOLERANT, QUICK:
                    yield Case(f"{write.__name__}-{change}-{flag}", files, REPAIRED | flag)
            for path in Path(name).iterdir():
                path.unlink()
    graphs = pair(fixtures / "tflite/float32.tflite", fixtures / "tflite/int16.tflite")
    yield Case("callers", graphs, COMPATIBLE)


def edits(fixtures: Path) -> Iterator[Case]:
    models = {"all-dtypes/model": "weights", "odd-names/model": "", "sliced/model": "cast bfloat16",
              "twin-tf2/ckpt": "sub \\2\\1", "twin-tf1/model.ckpt": "drop *bias\nrename =net",
              "safetensors/types.safetensors": "keep *", "onnx/qdq.onnx": "cast float16",
              "onnx/flow.onnx": "", "onnx/qlinear.onnx": "", "gguf/small.gguf": "cast float32",
              "pytorch/views-old.pt": ""}
    for path, changes in models.items():
        for flag in 0, TO_NPZ, TO_CHECKPOINT, TO_CHECKPOINT | WRITE_BY_NAME:
            name = f"{path.replace('/', '-')}-{flag}"
            yield Case(name, model_as("model", fixtures / path), REPAIRED | flag, changes)
    yield Case("saved-model", files_of(fixtures / "tf1-add-accumulate"), REPAIRED | TO_FOLDER)
    with tempfile.TemporaryDirectory() as name:
        files = files_of(hub.write_model(Path(name)))
    yield Case("hub", files, TO_FOLDER | IN_SHARDS, "cast float16")
    values = numpy_save(hub.llama(2)[hub.MARK])
    yield Case("hub-set", files | {"other": values}, TO_FOLDER, f"set {hub.MARK}")
