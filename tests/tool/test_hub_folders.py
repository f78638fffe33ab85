"""A Hugging Face folder opens what its own library would load."""
import json
import shutil

import numpy as np
import pytest

from support.archives import files_of, tar_of, write, zip_of
from support.editing import keys
from support.findings import check, codes, expect
from support.hub import (CONFIG, MARK, llama, mark_of, write_json, write_model, write_pipeline, write_shards,
                         write_snapshot, write_step, write_weights)
from support.programs import smtool
from support.tree_reading import cat, ls, summary

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1234\n"


def both_formats(folder):
    write_model(write_model(folder, 1, "pytorch_model.bin"), 7)


def stale_file_beside_shards(folder):
    write_model(write_shards(folder, 1), 7)


def shards_beside_a_pickle(folder):
    write_shards(write_model(folder, 1, "pytorch_model.bin"), 7)


def stale_shard(folder):
    write_weights(write_shards(folder, 7) / "model-00006-of-00006.safetensors", llama(1))


def diffusers_takes_the_index(folder):
    write_model(folder, 1, "diffusion_pytorch_model.safetensors")
    write_shards(folder, 7, "diffusion_pytorch_model")


def named_by_the_config(folder):
    write_model(write_model(folder, 1), 7, "other.safetensors", transformers_weights="other.safetensors")


def unfetched_pickle(folder):
    write(write_model(folder, 7) / "pytorch_model.bin", POINTER)


def variant_beside_the_usual(folder):
    write_model(write_model(folder, 1, "model.fp16.safetensors"), 7)


def original_weights_below(folder):
    for rank in 0, 1:
        write_weights(write_model(folder, 7) / f"original/consolidated.0{rank}.pth", llama(1))


def highest_step(folder):
    for step in 7, 6:
        write_step(folder, step)
    write_step(folder, 5).rename(folder / "tmp-checkpoint-50")


def final_model(folder):
    write_step(write_model(folder, 7), 10)


def final_model_without_a_config(folder):
    write_step(folder, 10)
    write_weights(folder / "pytorch_lora_weights.safetensors", llama(7))


def final_folder(folder):
    write_step(folder, 10)
    write_model(folder / "final_checkpoint", 7)


def config_tells_the_library(folder):
    write_model(write_model(folder, 1, "diffusion_pytorch_model.safetensors"), 7)


def project_with_snapshots(folder):
    write_model(write_model(folder, 7) / "snapshots/epoch1", 1)
    write(folder / "refs/notes", b"")


def unfinished_step(folder):
    write_step(folder, 7)
    write_json(folder / "checkpoint-10/config.json", CONFIG)


def steps_without_a_config(folder):
    for step in 6, 7:
        (write_step(folder, step) / "config.json").unlink()


def cache_entry(folder):
    for commit, mark in ("abc", 7), ("old", 1), ("zed", 2):
        write_snapshot(folder, commit, write_shards(folder / "new", mark))
    write(folder / "refs/main", b"\xef\xbb\xbfabc\r\n")


def cache_entry_without_main(folder):
    write_snapshot(folder, "abc", write_model(folder / "new", 7))


LAYOUTS = [both_formats, stale_file_beside_shards, shards_beside_a_pickle, stale_shard,
           diffusers_takes_the_index, named_by_the_config, unfetched_pickle, variant_beside_the_usual,
           original_weights_below, highest_step, final_model, unfinished_step, steps_without_a_config,
           cache_entry, cache_entry_without_main, final_model_without_a_config, final_folder,
           config_tells_the_library, project_with_snapshots]


@pytest.mark.parametrize("lay_out", LAYOUTS)
def test_folder_opens_the_same_at_any_depth_and_in_archives(tmp_path, lay_out):
    top = tmp_path / "top"
    lay_out(top / "a/b")
    packed = files_of(top)
    archives = write(tmp_path / "a.tar", tar_of(packed)), write(tmp_path / "a.zip", zip_of(packed))
    for model in top / "a/b", top, *archives:
        assert mark_of(model) == 7
    assert check(top, status=0) == []
    assert mark_of_latest(top / "a/b") == 7


def mark_of_latest(folder):
    values = smtool("cat", "-o", "all", folder, f"latest/variables/{MARK}/value.raw").data
    return np.frombuffer(values, "f")[0]


@pytest.mark.parametrize("lay_out, phrase", [
    (both_formats, "over pytorch_model.bin"), (stale_file_beside_shards, "over model.safetensors.index.json"),
    (highest_step, "checkpoint-7, the highest step"), (unfinished_step, "checkpoint-10 has no weights yet"),
    (final_model, "over checkpoint-10"), (cache_entry, "which refs/main names")])
