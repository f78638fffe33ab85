"""GGUF: its block types, its metadata, its splits, and damage to them."""
import io
import json
import resource
import shutil
import struct
import zipfile

import numpy as np
import pytest

from support import gguf
from support.findings import check
from support.fixtures import FIXTURES
from support.gguf import (ARRAY, F32, Q4_0, Q8_0, STRING, Encoded, Tensor, number, plain, write_gguf,
                          write_split)
from support.programs import capped, smtool
from support.tree_reading import cat, cat_array, cat_bytes, variable_rows

FOLDER = FIXTURES / "gguf"
SMALL = FOLDER / "small.gguf"
LLAMA = FOLDER / "llama-q4_k_m.gguf"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TYPES = EXPECTED["types"]
EIGHT = plain(np.arange(8, dtype=np.float32))


def only_problem(model, status=1):
    [problem] = check(model, status=status)
    return problem


def seeded(name):
    kind = TYPES[name]
    return Tensor(kind["number"], [gguf.SEEDED_BLOCKS // 2, 2 * kind["elements"]],
                  gguf.seeded_blocks(name, kind["bytes"]))


@pytest.mark.parametrize("name", TYPES)
def test_a_block_type_has_the_values_that_ggml_gives(tmp_path, name):
    tensor = seeded(name)
    model = write_gguf(tmp_path / "m.gguf", {"w": tensor})
    values = cat_array(model, "npy/w.npy")
    assert values.dtype == np.float32 and list(values.shape) == tensor.shape
    assert gguf.digest_of_values(values) == TYPES[name]["values"]
    assert cat_bytes(model, "dequantized/w.npy") == cat_bytes(model, "npy/w.npy")
    assert cat_bytes(model, "variables/w/value.raw") == tensor.data
    assert cat(model, "variables/w/dtype") == name + "\n"


def test_a_slice_may_start_and_end_within_blocks(tmp_path):
    model = write_gguf(tmp_path / "m.gguf", {"w": seeded("q6_k")})
    part = np.load(io.BytesIO(smtool("show", "--npy", model, "w[3:90, 250:301]").data))
    np.testing.assert_array_equal(part, cat_array(model, "npy/w.npy")[3:90, 250:301])


def test_text_and_statistics_have_the_values():
    values = cat_array(SMALL, "npy/q8_0.npy")
    assert np.abs(values - gguf.drawn("q8_0", [64])).max() < 1e-3
    text = [np.float32(line.split()[-1]) for line in cat(SMALL, "text/q8_0.txt").splitlines()]
    assert text == list(values.flat)
    figures = dict(line.split() for line in cat(SMALL, "variables/q8_0/stats").splitlines())
    assert float(figures["max"]) == pytest.approx(values.max())


def test_sizes_and_checksums_are_those_of_the_blocks(tmp_path):
    np.savez(tmp_path / "raw.npz", raw=np.frombuffer(cat_bytes(SMALL, "variables/q8_0/value.raw"), np.uint8))
    assert variable_rows(SMALL)["q8_0"]["crc32c"] == variable_rows(tmp_path / "raw.npz")["raw"]["crc32c"]
    assert "q8_0\t[64]\t64\t68\n" in cat(SMALL, "shapes.tsv")
    lines = cat(SMALL, "summary.txt").splitlines()
    assert ["weight", "q8_0", "1", "64", "68"] in map(str.split, lines)


def test_check_finds_a_scale_that_is_not_finite(tmp_path):
    model = write_gguf(tmp_path / "m.gguf",
                       {"w": Tensor(Q8_0, [32], np.float16("nan").tobytes() + bytes(32))})
    assert only_problem(model, 0)["code"] == "not_finite"


def test_weights_are_exported_as_float32_and_variables_not_at_all():
    exported = cat_array(SMALL, "export/weights.npz")
    np.testing.assert_array_equal(exported["q8_0"], cat_array(SMALL, "npy/q8_0.npy"), strict=True)
    assert b'"q8_0":{"dtype":"F32"' in cat_bytes(SMALL, "export/weights.safetensors")
    assert "variables" not in smtool("ls", SMALL, "export").stdout
    for name in "variables.npz", "variables.safetensors":
        assert "q8_0 blocks" in smtool("cat", SMALL, "export/" + name, status=1).stderr


@pytest.mark.parametrize("name", ["out.npz", "out.safetensors", "out.ckpt"])
def test_edit_dequantizes_only_when_it_is_asked_to(tmp_path, name):
    assert "--cast float32" in smtool("edit", SMALL, tmp_path / name, status=2).stderr
    assert not list(tmp_path.iterdir())
    smtool("edit", SMALL, tmp_path / name, "--cast", "float32")
    np.testing.assert_array_equal(cat_array(tmp_path / name, "npy/q8_0.npy"),
                                  cat_array(SMALL, "npy/q8_0.npy"),
                                  strict=True)


def test_edit_makes_no_blocks(tmp_path):
    np.save(tmp_path / "new.npy", np.zeros(64, np.float32))
    assert "same dtype" in smtool("edit", SMALL, tmp_path / "a.npz", "--set", f"q8_0={tmp_path}/new.npy",
                                  status=2).stderr
    assert "cannot cast to q8_0" in smtool("edit", SMALL, tmp_path / "a.npz", "--cast", "q8_0",
                                           status=2).stderr


def test_diff_compares_the_values_of_blocks(tmp_path):
    values = gguf.drawn("w", [4, 32])
    changed = values.copy()
    changed[2, 5] = -changed[2, 5]
    a, b, coarse = (write_gguf(tmp_path / f"{n}.gguf", {"w": gguf.quantized(array, kind)})
                    for n, (array, kind) in enumerate([(values, Q8_0), (changed, Q8_0), (values, Q4_0)]))
    smtool("diff", a, shutil.copy(a, tmp_path / "copy.gguf"))
    assert "[2,5]" in smtool("diff", a, b, status=1).stdout
    assert "q4_0" in smtool("diff", a, coarse, status=1).stdout
    smtool("diff", "--atol", "0.02", a, coarse)


def test_an_unknown_type_is_listed_and_spoils_no_other_tensor(tmp_path):
    model = write_gguf(tmp_path / "m.gguf", {"a": EIGHT, "new": Tensor(99, [2, 64], bytes(50)), "z": EIGHT})
    row = variable_rows(model)["new"]
    assert (row["dtype"], row["shape"]) == ("dtype99", "[2,64]")
    assert cat_bytes(model, "variables/z/value.raw") == EIGHT.data
    problem = only_problem(model, None)
    assert problem["code"] == "unsupported" and "type 99" in problem["message"]
    assert "type 99" in smtool("cat", model, "export/weights.npz", status=None).stderr


@pytest.mark.parametrize("name", ["small.gguf", "small-big-endian.gguf"])
def test_metadata_has_every_type_of_value(name):
    assert json.loads(cat(FOLDER / name, "metadata.json")) == EXPECTED["metadata"]


def test_metadata_that_json_has_no_form_for(tmp_path):
    odd = {"large": number("Q", 2**64 - 1), "nan": float("nan"), "bytes": b"\xff", "empty": [],
           "nested": [[1], [2, 3]]}
    model = write_gguf(tmp_path / "m.gguf", {"w": EIGHT}, odd)
    assert json.loads(cat(model, "metadata.json")) == {
        "large": str(2**64 - 1), "nan": "nan", "bytes": "\\xff", "empty": [], "nested": [[1], [2, 3]]}
    assert "array of arrays" in only_problem(model, 0)["message"]


def test_the_summary_has_the_architecture_and_the_mix_of_types():
    summary = " ".join(cat(LLAMA, "summary.txt").split())
    assert "Architecture llama" in summary and "2 layers, hidden 256, 4 heads, 2 key-value heads" in summary
    assert "Types q4_k 60.4%, q5_0 22.0%, q6_k 9.2%, q8_0 7.3%, float32 1.1%; 5.52 bits a value" in summary
    assert json.loads(cat(LLAMA, "summary.json"))["format"] == "gguf"


def test_uses_follow_from_the_standard_names():
    uses = {line.split("\t")[0]: line.split("\t")[2:5] for line in cat(LLAMA, "uses.tsv").splitlines()}
    assert uses["token_embd.weight"] == ["embedding", "table", "in,out"]
    assert uses["blk.1.attn_q.weight"] == uses["output.weight"] == ["dense", "kernel", "out,in"]
    assert uses["blk.0.ffn_norm.weight"] == ["norm", "scale", "out"]


def test_a_big_endian_file_has_the_same_tensors():
    big = FOLDER / "small-big-endian.gguf"
    smtool("diff", SMALL, big)
    assert cat_bytes(big, "variables/q8_0/value.raw") == cat_bytes(SMALL, "variables/q8_0/value.raw")


@pytest.mark.parametrize("name, halves", {
    "q4_0": [0], "q4_1": [0, 2], "q2_k": [80, 82], "q3_k": [108], "q4_k": [0, 2], "q5_k": [0, 2],
    "q6_k": [208], "iq4_nl": [0], "tq1_0": [52], "tq2_0": [64], "mxfp4": [], "nvfp4": [],
    "q1_0": [0]}.items())
def test_the_scales_of_big_endian_blocks_are_swapped(tmp_path, name, halves):
    blocks = np.frombuffer(seeded(name).data, np.uint8).reshape(gguf.SEEDED_BLOCKS, -1).copy()
    for at in halves:
        blocks[:, [at, at + 1]] = blocks[:, [at + 1, at]]
    model = write_gguf(tmp_path / "m.gguf", {"w": seeded(name)._replace(data=blocks.tobytes())}, order=">")
    assert gguf.digest_of_values(cat_array(model, "npy/w.npy")) == TYPES[name]["values"]


def test_big_endian_blocks_with_words_are_not_guessed_at(tmp_path):
    model = write_gguf(tmp_path / "m.gguf", {"w": seeded("iq2_xxs")}, order=">")
    assert "big-endian" in smtool("cat", model, "npy/w.npy", status=None).stderr


@pytest.mark.parametrize("version, alignment", [(2, 32), (3, 1), (3, 4096)])
def test_versions_and_alignments(tmp_path, version, alignment):
    model = write_gguf(tmp_path / "m.gguf", {"a": Tensor(F32, [3], bytes(12)), "b": EIGHT},
                       {"general.alignment": alignment}, version=version, alignment=alignment)
    assert cat_bytes(model, "variables/b/value.raw") == EIGHT.data
    assert not check(model, status=0)


def nested(depth):
    return Encoded(ARRAY, struct.pack("<IQ", ARRAY, 1) * depth + struct.pack("<IQ", 0, 0))


@pytest.mark.parametrize("metadata, version, words", [
    ({}, 1, "version 1 of GGUF"),
    ({}, 4, "update smfs"),
    ({"general.alignment": 0}, 3, "power of two"),
    ({"general.alignment": 24}, 3, "power of two"),
    ({"general.alignment": "32"}, 3, "power of two"),
    ({"a": Encoded(13, bytes(8))}, 3, "no known type"),
    ({"a": Encoded(STRING, struct.pack("<Q", 2**63))}, 3, "impossibly large"),
    ({"a": Encoded(ARRAY, struct.pack("<IQ", 10, 2**61))}, 3, "impossibly large"),
    ({"a": nested(101)}, 3, "more than 100 levels"),
    ({"a" * 20000: 1}, 3, "bytes in a name"),
])
def test_a_bad_header_is_refused(tmp_path, metadata, version, words):
    model = write_gguf(tmp_path / "m.gguf", {"w": EIGHT}, metadata, version=version)
    message = capped("info", model, status=2).stderr
    assert words in message and "m.gguf" in message


@pytest.mark.parametrize("tensors, keys, words", [(2**40, 0, "entries"), (0, 2**40, "keys in its metadata")])
def test_counts_past_the_limits_are_refused(tmp_path, tensors, keys, words):
    (tmp_path / "m.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, tensors, keys))
    assert words in capped("info", tmp_path / "m.gguf", status=2).stderr


def test_opening_only_steps_over_arrays(tmp_path):
    """This one is past the limit of metadata.json."""
    count = 8_000_001
    model = write_gguf(tmp_path / "m.gguf", {"w": EIGHT},
                       {"a": Encoded(ARRAY, struct.pack("<IQ", 0, count) + bytes(count))})
    assert cat_bytes(model, "variables/w/value.raw") == EIGHT.data
    assert "values in its metadata" in smtool("cat", model, "metadata.json", status=None).stderr


@pytest.mark.parametrize("bad, words", [
    (EIGHT._replace(offset=36), "no tensor can start"),
    (EIGHT._replace(offset=2**64 - 32), "no tensor can start"),
    (Tensor(Q8_0, [2, 16], bytes(34)), "whole number of blocks"),
    (Tensor(F32, [2**63], bytes(32)), "no definite shape"),
    (Tensor(F32, [2**40, 2**40], bytes(32)), "past the limit"),
])
def test_a_bad_entry_spoils_only_its_tensor(tmp_path, bad, words):
    model = write_gguf(tmp_path / "m.gguf", {"a": EIGHT, "bad": bad, "z": EIGHT})
    assert words in only_problem(model, None)["message"]
    assert cat_bytes(model, "variables/z/value.raw") == EIGHT.data


def test_tensors_that_overlap_are_both_refused(tmp_path):
    model = write_gguf(tmp_path / "m.gguf", {"a": EIGHT._replace(shape=[9]), "b": EIGHT, "c": EIGHT})
    assert [problem["tensor"] for problem in check(model, status=1)] == ["a", "b"]
    assert cat_bytes(model, "variables/c/value.raw") == EIGHT.data


def test_a_gap_and_bytes_at_the_end_are_reported(tmp_path):
    model = write_gguf(tmp_path / "m.gguf", {"a": Tensor(F32, [8], bytes(64)), "b": EIGHT})
    assert only_problem(model)["code"] == "unloadable"
    model.write_bytes(SMALL.read_bytes() + b"\n")
    assert only_problem(model, 0)["code"] == "trailing_bytes"


def test_a_repeated_name_or_key_is_an_error(tmp_path):
    model = write_gguf(tmp_path / "m.gguf", {"name1": EIGHT, "name2": EIGHT}, {"key1": 1, "key2": 2})
    sound = model.read_bytes()
    model.write_bytes(sound.replace(b"key2", b"key1"))
    assert "key1 twice" in only_problem(model)["message"]
    model.write_bytes(sound.replace(b"name2", b"name1"))
    assert ["twice" in problem["message"] for problem in check(model, status=1)] == [True, True]


def test_a_cut_file_says_what_it_holds_and_needs(tmp_path):
    content = write_gguf(tmp_path / "m.gguf",
                         {"a": EIGHT, "b": gguf.quantized(gguf.drawn("b", [16, 32]), Q8_0)}).read_bytes()
    (tmp_path / "m.gguf").write_bytes(content[:-1])
    problem = only_problem(tmp_path / "m.gguf")
    assert problem["tensor"] == "b"
    assert f"holds {len(content) - 1} of {len(content)} bytes" in problem["message"]
    assert cat_bytes(tmp_path / "m.gguf", "variables/a/value.raw") == EIGHT.data
    (tmp_path / "m.gguf").write_bytes(content[:30])
    assert "holds 30 of" in only_problem(tmp_path / "m.gguf")["message"]


@pytest.fixture
def parts(tmp_path):
    return write_split(tmp_path / "m", [{}, {"a": EIGHT}, {"b": EIGHT, "c": EIGHT}],
                       {"general.architecture": "test"})


@pytest.mark.parametrize("number", [1, 2])
def test_any_part_opens_the_whole(number):
    part = FOLDER / f"small-0000{number}-of-00002.gguf"
    smtool("diff", SMALL, part)
    assert json.loads(cat(part, "metadata.json")).items() > EXPECTED["metadata"].items()
    assert not check(part, status=0)


def test_the_folder_of_a_split_opens_it_also_in_a_zip(tmp_path, parts):
    assert list(variable_rows(tmp_path)) == ["a", "b", "c"]
    with zipfile.ZipFile(tmp_path / "m.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part in parts:
            archive.write(part, "folder/" + part.name)
    assert variable_rows(tmp_path / "m.zip") == variable_rows(parts[0])


@pytest.mark.parametrize("lost, left", [(0, ["a", "b", "c"]), (1, ["b", "c"]), (2, ["a"])])
def test_a_missing_part_is_named(tmp_path, parts, lost, left):
    parts[lost].unlink()
    problem = only_problem(tmp_path)
    assert problem["code"] == "missing_shard" and parts[lost].name in problem["message"]
    assert list(variable_rows(tmp_path)) == left
    assert parts[lost].name in smtool("cat", tmp_path, "export/weights.npz", status=None).stderr


@pytest.mark.parametrize("cut", [0, 1])
def test_a_part_that_is_cut_in_its_header_is_named(parts, cut):
    parts[cut].write_bytes(parts[cut].read_bytes()[:40])
    assert f"{parts[cut].name} " in only_problem(parts[2])["message"]
    assert cat_bytes(parts[2], "variables/c/value.raw") == EIGHT.data


def test_a_part_that_is_cut_in_its_data_is_named(parts):
    size = parts[1].stat().st_size
    parts[1].write_bytes(parts[1].read_bytes()[:-4])
    assert f"{parts[1].name} holds {size - 4} of {size} bytes" in only_problem(parts[0])["message"]


def test_a_part_under_another_name_is_no_whole_model(tmp_path, parts):
    assert "is part 2 of 3" in only_problem(shutil.copy(parts[1], tmp_path / "alone.gguf"))["message"]
    shutil.copy(parts[1], parts[2])
    assert "by its metadata part 2 of 3" in only_problem(parts[0])["message"]


def test_parts_that_lack_a_tensor_are_reported(tmp_path, parts):
    other = write_split(tmp_path / "other", [{}, {"a": EIGHT}, {"b": EIGHT}])
    other[2].replace(parts[2])
    assert "states 3 tensors" in only_problem(parts[0])["message"]


def test_whole_models_may_be_named_like_parts(tmp_path):
    for n in 1, 2:
        write_gguf(tmp_path / f"fold-0000{n}-of-00002.gguf", {f"w{n}": plain(np.ones(64, np.float32))})
    assert list(variable_rows(tmp_path / "fold-00002-of-00002.gguf")) == ["w2"]
    assert not check(tmp_path / "fold-00001-of-00002.gguf", status=0)


def test_a_folder_of_several_quantizations_needs_a_choice(tmp_path, parts):
    shutil.copy(SMALL, tmp_path / "q8_0.gguf")
    assert "q8_0.gguf" in smtool("info", tmp_path, status=2).stderr
    members = set(smtool("ls", "-o", "all", tmp_path).stdout.split())
    assert members - {"latest"} == {parts[0].name, "q8_0.gguf"}


def test_a_split_may_have_more_parts_than_a_process_has_descriptors(tmp_path):
    write_split(tmp_path / "m", [{f"w{n}": EIGHT} for n in range(1024)])
    smtool("check", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))


@pytest.mark.parametrize("kinds, is_mixed", [
    ([[Q4_0] * 3, [Q8_0] * 3, [Q8_0] * 3], True), ([[Q8_0] * 3, [Q8_0] * 3, [Q4_0] * 3], True),
    ([[Q4_0] * 3, [Q8_0, Q8_0, Q4_0]], False), ([[Q4_0, Q4_0, Q8_0], [Q8_0] * 3], False),
    ([[Q4_0] * 3, [Q8_0] * 2], False), ([[], [Q8_0] * 3], False)])
def test_parts_of_two_quantizations(tmp_path, kinds, is_mixed):
    parts = [{f"blk.{layer}.w{n}.weight": gguf.quantized(np.ones((2, 32), np.float32), kind)
              for n, kind in enumerate(part)} for layer, part in enumerate(kinds)]
    found = check(write_split(tmp_path / "m", parts)[0], status=0)
    remarks = [(entry["severity"], entry["code"]) for entry in found]
    assert remarks == [("warning", "different_saves")] * is_mixed
