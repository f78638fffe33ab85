"""smtool edit writes a folder that from_pretrained loads; and --sub, and --set after --drop."""
import json
import math
import os

import numpy as np
import pytest

from support import torch_file
from support.archives import write
from support.arrays import metadata, rows
from support.editing import edit, keys, saved
from support.findings import check
from support.fixtures import FIXTURES
from support.folder_contents import contents, names
from support.hub import (CONFIG, MARK, llama, write_json, write_model, write_pipeline, write_shards,
                         write_snapshot, write_step, write_weights)
from support.programs import smtool
from support.tree_reading import cat_array


@pytest.fixture
def model(tmp_path):
    write(tmp_path / "model/tokenizer.json", b"{}")
    return write_shards(tmp_path / "model", 7)


@pytest.fixture
def out(dest):
    return dest / "out"


def test_one_file_by_default(model, out):
    assert edit(model, f"{out}/").stderr == ""
    assert names(out) == ["config.json", "model.safetensors", "tokenizer.json"]
    assert (out / "config.json").read_bytes() == (model / "config.json").read_bytes()
    assert metadata(out) == {"format": "pt"}
    smtool("diff", "--graph", model, out)


@pytest.mark.parametrize("size, limit",
                         [("700", 700), ("0.7K", 700), ("1KiB", 1024), ("1kb", 1000), ("1", 384)])
def test_shards(model, out, size, limit):
    edit(model, f"{out}/", "--shard-size", size)
    index = json.loads((out / "model.safetensors.index.json").read_text())
    shards = sorted(set(index["weight_map"].values()))
    assert shards == [f"model-{n + 1:05}-of-{len(shards):05}.safetensors" for n in range(len(shards))]
    sizes = [sum(array.nbytes for key, array in llama().items() if index["weight_map"][key] == shard)
             for shard in shards]
    assert limit / 2 < max(sizes) <= limit and index["metadata"]["total_size"] == sum(sizes)
    assert check(out, status=0) == []
    smtool("diff", model, out)


@pytest.mark.parametrize("arguments, phrase", [
    (["out/", "--shard-size", "5X"], "no size"), (["out/", "--shard-size", "0"], "no size"),
    (["out.safetensors", "--shard-size", "5G"], "ends in a slash"),
    (["out/", "--cast", "float8_e4m3fn"], "builds no model in"), (["../model/half/"], "lies within")])
def test_refusal_leaves_nothing(model, dest, arguments, phrase):
    before = contents(model)
    assert phrase in edit(model, *arguments, status=2, cwd=dest).stderr
    assert names(dest) == [] and contents(model) == before


