"""smtool check and diff --graph on a model's config, tokenizer and code."""
import json
import lzma
import math
import shlex

import numpy as np
import pytest

from support import torch_file
from support.archives import write
from support.arrays import entry, write_header
from support.findings import check, codes, expect, having
from support.fixtures import FIXTURES
from support.hub import CONFIG, llama, mark_of, write_json, write_model, write_pipeline, write_step
from support.programs import smtool
from support.tree_reading import cat

ARCHITECTURES = json.loads(lzma.decompress((FIXTURES / "architectures.json.xz").read_bytes()))

# Sizes that show only in tensors whose names or layouts the rules do not know.
UNSEEN = {
    "AlbertForMaskedLM": {"intermediate_size"},
    "Blip2ForConditionalGeneration": {"qformer_config.hidden_size", "qformer_config.intermediate_size",
                                      "qformer_config.num_hidden_layers"},
    "DeepseekV3ForCausalLM": {"num_hidden_layers"},
    "GptOssForCausalLM": {"intermediate_size"},
    "MambaForCausalLM": {"intermediate_size"},
    "ModernBertForMaskedLM": {"intermediate_size"},
    "Phi3ForCausalLM": {"num_key_value_heads"},
    "Qwen2VLForConditionalGeneration": {"vision_config.hidden_size"},
    "Starcoder2ForCausalLM": {"intermediate_size"},
}


def mismatches(folder):
    report = json.loads(smtool("check", "--json", folder, status=None).stdout)
    return [problem["message"] for problem in having(report["problems"], "config_mismatch")]


def write_shapes(folder, shapes):
    """The file ends after its header, which is all that the rules look at."""
    header, size = {}, 0
    for key, shape in shapes.items():
        header[key] = entry("F32", shape, size, size + 4 * math.prod(shape))
        size += 4 * math.prod(shape)
    write_header(folder / "model.safetensors", header)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_verdicts_are_those_of_transformers(tmp_path, name):
    record = ARCHITECTURES[name]
    write_shapes(tmp_path, record["shapes"])
    (tmp_path / "config.json").write_text(record["config"])
    assert mismatches(tmp_path) == []
    for mistake in record["mistakes"]:
        config = json.loads(record["config"])
        section, key = mistake["section"], mistake["key"]
        (config[section] if section else config)[key] = mistake["value"]
        write_json(tmp_path / "config.json", config)
        path = f"{section}.{key}" if section else key
        assert bool(mismatches(tmp_path)) == (mistake["breaks"] and path not in UNSEEN.get(name, ())), path


@pytest.mark.parametrize("name, layer", [
    ("LlamaForCausalLM", "layers.0."), ("MixtralForCausalLM", "layers.1."), ("BertForMaskedLM", "layer.1."),
    ("GPT2LMHeadModel", "h.0."), ("T5ForConditionalGeneration", "encoder.block.1.layer.1.Dense")])
def test_each_weight_of_a_layer_is_missed(tmp_path, name, layer):
    shapes = ARCHITECTURES[name]["shapes"]
    (tmp_path / "config.json").write_text(ARCHITECTURES[name]["config"])
    keys = [key for key in shapes if layer in key]
    assert keys
    for lost in keys:
        write_shapes(tmp_path, {key: shape for key, shape in shapes.items() if key != lost})
        [message] = mismatches(tmp_path)
        assert f"lacks {lost}, which layer" in message


ATTENTION = [f"self_attn.{letter}_proj.weight" for letter in "qkvo"]
MLP = ["mlp.up_proj.weight", "mlp.down_proj.weight"]
BLOCK = ATTENTION + MLP
MAMBA = ["mixer.in_proj.weight", "mixer.conv1d.weight", *MLP]
EXPERTS = [f"mlp.experts.{n}.w1.weight" for n in range(2)]
ODD = BLOCK + ["odd.weight"]