def test_choice_is_said(tmp_path, lay_out, phrase):
    lay_out(tmp_path)
    assert phrase in smtool("info", tmp_path).stderr


def test_nothing_is_said_without_a_choice(tmp_path):
    assert smtool("info", write_step(tmp_path, 1)).stderr == ""


@pytest.mark.parametrize("content", [b"", POINTER, b"<!DOCTYPE html><html>", bytes(5000), None])
@pytest.mark.parametrize("lay_out, lost", [(both_formats, "model.safetensors"),
                                           (highest_step, "checkpoint-7/model.safetensors")])
def test_no_sibling_stands_in_for_destroyed_weights(tmp_path, lay_out, lost, content):
    lay_out(tmp_path)
    (tmp_path / lost).unlink()
    if content is None:
        (tmp_path / lost).symlink_to("nowhere")
    else:
        write(tmp_path / lost, content)
    assert lost in smtool("info", tmp_path, status=2).stderr
    assert lost in check(tmp_path, status=1)[0]["message"]
    assert lost in check("-o", "all", tmp_path, status=1)[0]["message"]


def test_finished_step_without_weights_is_no_unfinished_one(tmp_path):
    highest_step(tmp_path)
    (tmp_path / "checkpoint-7/model.safetensors").unlink()
    assert "checkpoint-7 is a finished step that has lost" in smtool("info", tmp_path, status=2).stderr
    expect(check("-o", "all", tmp_path, status=1), "error", "damaged", "checkpoint-7")


def test_missing_snapshot_is_not_replaced_by_an_older_one(tmp_path):
    cache_entry_without_main(tmp_path)
    write(tmp_path / "refs/main", b"../../x")
    assert "refs/main names the snapshot" in smtool("info", tmp_path, status=2).stderr
    expect(check("-o", "all", tmp_path, status=1), "error", "damaged", "refs/main")


def test_snapshot_may_hold_any_format(tmp_path):
    write_weights(tmp_path / "new/best.pt", llama(7))
    write_snapshot(tmp_path, "abc", tmp_path / "new")
    cache_entry_without_main(tmp_path / "other")
    write(tmp_path / "refs/main", b"abc")
    assert mark_of(tmp_path) == 7


def test_links_into_the_cache_are_files(tmp_path):
    entry = tmp_path / "models--me--tiny"
    write(write_model(tmp_path / "new") / "tokenizer.json", b"{}")
    blob = (write_snapshot(entry, "abc", tmp_path / "new") / "tokenizer.json").resolve()
    shared = write(tmp_path / "blobs/ab/cd", blob.read_bytes())
    blob.unlink()
    blob.symlink_to(shared)
    assert cat(entry, "assets/tokenizer.json") == "{}"
    [model] = json.loads(smtool("info", "--json", "-o", "all", tmp_path).stdout)["models"]
    assert model["name"] == "models--me--tiny/snapshots/abc/model.safetensors"


def test_variant(tmp_path):
    write_shards(write_model(tmp_path, 1), 7, variant=".fp16")
    assert smtool("show", "-o", "variant=fp16", tmp_path, f"{MARK}[0]").stdout == "7.0\n"
    assert "choose among fp16" in smtool("info", "-o", "variant=bf16", tmp_path, status=2).stderr


def test_several_variants_need_a_choice(tmp_path):
    write_model(write_model(tmp_path, 1, "model.a.safetensors"), 7, "model.b.safetensors")
    assert "-o variant= picks: a, b" in smtool("info", tmp_path, status=2).stderr
    smtool("check", "-o", "variant=b", tmp_path)


def test_config_without_weights(tmp_path):
    write_model(tmp_path / "sound", 7)
    (write_model(tmp_path / "hollow") / "model.safetensors").unlink()
    assert "no model.safetensors or other weights" in smtool("info", tmp_path / "hollow", status=2).stderr
    expect(check("-o", "all", tmp_path, status=1), "error", "damaged", "hollow has a model's config, but no")
    assert mark_of(tmp_path) == 7


def test_shards_without_their_index(tmp_path):
    (write_shards(tmp_path) / "model.safetensors.index.json").unlink()
    assert "not the .index.json that lists them" in smtool("info", tmp_path, status=2).stderr


