"""safetensors: headers that lie, cut files and shards."""
import json

import numpy as np
import pytest

from support.arrays import entry, metadata, raw, require_arrays, roles, rows, write_header, write_safetensors
from support.findings import check, codes, expect
from support.fixtures import FIXTURES
from support.programs import smtool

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


def test_a_shard_without_its_index_is_warned_of(sharded):
    (sharded / INDEX).unlink()
    assert codes(check(sharded / SHARDS["a"], status=0)) == {"missing_index"}