@pytest.mark.parametrize("layers, settings, phrase", [
    ([BLOCK, ATTENTION, ATTENTION], {}, "layers.1.mlp.down_proj.weight, which layer 0 has, and 3 more"),
    ([MAMBA, BLOCK, MAMBA, BLOCK[1:]], {}, "layers.3.self_attn.q_proj.weight, which layer 1 has"),
    ([BLOCK, ATTENTION + EXPERTS, ATTENTION + EXPERTS[:1]], {}, "layers.2.mlp.experts.1.w1.weight"),
    ([ODD, BLOCK, ODD, ODD], {}, "layers.1.odd.weight"),
    ([ODD + ["odd.bias"], BLOCK + ["odd.bias"]], {}, "layers.1.odd.weight"),
    ([MAMBA, BLOCK, MAMBA, MAMBA], {}, None),
    ([BLOCK, BLOCK + EXPERTS], {}, None),
    ([BLOCK, ODD, ODD, ODD], {}, None),
    ([BLOCK, BLOCK + ["attn_norm.weight"]], {}, None),
    ([ODD, ODD, ODD, BLOCK], {}, None),
    ([ODD, BLOCK, ODD, BLOCK, ODD], {}, None),
    ([BLOCK, BLOCK + ["crossattention.self.key.weight"]], {}, None),
    ([BLOCK + ["mlp.up_proj.weight_scale"], BLOCK], {}, None),
    ([BLOCK, MLP], {"layer_types": ["full_attention", "mlp"]}, None),
    ([BLOCK, [ATTENTION[0], ATTENTION[3], *MLP]], {"num_kv_shared_layers": 1}, None)])
def test_layers_that_differ(tmp_path, layers, settings, phrase):
    write_json(tmp_path / "config.json", {"model_type": "toy"} | settings)
    write_shapes(tmp_path, {f"layers.{n}.{name}": [2] for n, names in enumerate(layers) for name in names})
    assert [phrase in message for message in mismatches(tmp_path)] == ([True] if phrase else [])


UP, DOWN = MLP
WIDER_MLP = {UP: [3], DOWN: [3]}


@pytest.mark.parametrize("depth, changes, settings, phrase", [
    (3, {1: WIDER_MLP}, {}, "layers.1.mlp.down_proj.weight of the shape [3], where layer 0 has [2]"),
    (3, {0: {UP: [2, 1]}}, {}, "layers.0.mlp.up_proj.weight of the shape [2,1]"),
    (3, {2: {UP: [3]}}, {}, "layers.2.mlp.up_proj.weight"),
    (2, {1: {UP: [3]}}, {}, "where layer 1 has [3]"),
    (4, {2: {"odd.weight": [3]}}, {}, "layers.2.odd.weight"),
    (4, {1: {UP: [3]}, 3: {UP: [4]}}, {"layer_types": ["a", "a", "a", "b"]}, "layers.1.mlp.up_proj.weight"),
    (3, {1: {"odd.weight": [3]}}, {}, None),
    (4, {0: WIDER_MLP}, {}, None),
    (4, {3: WIDER_MLP}, {}, None),
    (4, {3: {"odd.weight": [3]}}, {}, None),
    (5, {1: WIDER_MLP, 3: WIDER_MLP}, {}, None),
    (3, {1: {UP: [3]}, 2: {UP: [4]}}, {}, None),
    (3, {1: WIDER_MLP}, {"intermediate_size": [2, 3, 2]}, None),
    (3, {1: WIDER_MLP}, {"per_layer_config": {"1": {"intermediate_size": 3}}}, None),
    (3, {1: {ATTENTION[0]: [1]}}, {"pruned_heads": {"1": [0]}}, None)])
def test_layers_of_other_shapes(tmp_path, depth, changes, settings, phrase):
    write_json(tmp_path / "config.json", {"model_type": "toy"} | settings)
    write_shapes(tmp_path, {f"layers.{n}.{name}": changes.get(n, {}).get(name, [2])
                            for n in range(depth) for name in ODD})
    found = mismatches(tmp_path)
    assert len(found) == bool(phrase) and all(phrase in message for message in found), found


def test_layer_that_is_packed_in_its_own_way(tmp_path):
    write_json(tmp_path / "config.json", {"model_type": "toy"})
    write_header(tmp_path / "model.safetensors",
                 {f"layers.{n}.{UP}": entry("U32", [end - start], 4 * start, 4 * end)
                  for n, (start, end) in enumerate([(0, 2), (2, 3), (3, 5)])})
    assert mismatches(tmp_path) == []


@pytest.mark.parametrize("name, norm", [("LlamaForCausalLM", "model.norm."),
                                        ("GPT2LMHeadModel", "transformer.ln_f.")])
def test_last_norm_is_missed_under_any_name(tmp_path, name, norm):
    shapes = ARCHITECTURES[name]["shapes"]
    (tmp_path / "config.json").write_text(ARCHITECTURES[name]["config"])
    write_shapes(tmp_path, {key: shape for key, shape in shapes.items() if not key.startswith(norm)})
    [message] = mismatches(tmp_path)
    assert "lacks the norm that follows" in message
    write_shapes(tmp_path, {key.replace(norm, "model.last."): shape for key, shape in shapes.items()})
    assert mismatches(tmp_path) == []