def test_tree_has_the_config_and_the_other_files(tmp_path):
    write_step(write_shards(tmp_path), 1)
    for name in "tokenizer.json", "1_Pooling/config.json", ".env", ".git/config", "runs/events", "train.log":
        write(tmp_path / name, name.encode())
    assert cat(tmp_path, "config.json") == (tmp_path / "config.json").read_text()
    assert ls(tmp_path, "assets") == ["1_Pooling", "tokenizer.json"]
    assert cat(tmp_path / "model-00001-of-00002.safetensors", "assets/tokenizer.json") == "tokenizer.json"
    assert summary(tmp_path)["format"] == "safetensors"


def test_file_that_no_library_loads_has_no_config(tmp_path):
    other = write_weights(write_model(tmp_path) / "consolidated.safetensors", {"w": np.ones(2)})
    assert not {"config.json", "assets"} & set(ls(other))
    assert check(other, status=0) == []


def test_crowded_folder_shows_what_is_loaded(tmp_path):
    for name in "tokenizer.json", *(f"{number}.txt" for number in range(2100)):
        write(tmp_path / name, b"{}")
    assert ls(write_model(tmp_path), "assets") == ["tokenizer.json"]
    assert "more files than the 2000" in cat(tmp_path, "problems.txt")


def test_summary_names_the_architecture(tmp_path):
    text = smtool("info", write_model(tmp_path, vision_config={"depth": 1, "hidden_size": 4})).stdout
    assert "Architecture LlamaForCausalLM\n" in text
    assert "2 layers, hidden 8, 4 heads, 2 key-value heads, feed-forward 10, vocabulary 12\n" in text
    assert "Vision       1 layer, hidden 4\n" in text


def test_adapter(tmp_path):
    write_json(tmp_path / "adapter_config.json",
               {"peft_type": "LORA", "r": 4, "lora_alpha": 12, "target_modules": ["v_proj", "q_proj"],
                "base_model_name_or_path": "me/base\x1b[2J"})
    write_weights(tmp_path / "adapter_model.bin", {"old": np.ones(2, "f")})
    write_weights(tmp_path / "adapter_model.safetensors",
                  {f"base_model.model.q.lora_{factor}.weight": np.ones(4) for factor in "AB"})
    text = smtool("info", tmp_path).stdout
    for line in "LoRA, rank 4, alpha 12\n", "q_proj, v_proj\n", "me/base\\x1b[2J\n":
        assert line in text
    assert check(tmp_path, status=0) == []


def test_pipeline_is_one_model(tmp_path):
    pipeline = write_pipeline(tmp_path / "a/b")
    write_model(pipeline / "not-in-the-index")
    write_weights(pipeline / "single-file.safetensors", llama())
    for model in pipeline, tmp_path, pipeline / "model_index.json":
        assert keys(model) == sorted([f"text_encoder/{key}" for key in llama()] +
                                     ["unet/conv_in.weight", f"unet/{MARK}"])
    assert (mark_of(pipeline, "text_encoder/"), mark_of(pipeline, "unet/")) == (1, 2)
    assert summary(pipeline)["format"] == "safetensors"
    assert "DDIM" in cat(pipeline, "config.json")
    assert "1000" in cat(pipeline, "assets/scheduler/scheduler_config.json")
    assert cat(pipeline, "latest/shapes.tsv", "-o", "all") == cat(pipeline, "shapes.tsv")
    assert check(pipeline, status=0) == []


def test_pipeline_takes_a_variant_where_there_is_one(tmp_path):
    write_model(write_pipeline(tmp_path) / "text_encoder", 7, "pytorch_model.fp16.bin")
    shown = smtool("show", "-o", "variant=fp16", tmp_path, f"text_encoder/{MARK}[0]")
    assert shown.stdout == "7.0\n" and "unet/diffusion_pytorch_model.safetensors" in shown.stderr
    assert "has the variant bf16" in smtool("info", "-o", "variant=bf16", tmp_path, status=2).stderr
    (tmp_path / "text_encoder/model.safetensors").unlink()
    assert mark_of(tmp_path, "text_encoder/") == 7


@pytest.mark.parametrize("lost", ["", "model.safetensors", "config.json"])
def test_pipeline_that_lacks_a_part_is_not_whole(tmp_path, lost):
    pipeline = write_pipeline(tmp_path / "pipeline")
    (pipeline / "text_encoder" / lost).rename(tmp_path / "lost")
    assert mark_of(pipeline, "unet/") == 2
    expect(check(pipeline, status=1), "error", "missing_shard", "text_encoder")
    smtool("diff", pipeline, pipeline, status=2)


