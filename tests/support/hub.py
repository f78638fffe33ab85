"""Writes folders as Hugging Face's libraries lay them out."""
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .archives import write
from .arrays import entry, write_header, write_safetensors
from .torch_file import write_state_dict
from .tree_reading import cat_array

Arrays = dict[str, NDArray[Any]]

CONFIG = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "float32",
          "vocab_size": 12, "hidden_size": 8, "intermediate_size": 10, "num_hidden_layers": 2,
          "num_attention_heads": 4, "num_key_value_heads": 2, "tie_word_embeddings": False}
LAYER = {"input_layernorm": [8], "mlp.up_proj": [10, 8], "self_attn.q_proj": [8, 8],
         "self_attn.k_proj": [4, 8]}
MARK = "model.norm.weight"
TYPE_NAMES = {"float32": "F32", "float16": "F16", "int32": "I32", "uint32": "U32", "int8": "I8",
              "uint8": "U8", "int64": "I64"}


def llama(mark: float = 0) -> Arrays:
    """The mark tells one save from another."""
    shapes = {f"model.layers.{n}.{name}.weight": shape for n in range(2) for name, shape in LAYER.items()}
    shapes |= {"model.embed_tokens.weight": [12, 8], "lm_head.weight": [12, 8]}
    random = np.random.default_rng(1)
    arrays = {key: random.normal(size=shape).astype(np.float32) for key, shape in shapes.items()}
    return arrays | {MARK: np.full(8, mark, np.float32)}


def mark_of(model: Path, part: str = "") -> float:
    return float(cat_array(model, f"npy/{part}{MARK}.npy")[0])


def write_json(path: Path, value: Any) -> Path:
    return write(path, json.dumps(value, indent=2).encode() + b"\n")


def write_weights(path: Path, arrays: Arrays) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".safetensors":
        return write_safetensors(path, arrays, format="pt")
    return write_state_dict(path, arrays)


def write_model(folder: Path, mark: float = 0, name: str = "model.safetensors",
                arrays: Arrays | None = None, **settings: Any) -> Path:
    write_json(folder / "config.json", CONFIG | settings)
    write_weights(folder / name, llama(mark) if arrays is None else arrays)
    return folder


def write_shards(folder: Path, mark: float = 0, stem: str = "model", variant: str = "") -> Path:
    write_json(folder / "config.json", CONFIG)
    arrays = llama(mark)
    names = {key: f"{stem}{variant}-{1 + n % 2:05}-of-00002.safetensors" for n, key in enumerate(arrays)}
    for name in set(names.values()):
        write_weights(folder / name, {key: arrays[key] for key in arrays if names[key] == name})
    write_json(folder / f"{stem}.safetensors.index{variant}.json", {"weight_map": names})
    return folder


def write_step(run: Path, step: int) -> Path:
    folder = write_model(run / f"checkpoint-{step}", step)
    write_state_dict(folder / "optimizer.pt", {"exp_avg": np.ones(500, np.float32)})
    write_json(folder / "trainer_state.json", {"global_step": step})
    return folder


def write_pipeline(folder: Path) -> Path:
    write_json(folder / "model_index.json",
               {"_class_name": "ToyPipeline", "safety_checker": [None, None],
                "scheduler": ["diffusers", "DDIMScheduler"], "text_encoder": ["transformers", "LlamaModel"],
                "unet": ["diffusers", "UNet2DModel"]})
    write_json(folder / "scheduler/scheduler_config.json", {"num_train_timesteps": 1000})
    write_model(folder / "text_encoder", 1)
    write_json(folder / "unet/config.json", {"_class_name": "UNet2DModel", "in_channels": 4})
    write_weights(folder / "unet/diffusion_pytorch_model.safetensors",
                  {"conv_in.weight": np.ones((2, 4, 3, 3), np.float32), MARK: np.float32([2])})
    return folder


def write_snapshot(entry_folder: Path, commit: str, original: Path) -> Path:
    """Moves the files of a folder into the blobs of a cache's entry, and links to them."""
    snapshot = entry_folder / "snapshots" / commit
    for number, file in enumerate(sorted(path for path in original.rglob("*") if path.is_file())):
        blob = write(entry_folder / "blobs" / f"{commit}{number}", file.read_bytes())
        link = snapshot / file.relative_to(original)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(blob, link.parent))
        file.unlink()
    return snapshot


def write_typed(path: Path, arrays: dict[str, Any]) -> Path:
    """Safetensors of several types. A value is an array, or the name of a type and an array of its bytes."""
    header: dict[str, Any] = {}
    data = b""
    for key, value in arrays.items():
        name, array = value if isinstance(value, tuple) else (TYPE_NAMES[value.dtype.name], value)
        header[key] = entry(name, list(array.shape), len(data), len(data) + array.nbytes)
        data += array.tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_header(path, header, data)
