"""Writes GGUF files, and a small language model to convert into one."""
import hashlib
import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
STRING, ARRAY = 8, 9
VALUE_TYPES = {"B": 0, "b": 1, "H": 2, "h": 3, "I": 4, "i": 5, "f": 6, "?": 7, "Q": 10, "q": 11, "d": 12}
F32, F16, Q4_0, Q8_0, BF16 = 0, 1, 2, 8, 30


class Tensor(NamedTuple):
    type: int
    shape: Sequence[int]
    data: bytes
    offset: int | None = None  # if not right after the one before


class Encoded(NamedTuple):
    """A value of the metadata, as it lies in the file."""
    type: int
    data: bytes


def number(code: str, value: float) -> Encoded:
    return Encoded(VALUE_TYPES[code], struct.pack("<" + code, value))


def _string(text: str | bytes, order: str) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return struct.pack(order + "Q", len(data)) + data


def _encode(value: Any, order: str) -> Encoded:
    if isinstance(value, Encoded):
        return value
    if isinstance(value, str | bytes):
        return Encoded(STRING, _string(value, order))
    if isinstance(value, list):
        items = [_encode(item, order) for item in value]
        head = struct.pack(order + "IQ", items[0].type if items else 0, len(items))
        return Encoded(ARRAY, head + b"".join(item.data for item in items))
    code = "f" if isinstance(value, float) else "I"
    return Encoded(VALUE_TYPES[code], struct.pack(order + code, value))


def plain(array: Array) -> Tensor:
    return Tensor(F16 if array.dtype == np.float16 else F32, array.shape, array.tobytes())


def write_gguf(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any] = {}, *,
               version: int = 3, order: str = "<", alignment: int = 32) -> Path:
    header = b"GGUF" + struct.pack(order + "IQQ", version, len(tensors), len(metadata))
    for key, value in metadata.items():
        encoded = _encode(value, order)
        header += _string(key, order) + struct.pack(order + "I", encoded.type) + encoded.data
    data = bytearray()
    for name, tensor in tensors.items():
        rank = len(tensor.shape)
        offset = len(data) if tensor.offset is None else tensor.offset
        header += _string(name, order) + struct.pack(f"{order}I{rank}QIQ", rank, *tensor.shape[::-1],
                                                     tensor.type, offset)
        data += tensor.data + bytes(-len(tensor.data) % alignment)
    path.write_bytes(header + bytes(-len(header) % alignment) + data)
    return path


def write_split(stem: Path, parts: Sequence[Mapping[str, Tensor]],
                metadata: Mapping[str, Any] = {}) -> list[Path]:
    total = sum(map(len, parts))
    return [write_gguf(stem.with_name(f"{stem.name}-{n + 1:05}-of-{len(parts):05}.gguf"), tensors,
                       {**({} if n else metadata), "split.no": number("H", n),
                        "split.count": number("H", len(parts)), "split.tensors.count": number("i", total)})
            for n, tensors in enumerate(parts)]


SEEDED_BLOCKS = 1024  # which take in every point of the largest grid


def seeded_blocks(name: str, block_bytes: int) -> bytes:
    """Any bytes are a block. Some of these have a scale that is subnormal, infinite or NaN."""
    return hashlib.shake_128(name.encode()).digest(SEEDED_BLOCKS * block_bytes)


def digest_of_values(values: Array) -> str:
    return hashlib.sha256(np.where(np.isnan(values), np.float32("nan"), values).tobytes()).hexdigest()[:16]


def quantized(array: Array, kind: int) -> Tensor:
    """Rounded to the nearest code of Q8_0 or Q4_0."""
    blocks = array.reshape(-1, 32)
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1)
    scales = (peaks / (127 if kind == Q8_0 else -8)).astype(np.float16)
    codes = np.round(blocks / np.where(scales, scales, 1))
    if kind == Q8_0:
        packed = codes.clip(-127, 127).astype(np.int8).view(np.uint8)
    else:
        nibbles = (codes.clip(-8, 7) + 8).astype(np.uint8)
        packed = nibbles[:, :16] | nibbles[:, 16:] << 4
    return Tensor(kind, array.shape, np.hstack([scales.view(np.uint8), packed]).tobytes())


WIDTH, HEAD_WIDTH, HEADS, KEY_HEADS, INNER, VOCABULARY, LAYERS = 256, 8, 4, 2, 32, 24, 2
MODULES = {
    "input_layernorm": ("attn_norm", [WIDTH]),
    "self_attn.q_proj": ("attn_q", [HEADS * HEAD_WIDTH, WIDTH]),
    "self_attn.k_proj": ("attn_k", [KEY_HEADS * HEAD_WIDTH, WIDTH]),
    "self_attn.v_proj": ("attn_v", [KEY_HEADS * HEAD_WIDTH, WIDTH]),
    "self_attn.o_proj": ("attn_output", [WIDTH, HEADS * HEAD_WIDTH]),
    "post_attention_layernorm": ("ffn_norm", [WIDTH]),
    "mlp.gate_proj": ("ffn_gate", [INNER, WIDTH]),
    "mlp.up_proj": ("ffn_up", [INNER, WIDTH]),
    "mlp.down_proj": ("ffn_down", [WIDTH, INNER]),
}
# The standard name and the shape of each weight, by its name in Transformers.
LLAMA = {
    "model.embed_tokens.weight": ("token_embd.weight", [VOCABULARY, WIDTH]),
    "model.norm.weight": ("output_norm.weight", [WIDTH]),
    "lm_head.weight": ("output.weight", [VOCABULARY, WIDTH]),
    **{f"model.layers.{n}.{module}.weight": (f"blk.{n}.{name}.weight", shape)
       for n in range(LAYERS) for module, (name, shape) in MODULES.items()},
}


def drawn(name: str, shape: Sequence[int], seed: int = 0) -> Array:
    """Heavier in the tails than normal values, as trained weights are."""
    random = np.random.RandomState([seed, *name.encode()])
    values = random.standard_t(6, shape) * 0.02
    return (1 + 5 * values if "norm" in name else values).astype(np.float32)


def llama(seed: int = 0) -> dict[str, Array]:
    return {name: drawn(name, shape, seed) for name, (_, shape) in LLAMA.items()}


def interleaved(rows: Array, head_width: int = HEAD_WIDTH) -> Array:
    return rows.reshape(-1, 2, head_width // 2, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


def converted(weights: Mapping[str, Array], reorders: bool = True) -> dict[str, Array]:
    return {LLAMA[name][0]: interleaved(array) if reorders and re.search("[qk]_proj", name) else array
            for name, array in weights.items() if name in LLAMA}


def settings(architecture: str) -> dict[str, Any]:
    sizes = {"block_count": LAYERS, "context_length": 64, "embedding_length": WIDTH,
             "feed_forward_length": INNER, "attention.head_count": HEADS,
             "attention.head_count_kv": KEY_HEADS, "attention.key_length": HEAD_WIDTH,
             "attention.value_length": HEAD_WIDTH, "attention.layer_norm_rms_epsilon": 1e-6}
    return {"general.architecture": architecture,
            **{f"{architecture}.{key}": size for key, size in sizes.items()}}


def write_model(path: Path, weights: Mapping[str, Array], kind: int = F16,
                architecture: str = "llama") -> Path:
    """Vectors stay float32."""
    def stored(array: Array) -> Tensor:
        if array.ndim == 1:
            return plain(array)
        return plain(array.astype(np.float16)) if kind == F16 else quantized(array, kind)

    return write_gguf(path, {name: stored(array) for name, array in weights.items()}, settings(architecture))
