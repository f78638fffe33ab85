"""smtool check: a GGUF model's tensors against its metadata."""
import numpy as np
import pytest

from support import gguf
from support.findings import check, expect
from support.gguf import INNER, KEY_HEADS, Q8_0, VOCABULARY, WIDTH, plain, write_gguf, write_split

DEPTH = 4
SHAPES = {"token_embd.weight": [VOCABULARY, WIDTH], "output_norm.weight": [WIDTH],
          "output.weight": [VOCABULARY, WIDTH], "rope_freqs.weight": [4],
          **{f"blk.{n}.{name}.weight": shape for n in range(DEPTH) for name, shape in gguf.MODULES.values()}}
NARROW = {"blk.1.ffn_gate.weight": [8, WIDTH], "blk.1.ffn_up.weight": [8, WIDTH],
          "blk.1.ffn_down.weight": [WIDTH, 8]}
NEXT = {"nextn_predict_layers": 1}


def without(*parts):
    return {name: shape for name, shape in SHAPES.items() if not any(part in name for part in parts)}


EXPERTS = without("blk.3.ffn_") | {"blk.3.ffn_down_exps.weight": [2, WIDTH, 8]}


def tensors(shapes):
    return {name: plain(np.ones(shape, np.float32)) for name, shape in shapes.items()}


def metadata(changes):
    """A key is the architecture's own unless it is general or the tokenizer's."""
    architecture = changes.get("general.architecture", "llama")
    return gguf.settings(architecture) | {
        key if key.startswith(("general.", "tokenizer.")) else f"{architecture}.{key}": value
        for key, value in ({"block_count": DEPTH} | changes).items()}


@pytest.mark.parametrize("shapes, changes, phrase", [
    (SHAPES, {"block_count": 5}, "has block_count 5, but no tensor of block 4"),
    (SHAPES, {"block_count": gguf.number("Q", 2**64 - 1)}, "no tensor of block 4"),
    (SHAPES, {"block_count": 3}, "has block_count 3, but also blk.3."),
    (SHAPES, {"block_count": 5, "feed_forward_length": [INNER] * 4, "attention.head_count": [4] * 4},
     "no tensor of block 4"),
    (without("blk.1."), {}, "no tensor of block 1"),
    (without("blk.2.", "blk.3."), NEXT, "no tensor of block 2"),
    ({name.replace("blk.", "enc.blk."): shape for name, shape in without("blk.3.").items()},
     {"general.architecture": "t5encoder"}, "no tensor of block 3"),
    (SHAPES, {"embedding_length": 128}, "embedding_length 128, but blk.0.attn_norm.weight is [256]"),
    (SHAPES, {"feed_forward_length": 64}, "feed_forward_length 64, but blk.0.ffn_down.weight is [256,32]"),
    (SHAPES, {"feed_forward_length": [INNER, INNER, 64, INNER]}, "64, but blk.2.ffn_down.weight"),
    (SHAPES, {"attention.head_count": 8}, "attention.head_count 8, but blk.0.attn_output.weight"),
    (SHAPES, {"attention.head_count_kv": 4}, "attn_k.weight is [16,256], with heads of the width 8"),
    (EXPERTS, {"expert_count": 4}, "expert_count 4, but blk.3.ffn_down_exps.weight"),
    (EXPERTS, {"expert_feed_forward_length": 4}, "expert_feed_forward_length 4"),
    (SHAPES, {"vocab_size": 25}, "vocab_size 25, but token_embd.weight is [24,256]"),
    (SHAPES, {"tokenizer.ggml.tokens": ["a"] * 23}, "a tokenizer of the size 23"),
    (SHAPES | NARROW, {}, "blk.1.ffn_down.weight of the shape [256,8], where layer 0 has [256,32]"),
    (without("blk.0.attn_norm"), {}, "lacks blk.0.attn_norm.weight"),
    (without("token_embd") | {"position_embd.weight": [64, WIDTH]}, {}, "lacks token_embd.weight"),
    (without("output_norm"), {}, "lacks output_norm.weight"),
    *[(without(f"blk.3.{name}."), {}, f"lacks blk.3.{name}.weight") for name, _ in gguf.MODULES.values()]])