def without(*endings):
    return {key: array for key, array in llama().items() if not any(part in key for part in endings)}


def renamed(old, new):
    return {key.replace(old, new): array for key, array in llama().items()}


@pytest.mark.parametrize("arrays, settings, phrase", [
    (None, {"vocab_size": 13}, "vocab_size 13, but model.embed_tokens.weight is [12,8]"),
    (llama() | {"lm_head.weight": np.ones((14, 8))}, {}, "lm_head.weight is [14,8]"),
    (llama() | {"model.embed_tokens.weight": np.ones((14, 8))}, {}, "embed_tokens.weight is [14,8]"),
    (None, {"num_key_value_heads": 4}, "k_proj.weight is [4,8], with 2 rows for each head"),
    (None, {"num_hidden_layers": 3}, "num_hidden_layers 3, but the weights have 2 in model.layers"),
    (renamed("layers.1", "layers.2"), {}, "with gaps in the numbers up to 2"),
    (without("embed_tokens"), {}, "there is no embedding"),
    (without("embed_tokens", "lm_head"), {"tie_word_embeddings": True}, "there is no embedding"),
    ({"q.lora_A.weight": np.ones((4, 8))}, {"peft_type": "LORA", "r": 8, "architectures": []}, "the rank 4"),
    ({"q.lora_B.weight": np.ones((8, 4))}, {"peft_type": "LORA", "architectures": []}, "lacks q.lora_A"),
    ({"q.lora_A.weight": np.ones((4, 8))}, {"peft_type": "LORA", "architectures": []}, "lacks q.lora_B"),
    (without("lm_head"), {}, "tie_word_embeddings false"),
    ({f"module.{key}": array for key, array in llama().items()}, {}, "--rename module.="),
    (llama() | {"score.weight": np.ones((3, 8))},
     {"architectures": ["LlamaForSequenceClassification"], "id2label": {"0": "a", "1": "b"}}, "id2label 2")])
def test_contradiction(tmp_path, arrays, settings, phrase):
    write_model(tmp_path, arrays=arrays, **settings)
    expect(check(tmp_path, status=1), "error", "config_mismatch", phrase)


@pytest.mark.parametrize("arrays, settings", [
    (without("lm_head"), {"tie_word_embeddings": True}),
    (without("lm_head"), {"architectures": ["LlamaModel"]}),
    ({key.removeprefix("model."): array for key, array in without("lm_head").items()}, {}),
    (renamed("lm_head", "output"), {}),
    (without("embed_tokens"), {"tie_word_embeddings": True}),
    (llama() | {"lm_head.weight": np.ones((5, 8))}, {"draft_vocab_size": 5}),
    (llama() | {"vision.layers.0.attn.weight": np.ones(2)},
     {"vision_config": {"num_hidden_layers": 12}, "vision_config_dict": {"num_hidden_layers": 1}}),
    (llama() | {"score.weight": np.ones((3, 8))},
     {"architectures": ["LlamaForSequenceClassification"], "num_labels": 3, "id2label": {"0": "a"}}),
    (None, {"num_hidden_layers": 1, "num_nextn_predict_layers": 1}),
    (None, {"hidden_size": [8], "vocab_size": -1, "intermediate_size": "x", "num_hidden_layers": 2**70}),
    (None, {"hidden_size": 99, "auto_map": {"AutoModel": "modeling_x.X"}}),
    (None, {"hidden_size": 99, "architectures": None, "model_type": None})])
def test_no_alarm(tmp_path, arrays, settings):
    assert codes(check(write_model(tmp_path, arrays=arrays, **settings), status=0)) <= {"python_code"}


@pytest.mark.parametrize("name, content", [
    ("tokenizer.json", lambda n: {"model": {"vocab": {'"]}\\': 0, "z": n}, "merges": [["a", "b"]] * 99}}),
    ("tokenizer.json", lambda n: {"model": {"vocab": [["[,", -1.5]] * (n + 1)}, "normalizer": None}),
    ("tokenizer.json", lambda n: {"added_tokens": [{"id": n}], "model": {"vocab": []}}),
    ("tokenizer_config.json", lambda n: {"added_tokens_decoder": {str(n): {}}, "model_max_length": 10**30}),
    ("added_tokens.json", lambda n: {"<pad>": n}),
    ("vocab.json", lambda n: {"model": n}),
    ("vocab.txt", lambda n: "a\n" * (n + 1))])