def test_stray_file_is_no_part(tmp_path):
    shutil.rmtree(write_pipeline(tmp_path) / "unet")
    shutil.rmtree(tmp_path / "scheduler")
    write(tmp_path / "unet/diffusion_pytorch_model.safetensors.part", b"")
    found = check(tmp_path, status=1)
    expect(found, "error", "missing_shard", "unet")
    expect(found, "error", "missing_asset", "scheduler")


def test_pipeline_checks_each_part(tmp_path):
    write_pipeline(tmp_path)
    write_json(tmp_path / "unet/config.json", {"_class_name": "UNet2DModel", "in_channels": 9})
    write_json(tmp_path / "tokenizer/vocab.json", {"a": 12})
    found = check(tmp_path, status=1)
    expect(found, "error", "config_mismatch", "unet/config.json has in_channels 9")
    expect(found, "warning", "tokenizer_mismatch", "tokenizer/vocab.json")


@pytest.mark.parametrize("names, joiner", [
    (["consolidated.00.pth", "consolidated.01.pth"], "convert_llama_weights_to_hf.py"),
    ([f"zero_pp_rank_{rank}_mp_rank_00_optim_states.pt" for rank in (0, 1)], "zero_to_fp32"),
    (["mp_rank_00_model_states.pt", "mp_rank_01_model_states.pt"], "zero_to_fp32")])
def test_ranks_are_no_model_and_no_run(tmp_path, names, joiner):
    files = [write_weights(tmp_path / "save" / name, llama()) for name in names]
    for arguments in (["info", tmp_path / "save"], ["info", tmp_path], ["history", tmp_path],
                      ["history", *files]):
        message = smtool(*arguments, status=2).stderr
        assert "ranks of one save" in message and joiner in message
    assert "latest" not in ls(tmp_path, "", "-o", "all")
    smtool("info", files[1])


def test_first_rank_alone_is_a_model_and_a_later_one_is_not(tmp_path):
    first = write_weights(tmp_path / "consolidated.00.pth", llama(7))
    assert mark_of(tmp_path) == 7
    first.rename(tmp_path / "consolidated.01.pth")
    assert "ranks of one save" in smtool("info", tmp_path, status=2).stderr


def test_history_of_deepspeed_follows_the_whole_files(tmp_path):
    for step in 1, 2:
        write_weights(tmp_path / f"global_step{step}/mp_rank_00_model_states.pt", llama(step))
        for rank in 0, 1:
            write_weights(tmp_path / f"global_step{step}/zero_pp_rank_{rank}_mp_rank_00_optim_states.pt",
                          {"flat": np.ones(9000, "f")})
    steps = json.loads(smtool("history", "--json", tmp_path).stdout)["checkpoints"]
    assert steps == [f"global_step{step}/mp_rank_00_model_states.pt" for step in (1, 2)]


def test_check_and_info_report_on_each_model(tmp_path):
    write_model(tmp_path / "sound")
    write_model(tmp_path / "wrong", vocab_size=20)
    report = json.loads(smtool("check", "--json", "-o", "all", tmp_path, status=1).stdout)
    assert [(model["name"], model["ok"]) for model in report["models"]] == [
        ("sound/model.safetensors", True), ("wrong/model.safetensors", False)]
    assert codes(check("-o", "all", tmp_path, status=1)) == {"config_mismatch"}
    assert smtool("check", "-o", "all", tmp_path, status=1).stdout.endswith("1 of 2 models ok\n")
    text = smtool("info", "-o", "all", tmp_path).stdout
    assert text.count("Architecture") == 2 and "==> wrong/model.safetensors <==\n" in text
    shutil.rmtree(tmp_path / "wrong")
    smtool("check", "-o", "all", tmp_path)


@pytest.mark.parametrize("command", ["check", "info"])
def test_all_of_nothing_is_not_ok(tmp_path, command):
    smtool(command, "-o", "all", tmp_path, status=2)


@pytest.mark.parametrize("url, advice", [
    ("s3://bucket/run/ckpt-5", "size 0 :s3,env_auth:bucket remote, and then open remote/run/ckpt-5"),
    ("gs://bucket/model/", ":gcs,env_auth:bucket remote"),
    ("https://example.com/m/a.onnx",
     "--http-url https://example.com/m/ :http: remote, and then open remote/a.onnx"),
    ("https://example.com/it's", "--http-url 'https://example.com/it'\\''s/' :http:"),
    ("https://huggingface.co/me/tiny/tree/main", "hf download me/tiny,"),
    ("hf://me/tiny", "hf download me/tiny,")])
def test_url_is_refused_with_the_command_that_works(url, advice):
    assert advice in smtool("info", url, status=2).stderr
