"""safetensors: headers that lie, cut files and shards."""
import json

import numpy as np
import pytest

from support.arrays import entry, metadata, raw, require_arrays, roles, rows, write_header, write_safetensors
from support.findings import check, codes, expect
from support.fixtures import FIXTURES
from support.programs import smtool
from support.refusing import require_not_whole, require_refused_everywhere

ARRAYS = {"a": np.float32([[1, 2], [3, 4]]), "b": np.float32([5]), "c": np.float32(6)}
SHARDS = {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors",
          "c": "model-00002-of-00002.safetensors"}
INDEX = "model.safetensors.index.json"


@pytest.fixture
def sharded(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for shard in set(SHARDS.values()):
        write_safetensors(folder / shard, {name: ARRAYS[name] for name in SHARDS if SHARDS[name] == shard})
    (folder / INDEX).write_text(json.dumps({"metadata": {"total_size": 24}, "weight_map": SHARDS}, indent=2))
    return folder


def test_metadata_and_the_lack_of_checksums():
    model = FIXTURES / "safetensors/types.safetensors"
    assert metadata(model) == {"format": "pt", "note": "naïve"}
    assert "no checksums" in smtool("check", model).stdout


@pytest.mark.parametrize("framework", ["pt", "tf", "flax"])
def test_an_export_is_for_the_same_framework(tmp_path, framework):
    model = write_safetensors(tmp_path / "m", ARRAYS, format=framework)
    smtool("cp", model, "export/weights.safetensors", tmp_path / "copy")
    require_arrays(tmp_path / "copy", ARRAYS)
    assert metadata(tmp_path / "copy") == {"format": framework}


def test_narrow_floats_get_a_byte_each(tmp_path):
    model = write_header(tmp_path / "m", {"w": entry("F4", [2, 2], 0, 2)}, b"\x21\xf7")
    assert (rows(model)["w"]["dtype"], raw(model, "w")) == ("float4_e2m1fn", b"\1\2\7\x0f")


def test_empty_tensors_and_an_empty_model(tmp_path):
    empty = {"w": np.zeros((0, 3), np.float32)}
    require_arrays(write_safetensors(tmp_path / "m", empty), empty)
    require_arrays(write_safetensors(tmp_path / "none", {}), {})


def test_roles_go_by_key(tmp_path):
    expected = {"fc.weight": "weight", "step.weight": "weight", "bn.num_batches_tracked": "other",
                "optimizer.state.0.m": "optimizer", "fc.weight.exp_avg": "optimizer"}
    assert roles(write_safetensors(tmp_path / "m", dict.fromkeys(expected, 1))) == expected


@pytest.mark.parametrize("bad, words", [
    (entry("F32", [3], 4, 12), "is given 8 bytes, but its type and shape need 12"),
    (entry("F32", [2], 12, 4), "no valid data_offsets"), (entry("F32", [2], -4, 4), "no valid data_offsets"),
    (entry("F32", [-2], 4, 12), "shape"), (entry("F32", [1 << 40, 1 << 40], 4, 12), "1 PiB"),
    (entry("F9", [2], 4, 12), "the type F9"), (entry("F32", [100], 4, 404), "holds "), (7, "bad")])
def test_a_bad_entry_spoils_no_other(tmp_path, bad, words):
    model = write_header(tmp_path / "m", {"w": entry("U8", [4], 0, 4), "bad": bad}, bytes(range(12)))
    finding, = check(model, status=1)
    assert finding["tensor"] == "bad" and words in finding["message"]
    assert raw(model, "w") == bytes(range(4))


def test_neither_of_two_that_overlap_is_served(tmp_path):
    header = {"a": entry("U8", [4], 0, 4), "b": entry("U8", [4], 3, 7), "c": entry("U8", [1], 7, 8)}
    findings = check(write_header(tmp_path / "m", header, bytes(8)), status=1)
    assert {finding["tensor"] for finding in findings if "overlaps" in finding["message"]} == {"a", "b"}


def test_bytes_of_no_tensor_are_an_error(tmp_path):
    model = write_header(tmp_path / "m", {"a": entry("U8", [4], 0, 4)}, bytes(7))
    expect(check(model, status=1), "error", "damaged", "3 bytes that belong to no tensor")
    require_refused_everywhere(model, "a", tmp_path / "out", "may have shifted")


def test_a_name_that_comes_twice_is_an_error(tmp_path):
    header = json.dumps({"a": entry("U8", [1], 0, 1), "b": entry("U8", [1], 1, 2)}).replace('"b"', '"a"')
    expect(check(write_header(tmp_path / "m", header.encode(), bytes(2)), status=1), "error", "damaged",
           "a later one of the same name")


@pytest.mark.parametrize("size", [30, 100, -1])
def test_a_cut_file_says_how_much_it_holds(tmp_path, size):
    model = write_safetensors(tmp_path / "m", ARRAYS)
    model.write_bytes(model.read_bytes()[:size])
    assert f"holds {model.stat().st_size} of " in smtool("check", model, status=1).stdout


def test_any_part_stands_for_a_sharded_model(sharded):
    for given in (sharded, *sharded.iterdir()):
        require_arrays(given, ARRAYS)
    assert metadata(sharded) == {"total_size": 24}


def test_an_index_that_was_saved_on_windows(sharded):
    (sharded / INDEX).write_bytes(b"\xef\xbb\xbf" + (sharded / INDEX).read_bytes().replace(b"\n", b"\r\n"))
    require_arrays(sharded, ARRAYS)


def test_a_missing_shard_costs_only_its_tensors(sharded):
    (sharded / SHARDS["b"]).unlink()
    expect(check(sharded, status=1), "error", "missing_shard", SHARDS["b"])
    assert set(rows(sharded)) == set(ARRAYS) and raw(sharded, "a") == ARRAYS["a"].tobytes()


def test_a_shard_outside_the_folder_is_not_read(sharded):
    (sharded / SHARDS["b"]).rename(sharded.parent / "outside")
    (sharded / INDEX).write_text((sharded / INDEX).read_text().replace(SHARDS["b"], "../outside"))
    assert "outside" in smtool("cat", sharded, "variables/b/value.raw", status=1).stderr


def test_a_key_that_no_shard_holds(sharded):
    write_safetensors(sharded / SHARDS["b"], {"b": ARRAYS["b"]})
    assert expect(check(sharded, status=1), "error", "damaged", "no shard holds it")["tensor"] == "c"


def test_the_index_decides_between_two_copies(sharded):
    write_safetensors(sharded / SHARDS["a"], {"a": ARRAYS["a"], "b": [9]})
    require_arrays(sharded, ARRAYS)


def test_a_shard_without_its_index_does_not_pass_for_the_model(sharded, tmp_path):
    (sharded / INDEX).unlink()
    shard = sharded / SHARDS["a"]
    assert codes(check(shard, status=1)) == {"missing_index"}
    require_not_whole(shard, tmp_path / "out")
    assert raw(shard, "a")


@pytest.mark.parametrize("other, words", [
    ({"__metadata__": {"epoch": 3}}, "not text"), ({"__metadata__": {"a": None}}, "not text"),
    ({"__metadata__": "pt"}, "not text"), ({"empty": entry("U8", [0], 2, 2)}, "an empty tensor")])
def test_what_the_library_refuses_fails_the_check_and_is_mended_by_a_copy(tmp_path, other, words):
    model = write_header(tmp_path / "m", {"w": entry("U8", [4], 0, 4)} | other, b"abcd")
    expect(check(model, status=1), "error", "unloadable", words)
    copy = tmp_path / "copy.safetensors"
    smtool("edit", model, copy)
    assert check(copy, status=0) == [] and raw(copy, "w") == b"abcd"


@pytest.mark.parametrize("other", [{"__metadata__": None}, {"first": entry("U8", [0], 0, 0)},
                                   {"last": entry("U8", [0], 4, 4)}])
def test_what_it_takes_passes(tmp_path, other):
    assert check(write_header(tmp_path / "m", {"w": entry("U8", [4], 0, 4)} | other, b"abcd"), status=0) == []


@pytest.mark.parametrize("dtype, count", [("F4", 12), ("F6_E2M3", 8), ("F6_E3M2", 8)])
def test_narrow_floats_are_packed_again_in_a_copy(tmp_path, dtype, count):
    packed = b"\x21\xf7\x9c\x03\xe5\x48"
    model = write_header(tmp_path / "m", {"w": entry(dtype, [2, count // 2], 0, 6)}, packed)
    copy = smtool("cat", model, "export/weights.safetensors").data
    assert copy.endswith(packed) and f'"{dtype}"'.encode() in copy


def test_a_name_that_only_resembles_a_shards_is_warned_of(tmp_path):
    fold = write_safetensors(tmp_path / "fold-1-of-5.safetensors", ARRAYS)
    assert codes(check(fold, status=0)) == {"missing_index"}
    assert check(write_safetensors(tmp_path / "model-00001-of-00001.safetensors", ARRAYS), status=0) == []