@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_tokenizer_beyond_the_embedding(tmp_path, name, content, start, newline):
    def findings(highest_id):
        value = content(highest_id)
        text = value if isinstance(value, str) else json.dumps(value, indent=1)
        write(write_model(tmp_path) / name, (start + text.replace("\n", newline)).encode())
        return check(tmp_path, status=0)

    assert findings(11) == []
    expect(findings(12), "warning", "tokenizer_mismatch", f"{name} has ids up to 12", "has 12 rows")


SPOILED = {"cut": b'{"model": {"vocab": {"a', "empty": b"", "array": b"[", "utf-16": "{}".encode("utf-16"),
           "deep": b'{"a":' + b"[" * 100000, "huge": b'{"a": "' + b"x" * (17 << 20),
           "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"}


@pytest.mark.parametrize("kind", SPOILED)
@pytest.mark.parametrize("name", ["config.json", "tokenizer.json"])
def test_spoiled_file_costs_no_tensor(tmp_path, name, kind):
    model = write_model(tmp_path / "model", 7)
    write(model / name, SPOILED[kind])
    assert mark_of(model) == 7
    smtool("info", model)
    smtool("diff", model, write_model(tmp_path / "sound", 7))
    smtool("edit", model, tmp_path / "copy.safetensors")
    is_fatal = name == "config.json" and kind != "huge"
    [finding] = check(model, status=int(is_fatal))
    assert name in finding["message"]


@pytest.mark.parametrize("value, phrase", [(13.0, "with a decimal point"), ("13", "in quotes")])
def test_size_that_is_no_integer(tmp_path, value, phrase):
    found = check(write_model(tmp_path, vocab_size=value), status=0)
    expect(found, "warning", "unloadable", f"vocab_size {phrase}")


@pytest.mark.parametrize("name, kind", [
    ("tokenizer.model", "pointer"), ("tokenizer.model", "empty"), ("generation_config.json", "empty"),
    ("special_tokens_map.json", "cut"), ("merges.txt", "pointer")])
def test_spoiled_file_that_loading_reads(tmp_path, name, kind):
    write(write_model(tmp_path) / "notes.json", SPOILED[kind])
    write(tmp_path / name, SPOILED[kind])
    [finding] = check(tmp_path, status=0)
    assert (finding["severity"], finding["file"]) == ("warning", str(tmp_path / name))


def test_link_that_has_lost_its_blob(tmp_path):
    (write_model(tmp_path) / "tokenizer.model").symlink_to("../blobs/1")
    [finding] = check(tmp_path, status=0)
    assert "tokenizer.model is a link to ../blobs/1, which is missing" in finding["message"]


def test_folder_that_has_lost_its_config(tmp_path):
    (write_model(tmp_path) / "config.json").unlink()
    assert check(tmp_path, status=0) == []
    write_json(tmp_path / "generation_config.json", {})
    expect(check(tmp_path, status=0), "warning", "missing_asset", "but no config.json")


def test_empty_part_of_a_pipeline(tmp_path):
    (write_pipeline(tmp_path) / "scheduler/scheduler_config.json").unlink()
    expect(check(tmp_path, status=1), "error", "missing_asset", "scheduler is a part", "is empty")


def test_config_as_windows_and_python_save_it(tmp_path):
    text = json.dumps(CONFIG | {"vocab_size": 13, "limit": [0.0, math.inf]}, indent=2).replace("\n", "\r\n")
    write(write_model(tmp_path) / "config.json", b"\xef\xbb\xbf" + text.encode())
    assert "LlamaForCausalLM" in cat(tmp_path, "summary.txt")
    found = check(tmp_path, status=1)
    expect(found, "error", "config_mismatch", "vocab_size 13")
    expect(found, "warning", "unloadable", "byte order mark")


@pytest.mark.parametrize("name, value", [
    ("config.json", CONFIG | {"auto_map": {"AutoConfig": "own.X"}}),
    ("tokenizer_config.json", {"auto_map": {"AutoTokenizer": [None, "own.X"]}}),
    ("preprocessor_config.json", {"auto_map": {"AutoProcessor": "own.X"}})])
