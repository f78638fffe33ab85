"""Hugging Face folders of 400 billion parameters, whose shards are headers and holes."""
import json
import math
import os
from pathlib import Path
from typing import Any

from support.arrays import entry, write_header

SHARDS = 200
Config = dict[str, Any]
Shapes = dict[str, list[int]]

DENSE: Config = {
    "model_type": "llama", "hidden_size": 16384, "intermediate_size": 53248, "num_hidden_layers": 126,
    "num_attention_heads": 128, "num_key_value_heads": 8, "head_dim": 128, "vocab_size": 128256}
EXPERTS: Config = {
    "model_type": "qwen3_moe", "hidden_size": 6144, "moe_intermediate_size": 2560, "num_experts": 128,
    "num_hidden_layers": 64, "num_attention_heads": 96, "num_key_value_heads": 8, "head_dim": 128,
    "vocab_size": 151936}


def _within(scope: str, shapes: Shapes) -> Shapes:
    return {f"{scope}.{name}": shape for name, shape in shapes.items()}


def _perceptron(width: int, inner: int) -> Shapes:
    return {"gate_proj": [inner, width], "up_proj": [inner, width], "down_proj": [width, inner]}


def _layer(config: Config) -> Shapes:
    width = config["hidden_size"]
    queries = config["num_attention_heads"] * config["head_dim"]
    keys = config["num_key_value_heads"] * config["head_dim"]
    shapes = {"input_layernorm": [width], "post_attention_layernorm": [width]}
    shapes |= _within("self_attn", {"q_proj": [queries, width], "k_proj": [keys, width],
                                    "v_proj": [keys, width], "o_proj": [width, queries]})
    if "num_experts" not in config:
        return shapes | _within("mlp", _perceptron(width, config["intermediate_size"]))
    shapes["mlp.gate"] = [config["num_experts"], width]
    for expert in range(config["num_experts"]):
        shapes |= _within(f"mlp.experts.{expert}", _perceptron(width, config["moe_intermediate_size"]))
    return shapes


def shapes_of(config: Config) -> Shapes:
    table = [config["vocab_size"], config["hidden_size"]]
    modules = {"model.embed_tokens": table, "model.norm": [config["hidden_size"]], "lm_head": table}
    for layer in range(config["num_hidden_layers"]):
        modules |= _within(f"model.layers.{layer}", _layer(config))
    return {f"{module}.weight": shape for module, shape in modules.items()}


def _write_shard(path: Path, shapes: Shapes) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = entry("BF16", shape, start, end)
    write_header(path, {"__metadata__": {"format": "pt"}, **header})
    os.truncate(path, path.stat().st_size + end)


def write(folder: Path, config: Config) -> None:
    tensors = list(shapes_of(config).items())
    weight_map: dict[str, str] = {}
    for shard in range(SHARDS):
        file = f"model-{shard + 1:05d}-of-{SHARDS:05d}.safetensors"
        shapes = dict(tensors[len(tensors) * shard // SHARDS:len(tensors) * (shard + 1) // SHARDS])
        _write_shard(folder / file, shapes)
        weight_map |= dict.fromkeys(shapes, file)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    (folder / "model.safetensors.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": weight_map}, indent=2, sort_keys=True))