def test_contradiction(tmp_path, shapes, changes, phrase):
    [finding] = check(write_gguf(tmp_path / "m.gguf", tensors(shapes), metadata(changes)), status=1)
    expect([finding], "error", "config_mismatch", phrase)


SOUND = {
    "plain": (SHAPES, {"tokenizer.ggml.tokens": ["a"] * VOCABULARY}),
    "tied": ({name: shape for name, shape in SHAPES.items() if name != "output.weight"}, {}),
    "vocabulary alone": ({}, {}),
    "adapter": ({"blk.2.attn_q.weight.lora_a": [2, WIDTH]}, {"general.type": "adapter"}),
    "projector": ({"v.blk.0.attn_q.weight": [8, 8]}, {"general.architecture": "clip"}),
    "without its predictor": (without("blk.3."), NEXT),
    "predictor alone": (without("blk.0.", "blk.1.", "blk.2.", "output_norm"), NEXT),
    "predictor of its own build": (without("blk.3.ffn_gate"), NEXT),
    "widths by block": (SHAPES | NARROW, {"feed_forward_length": [INNER, 8, INNER, INNER]}),
    "pruned": (without("blk.1.", "blk.2.attn"),
               {"feed_forward_length": [INNER, 0, INNER, INNER], "attention.head_count": [4, 0, 0, 4],
                "attention.head_count_kv": [KEY_HEADS, 0, 0, KEY_HEADS]}),
    "experts in some blocks": (EXPERTS, {"expert_count": 2, "expert_feed_forward_length": 8}),
    "shared keys": (without("blk.3.attn_k", "blk.3.attn_v"), {"attention.shared_kv_layers": 1}),
    "no first norm": (without("blk.0.attn_norm"), {"general.architecture": "modern-bert"}),
    "no norms": (without("norm"), {}),
    "last norm by another name": (without("output_norm") | {"token_embd_norm.weight": [WIDTH]}, {}),
    "draft that borrows its embedding": (without("token_embd") | {"fc.weight": [WIDTH, WIDTH]}, {}),
    "embedding in the output layer": (without("token_embd"), {"general.architecture": "codeshell"}),
    "experts of the general width": (EXPERTS | {"blk.3.ffn_down_exps.weight": [2, WIDTH, INNER]},
                                     {"expert_feed_forward_length": 4}),
    "sliding heads": (SHAPES, {"attention.key_length_swa": 4, "attention.head_count_kv": [4, 4, 4, 2]}),
    "latent attention": (SHAPES, {"attention.kv_lora_rank": 8, "attention.head_count_kv": 1}),
    "doubled width": (SHAPES, {"general.architecture": "qwen", "feed_forward_length": 2 * INNER}),
    "repeated blocks": (SHAPES, {"general.architecture": "hrm_text", "block_count": 4 * DEPTH}),
    "rows for images": (SHAPES, {"vocab_size": VOCABULARY - 8, "vision.block_count": 2}),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_model(tmp_path, name):
    shapes, changes = SOUND[name]
    found = check(write_gguf(tmp_path / "m.gguf", tensors(shapes), metadata(changes)), status=0)
    assert [finding for finding in found if finding["code"] != "empty_weights"] == []


def test_shape_of_a_block_type_counts(tmp_path):
    odd = {"blk.2.attn_v.weight": gguf.quantized(np.ones((8, WIDTH), np.float32), Q8_0)}
    found = check(write_gguf(tmp_path / "m.gguf", tensors(SHAPES) | odd, metadata({})), status=1)
    expect(found, "error", "config_mismatch", "blk.2.attn_v.weight of the shape [8,256]")


def test_split_is_judged_as_a_whole(tmp_path):
    items = list(tensors(SHAPES).items())
    parts = [dict(items[:17]), dict(items[17:])]
    _, second = write_split(tmp_path / "deep", parts, metadata({"block_count": 5}))
    expect(check(second, status=1), "error", "config_mismatch", "no tensor of block 4")
    first, second = write_split(tmp_path / "m", parts, metadata({}))
    assert check(second, status=0) == []
    second.unlink()
    assert [finding["code"] for finding in check(first, status=1)] == ["missing_shard"]