def test_code_that_a_config_names(tmp_path, name, value):
    write_json(write_model(tmp_path) / name, value)
    expect(check("--deny", "python_code", tmp_path, status=1), "error", "python_code", name, "own.X")


def test_code_of_a_part(tmp_path):
    write_json(write_pipeline(tmp_path) / "model_index.json", {"unet": ["own_unet", "X"]})
    write(tmp_path / "unet/own_unet.py", b"")
    expect(check(tmp_path, status=0), "note", "python_code", "unet/own_unet.py")


@pytest.mark.parametrize("name, is_loaded", [
    ("training_args.bin", True), ("optimizer.pt", True), ("adapter_model.bin", True),
    ("2_Dense/pytorch_model.bin", True), ("pytorch_model.bin", False)])
def test_pickles_that_loading_would_read(tmp_path, name, is_loaded):
    step = write_step(tmp_path, 1)
    (step / name).parent.mkdir(exist_ok=True)
    torch_file.write_zip(step / name, torch_file.call("transformers.trainer.os.system", "true"))
    notes = having(check(step, status=0), "python_code")
    assert [note["file"] for note in notes] == [str(step / name)] * is_loaded


def test_trainers_own_settings_are_no_code(tmp_path):
    step = write_step(tmp_path, 1)
    settings = torch_file.instance("transformers.training_args.TrainingArguments", {})
    torch_file.write_zip(step / "training_args.bin", settings)
    assert check(step, status=0) == []
    write(step / "training_args.bin", b"cos\nsystem\n(S'true'\ntR.")
    expect(check(step, status=0), "note", "python_code", "cannot tell what it imports")


def test_diff_compares_configs_by_key(tmp_path):
    a = write_model(tmp_path / "a", rope={"theta": 10000.0, "kind": "x"}, gone=[1], transformers_version="4")
    b = write_model(tmp_path / "b", rope={"theta": 5e5, "kind": "x"}, new=None, hidden_size=8.0)
    assert json.loads(smtool("diff", "--json", a, b).stdout)["not_compared"] == ["config", "metadata"]
    assert [line.split(None, 2)[2] for line in smtool("diff", "--graph", a, b, status=1).stdout.splitlines()
            if "config" in line] == ["config rope.theta: 10000 -> 500000", "config gone: [1] -> none",
                                     "config new: none -> null"]
    report = json.loads(smtool("diff", "--graph", "--json", a, b, status=1).stdout)
    assert report["not_compared"] == ["metadata"]
    details = report["signatures"][0]["details"]
    assert [detail["change"] for detail in details] == ["changed", "removed", "added"]


def test_diff_knows_the_old_name_of_dtype(tmp_path):
    old = {key.replace("dtype", "torch_dtype"): value for key, value in CONFIG.items()}
    a, b = write_model(tmp_path / "a"), write_model(tmp_path / "b")
    write_json(a / "config.json", old)
    smtool("diff", "--graph", a, b)
    write_json(a / "config.json", old | {"torch_dtype": "float16"})
    assert '"float16" -> "float32"' in smtool("diff", "--graph", a, b, status=1).stdout


def test_diff_compares_only_the_files_that_are_loaded(tmp_path):
    a, b = write_pipeline(tmp_path / "a"), write_pipeline(tmp_path / "b")
    write(a / "README.md", b"words")
    write(a / "unet/config.json", (b / "unet/config.json").read_bytes().replace(b"\n", b"\r\n"))
    smtool("diff", "--graph", a, b)
    write_json(a / "scheduler/scheduler_config.json", {})
    write_json(a / "unet/config.json", {"_class_name": "UNet2DModel", "in_channels": 5})
    said = smtool("diff", "--graph", a, b, status=1).stdout
    assert "unet/config.in_channels: 5 -> 4" in said and "scheduler_config.json was changed" in said
    write(a / "unet/config.json", b"{")
    assert "unet/config.json is damaged" in smtool("diff", "--graph", a, b, status=2).stderr


def test_mending_command_copies_the_model_that_was_compared(tmp_path):
    for step in (1, 3):
        write_step(tmp_path / "run", step)
    wrapped = write_model(tmp_path / "b", arrays={f"module.{key}": array for key, array in llama(2).items()})
    report = smtool("diff", "--shapes", "--json", "-o", "average=2", tmp_path / "run", wrapped, status=1)
    smtool(*shlex.split(json.loads(report.stdout)["prefix"]["command"])[1:], cwd=tmp_path)
    smtool("diff", tmp_path / "renamed.safetensors", wrapped)