def test_cast_changes_only_the_dtype_and_the_quantization(model, out):
    config = CONFIG | {"limit": [0.0, math.inf], "huge": 10**30, "label2id": {"dtype": 0}, "é": 1e-6,
                       "vision_config": {"torch_dtype": "float32"}, "empty_config": {}}
    text = json.dumps({"quantization_config": {"quant_method": "fp8"}} | config, indent=2)
    write(model / "config.json", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    edit(model, f"{out}/", "--cast", "bfloat16")
    assert json.loads((out / "config.json").read_text()) == config | {
        "dtype": "bfloat16", "vision_config": {"torch_dtype": "bfloat16"}}


def test_config_gets_a_dtype_and_no_longer_names_its_weights(tmp_path, out):
    model = write_model(tmp_path / "model", name="other.safetensors")
    write_json(model / "config.json", {"model_type": "llama", "transformers_weights": "other.safetensors"})
    edit(model, f"{out}/", "--cast", "float16")
    assert json.loads((out / "config.json").read_text()) == {"model_type": "llama", "dtype": "float16"}


def test_what_is_not_needed_stays_behind(tmp_path, out):
    step = write_model(write_step(tmp_path, 1), name="pytorch_model.bin")
    for name in "LICENSE", "onnx/model.onnx", "2_Dense/model.safetensors", ".git/config":
        write(step / name, b"x")
    for name in "id_key", "onnx/config.json", "hf_quant_config.json":
        write(step / name, b"{}")
    said = edit(step, f"{out}/", "--cast", "float16").stderr
    assert "hf_quant_config.json, id_key, onnx/config.json, onnx/model.onnx, optimizer.pt" in said
    assert sorted(contents(out)) == ["2_Dense", "2_Dense/model.safetensors", "LICENSE", "config.json",
                                     "model.safetensors"]


def test_copy_of_the_cache_has_no_links(model, tmp_path, out):
    write_snapshot(tmp_path / "entry", "abc", model)
    edit(tmp_path / "entry", f"{out}/")
    assert contents(out)["tokenizer.json"] == b"{}"


def test_buffers_stay_since_the_loader_would_miss_them(tmp_path, out):
    arrays = llama() | {"bn.num_batches_tracked": np.int64([3]).reshape(())}
    edit(write_model(tmp_path / "model", name="pytorch_model.bin", arrays=arrays), f"{out}/", "--weights")
    assert keys(out) == sorted(arrays)


def test_pipeline(tmp_path, out):
    pipeline = write_pipeline(tmp_path / "pipeline")
    edit(pipeline, f"{out}/")
    assert sorted(contents(out)) == sorted(contents(pipeline))
    smtool("diff", "--graph", pipeline, out)
    edit(pipeline, f"{out}/", "--force", "--cast", "float16", "--shard-size", "100")
    assert "diffusion_pytorch_model.safetensors.index.json" in names(out / "unet")
    assert {row["dtype"] for row in rows(out).values()} == {"float16"}
    assert "no part of the pipeline" in edit(pipeline, f"{out}2/", "--rename", "unet=vae", status=2).stderr


def test_adapter_is_never_sharded(tmp_path, out):
    write_json(tmp_path / "lora/adapter_config.json", {"peft_type": "LORA"})
    write_weights(tmp_path / "lora/adapter_model.bin", llama())
    edit(tmp_path / "lora", f"{out}/", "--shard-size", "100")
    assert names(out) == ["adapter_config.json", "adapter_model.safetensors"]


def test_adapter_beside_a_model_goes_along(model, out):
    write_json(model / "adapter_config.json", {"peft_type": "LORA"})
    write_weights(model / "adapter_model.safetensors", {"a": np.ones(1)})
    assert "the adapter beside it" in edit(model, f"{out}/").stderr
    assert {"adapter_config.json", "adapter_model.safetensors"} < set(names(out))


def test_force_spares_another_programs_config(model, out):
    write_json(out / "config.json", {"database": "mine"})
    edit(model, f"{out}/", "--force", status=2)
    assert "mine" in (out / "config.json").read_text()


def test_forgotten_slash_is_pointed_out(model, out):
    assert f"for a folder, write {out}/" in edit(model, out).stderr
    assert f"give {out.parent}/" in edit(model, out.parent, status=2).stderr


def test_edit_that_contradicts_the_config_says_so(model, out):
    said = edit(model, f"{out}/", "--drop", "model.layers.1.*").stderr
    assert "has num_hidden_layers 2, but" in said and "the copy lacks 4 weights" in said


def test_force_replaces_every_file_of_the_old_model(model, out):
    write(model / "README.md", b"words")
    edit(model, f"{out}/", "--shard-size", "500")
    write_model(out, name="pytorch_model.bin")
    assert "--force" in edit(model, f"{out}/", status=2).stderr
    edit(model, f"{out}/", "--force")
    assert names(out) == ["README.md", "config.json", "model.safetensors", "tokenizer.json"]
    assert names(out.parent) == ["out"]


@pytest.mark.parametrize("name", ["README.md", "notes.txt", ".git/HEAD", "optimizer.pt", "modeling_mine.py",
                                  "model.backup.safetensors", "checkpoint-1/model.safetensors"])
def test_force_deletes_nothing_else(model, out, name):
    write(model / "README.md", b"words")
    write(write_model(out) / name, b"my own")
    before = contents(out)
    assert name.split("/")[0] in edit(model, f"{out}/", "--force", status=2).stderr
    assert contents(out) == before


def test_full_disk_leaves_the_old_folder(tmp_path, tiny_disk):
    before = contents(write_model(tiny_disk / "out").parent)
    large = write_model(tmp_path / "large", arrays={f"w{n}": np.ones(100000) for n in range(4)})
    edit(large, f"{tiny_disk}/out/", "--force", "--shard-size", "1", status=2)
    assert contents(tiny_disk) == before


def test_private_weights_stay_private(model, out):
    for name in "model-00001-of-00002.safetensors", "tokenizer.json":
        (model / name).chmod(0o600)
    edit(model, f"{out}/", preexec_fn=lambda: os.umask(0o022))
    assert {name: (out / name).stat().st_mode & 0o777 for name in names(out)} == {
        "config.json": 0o644, "model.safetensors": 0o600, "tokenizer.json": 0o600}


def tied_by_storage(folder):
    table = np.ones(96, np.float32)
    view = torch_file.view_of(table.reshape(12, 8), "0", table)
    write_json(folder / "config.json", {})
    torch_file.write_zip(folder / "pytorch_model.bin",
                         {"lm_head.weight": view, "model.embed_tokens.weight": view}, {"0": table})


def tied_by_config(folder):
    write_model(folder, tie_word_embeddings=True)


@pytest.mark.parametrize("tie", [tied_by_storage, tied_by_config])
@pytest.mark.parametrize("tokens, changes", [(12, []), (20, ["--drop", "lm_head.weight"])])
def test_set_gives_a_tied_weight_all_its_names(tmp_path, out, tie, tokens, changes):
    tie(tmp_path / "model")
    table = np.full((tokens, 8), 3, np.float32)
    new = saved(tmp_path / "w.npy", table)
    edit(tmp_path / "model", f"{out}/", *changes, "--set", f"lm_head.weight={new}")
    for name in "lm_head", "model.embed_tokens":
        assert np.array_equal(cat_array(out, f"npy/{name}.weight.npy"), table)


def test_set_after_drop_takes_any_shape_but_no_other_dtype(model, tmp_path, dest):
    def set_mark(value, *changes, status):
        return edit(model, dest / "a.npz", *changes, "--set", f"{MARK}={saved(tmp_path / 'w.npy', value)}",
                    status=status).stderr

    assert "unless --drop comes first" in set_mark(np.ones(3, "f"), status=2)
    assert "same dtype" in set_mark(np.ones(3, "i"), "--drop", MARK, status=2)
    set_mark(np.ones((3, 2), "f"), "--drop", "model.norm*", status=0)
    assert cat_array(dest / "a.npz", f"npy/{MARK}.npy").shape == (3, 2)


@pytest.mark.parametrize("fixture", ["sliced", "keras-adam-checkpoint", "keras3-export"])
def test_new_shape_in_a_checkpoint_leaves_nothing_of_the_old(tmp_path, dest, fixture):
    before = rows(FIXTURES / fixture)
    weights = [name for name, row in before.items() if (row["role"], row["dtype"]) == ("weight", "float32")]
    name = max(weights, key=lambda name: math.prod(json.loads(before[name]["shape"])))
    new = saved(tmp_path / "w.npy", np.ones((7, 13), "f"))
    edit(FIXTURES / fixture, dest / "ckpt", "--drop", name, "--set", f"{name}={new}")
    after = rows(dest / "ckpt")
    assert after[name]["shape"] == "[7,13]"
    assert not any(name in other and row["shape"] != "[7,13]" for other, row in after.items()
                   if row["role"] != "weight")
    smtool("check", dest / "ckpt")


@pytest.mark.parametrize("rule, expected", [
    (r"layers\.([0-9]+)\.self_attn=h.\1.attn", "model.h.1.attn.q_proj.weight"),
    (r"\.=/", "model/layers/1/self_attn/q_proj/weight"),
    (r"^=a.", "a.model.layers.1.self_attn.q_proj.weight"),
    (r"^[a-z]+\.=", "layers.1.self_attn.q_proj.weight"),
    (r"(x)?q_(proj)$|(q)_proj=\3\\&", "model.layers.1.self_attn.q\\\\&.weight"),
    (r"[a-z_.]*1[a-z_.]*q[a-z_.]*|=X", "X")])
def test_sub(model, dest, rule, expected):
    edit(model, dest / "a.safetensors", "--keep", "model.layers.1.self_attn.q*", "--sub", rule)
    assert keys(dest / "a.safetensors") == [expected]


@pytest.mark.parametrize("rule, phrase", [
    ("layers", "REGEX=TEXT"), ("(=x", "cannot use"), (r"layers\.\d=x", "write [0-9]"),
    (r"(a)=\2", "no such group"), ("absent=x", "matches no tensor"), (".*=", "empty name"),
    (r"layers\.[0-9]=x", "two tensors")])
def test_sub_refuses(model, dest, rule, phrase):
    assert phrase in edit(model, dest / "a.safetensors", "--sub", rule, status=2).stderr
