"""PyTorch's distributed checkpoints: those that it wrote against one whole file, and crafted ones."""
import itertools
import json
import os
import pickle
import shutil
import struct

import numpy as np
import pytest

from support import archives
from support.arrays import metadata, raw, require_arrays, roles, rows, write_safetensors
from support.dcp import MODULE, Save, grid, piece_of, size, zstd_frame
from support.findings import check, codes, expect, having
from support.fixtures import FIXTURES, copy_fixture
from support.programs import capped, smtool
from support.refusing import require_not_whole, require_refused_everywhere
from support.torch_file import Opcodes, call, encode, instance, named, view_of, zip_of
from support.tree_reading import cat, ls, summary

SAVES = FIXTURES / "dcp"
WHOLE = SAVES / "whole.pt"
KINDS = ["rows", "boxes", "zstd", "safetensors", "per-rank", "torch-2.0"]
MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)


def halves():
    return Save().tensor("w", MATRIX, grid((0, 4), (0, 3, 6))).tensor("b", MATRIX[0])


def replace(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


@pytest.mark.parametrize("kind", KINDS)
def test_a_save_is_what_one_whole_file_is(kind):
    for view in "variables.tsv", "export/variables.safetensors":
        assert smtool("cat", SAVES / kind, view).data == smtool("cat", WHOLE, view).data
    assert metadata(SAVES / kind) == metadata(WHOLE)
    assert check(SAVES / kind, status=0) == []
    smtool("diff", SAVES / kind, WHOLE)


def test_what_is_no_weight_is_known_by_its_path():
    found = roles(SAVES / "boxes")
    assert [found[key] for key in ("model/up.weight", "adam/state/up.weight/step", "rng_state")] == [
        "weight", "optimizer", "other"]


def test_edit_consolidates_the_weights_for_pytorch(tmp_path):
    for name, model in ("a.safetensors", SAVES / "boxes"), ("b.safetensors", WHOLE):
        smtool("edit", model, tmp_path / name, "--weights")
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert metadata(tmp_path / "a.safetensors")["format"] == "pt"


@pytest.mark.parametrize("given", ["rows/", "rows/.metadata", "rows/__2_0.distcp", "zstd/__0_0.distcp",
                                   "safetensors/__1_0.distcp", "per-rank/__3.metadata"])
def test_any_file_stands_for_its_save(given):
    assert summary(f"{SAVES}/{given}")["format"] == "pytorch_dcp"
    smtool("diff", f"{SAVES}/{given}", WHOLE)


@pytest.mark.parametrize("given", [".", ".metadata", "__0_0.distcp"])
def test_a_save_opens_from_within(given):
    smtool("diff", given, WHOLE, cwd=SAVES / "rows")


@pytest.mark.parametrize("packer", ["zip", "tar.gz"])
@pytest.mark.parametrize("kind, below", [("boxes", ""), ("zstd", "a/b/"), ("per-rank", "a/"),
                                         ("safetensors", "a/")])
def test_a_save_opens_in_an_archive(kind, below, packer, tmp_path):
    files = {below + path.name: path.read_bytes() for path in (SAVES / kind).iterdir()}
    packed = archives.zip_of(files) if packer == "zip" else archives.gzip_of(archives.tar_of(files))
    archive = archives.write(tmp_path / f"save.{packer}", packed)
    smtool("diff", archive, WHOLE)
    smtool("diff", f"{archive}/{below}__1_0.distcp", WHOLE)
    assert check(archive, status=0) == []


@pytest.mark.parametrize("has_stray_pieces", [False, True])
def test_names_alone_do_not_hide_another_model(has_stray_pieces, tmp_path):
    write_safetensors(tmp_path / "model.safetensors", {"w": MATRIX})
    (tmp_path / ("__0_0.distcp" if has_stray_pieces else ".metadata")).write_text("of another program")
    result = smtool("info", tmp_path, status=2 if has_stray_pieces else 0)
    assert "model.safetensors" in result.stdout + result.stderr


@pytest.fixture
def run(tmp_path):
    """As the Trainer of Hugging Face leaves it."""
    for step in 5, 10, 100:
        folder = tmp_path / f"run/checkpoint-{step}"
        model = Save().tensor("model.w", MATRIX * step, grid((0, 2, 4), (0, 6)))
        model.write(folder / "pytorch_model_fsdp_0")
        Save(paths={"m": ("optimizer", "state", "w", "exp_avg")}).tensor("m", np.tile(MATRIX, 2)).write(
            folder / "optimizer_0")
        for name in "scheduler.pt", "rng_state_0.pth":
            shutil.copy(FIXTURES / "pytorch/small.pt", folder / name)
        (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
    return tmp_path / "run"


def test_a_step_of_a_trainer_stands_for_its_model(run):
    require_arrays(run / "checkpoint-10", {"model.w": MATRIX * 10})
    assert set(roles(run / "checkpoint-10/optimizer_0").values()) == {"optimizer"}


def test_history_follows_the_models_of_a_run(run):
    report = json.loads(smtool("history", "--json", run).stdout)
    assert report["checkpoints"] == [f"checkpoint-{step}/pytorch_model_fsdp_0" for step in (5, 10, 100)]


def test_a_step_without_its_metadata_is_unfinished(tmp_path):
    for step in 1, 2, 3:
        halves().write(tmp_path / f"step-{step}", ".metadata" if step < 3 else ".metadata.tmp")
    assert [name.rstrip("/") for name in ls(tmp_path, "", "-o", "all")] == ["latest", "step-1", "step-2"]
    assert "hidden file .metadata" in smtool("info", tmp_path / "step-3", status=None).stderr
    smtool("check", tmp_path / "step-3", status=1)


@pytest.mark.parametrize("seed", range(12))
def test_any_boxes_in_any_order_are_joined(seed, tmp_path):
    random = np.random.default_rng(seed)
    save, arrays = Save(is_compressed=seed % 3 == 0), {}
    for number in range(6):
        shape = random.integers(0 if number == 5 else 1, 7, number % 5)
        array = random.integers(0, 200, shape).astype(random.choice(["uint8", "int16", "complex64"]))
        boxes = list(grid(*(sorted({0, length, *random.integers(0, length + 1, 2)}) for length in shape)))
        boxes = [boxes[at] for at in random.permutation(len(boxes))]
        if shape.size:
            boxes.append(tuple(slice(length, length) for length in shape))
        save.tensor(f"t{number}", array, boxes, order=random.choice(["C", "F"]))
        arrays[f"t{number}"] = array
    require_arrays(save.write(tmp_path), arrays)
    assert check(tmp_path, status=0) == []


def test_many_narrow_pieces_side_by_side_are_joined(tmp_path):
    array = np.random.default_rng(0).random((3000, 41))
    Save().tensor("w", array, grid((0, 1000, 3000), (*range(0, 41, 2), 41))).write(tmp_path)
    require_arrays(tmp_path, {"w": array})
    replace(tmp_path / "__30_0.distcp", array[2999, 18].tobytes(), bytes(8))
    assert "checksum" in smtool("cat", tmp_path, "npy/w.npy", status=1).stderr


def test_a_piece_may_be_big_endian(tmp_path):
    save = Save()
    save.describe("w", "float32", MATRIX.shape, grid((0, 4), (0, 6)))
    save.place("w", [0, 0], "__0_0.distcp", piece_of(MATRIX.astype(">f4"), byteorder=b"big"))
    require_arrays(save.write(tmp_path), {"w": MATRIX})


@pytest.mark.parametrize("columns, words", [
    ([(0, 2), (3, 6)], "leave a gap"), ([], "leave a gap"), ([(0, 4), (3, 6)], "overlap"),
    ([(0, 3), (2, 5)], "overlap"), ([(0, 3), (0, 3)], "overlap"), ([(0, 3), (3, 7)], "outside its shape")])
def test_a_wrong_cover_is_damage_to_that_tensor(columns, words, tmp_path):
    Save().tensor("w", MATRIX, [(slice(0, 4), slice(*pair)) for pair in columns]).tensor(
        "b", MATRIX[0]).write(tmp_path)
    assert expect(check(tmp_path, status=1), "error", "partitions", words)["tensor"] == "w"
    assert words in smtool("cat", tmp_path, "npy/w.npy", status=1).stderr
    assert raw(tmp_path, "b") == MATRIX[0].tobytes()


@pytest.mark.parametrize("content, code, words", [
    (piece_of(MATRIX.T), "damaged", "float32 [6,4] where the metadata has float32 [4,6]"),
    (piece_of(MATRIX.astype(np.int64)), "damaged", "int64 [4,6] where"),
    (zip_of(call("my.Tensor")), "unsupported", "my.Tensor"),
    (bytes(500), "damaged", "__0_0.distcp@0"), (piece_of(MATRIX)[:-30], "damaged", "cut short")],
    ids=["shape", "dtype", "class", "zeros", "cut"])
def test_a_piece_must_be_what_the_metadata_says(content, code, words, tmp_path):
    save = Save()
    save.describe("w", "float32", MATRIX.shape, grid((0, 4), (0, 6)))
    save.place("w", [0, 0], "__0_0.distcp", content)
    findings = check(save.write(tmp_path), status=1)
    assert having(findings, code) == [expect(findings, "error", code, words)]
    smtool("cat", tmp_path, "npy/w.npy", status=1)


@pytest.mark.parametrize("change, code, words", [
    (lambda save: save.places.pop(next(iter(save.places))), "damaged", "in no file"),
    (lambda save: save.describe("w", "complex32", (4, 6), []), "unsupported", "a type that smfs lacks"),
    (lambda save: save.place("w", [0, 3], "x.distcp", b"?", transform_descriptors=["stream.rot13/1"]),
     "unsupported", "extension other than zstd"),
    (lambda save: save.place("w", [0, 3], "x.distcp", zstd_frame(bytes(1 << 17)),
                             transform_descriptors=["stream.zstd/1"]), "limit", "decompressed"),
    (lambda save: save.place("w", [0, 3], "../outside.distcp", piece_of(MATRIX[:, 3:])),
     "denied", "outside its folder")])
def test_what_cannot_be_read_spoils_one_tensor(change, code, words, tmp_path):
    save = halves()
    change(save)
    expect(check(save.write(tmp_path / "save"), status=1), "error", code, words)
    assert smtool("cat", tmp_path / "save", "variables/w/value.raw", status=None).status != 0
    assert raw(tmp_path / "save", "b") == MATRIX[0].tobytes()


@pytest.mark.parametrize("kept, code", [(None, "missing_shard"), (0, "short_shard"), (100, "short_shard")])
def test_a_missing_or_cut_file_is_named_with_its_bytes(kept, code, tmp_path):
    save = halves().write(tmp_path / "save")
    file = save / "__1_0.distcp"
    needed = file.stat().st_size
    file.unlink() if kept is None else os.truncate(file, kept)
    findings = check(save, status=1)
    expect(findings, "error", code, file, f"{'none of its' if kept is None else f'{kept} of'} {needed} bytes")
    assert codes(findings) == {code} and {finding["tensor"] for finding in findings} == {None, "w"}
    assert raw(save, "b") == MATRIX[0].tobytes()
    require_not_whole(save, tmp_path / "out", file.name)


def test_a_cut_spares_the_pieces_before_it(tmp_path):
    file = halves().write(tmp_path) / "__0_0.distcp"
    os.truncate(file, file.stat().st_size - 1)
    assert {finding["tensor"] for finding in check(tmp_path, status=1)} == {None, "b"}
    assert raw(tmp_path, "w") == MATRIX.tobytes()


def test_a_cut_file_in_safetensors_form_is_named(tmp_path):
    file = copy_fixture("dcp/safetensors", tmp_path) / "__1_0.distcp"
    os.truncate(file, file.stat().st_size - 1)
    expect(check(file.parent, status=1), "error", "short_shard", file)


def test_safetensors_form_cannot_hold_two_pieces_of_one_tensor(tmp_path):
    save = Save()
    save.describe("w", "float32", (4, 6), grid((0, 2, 4), (0, 6)))
    for row in 0, 2:
        save.place("w", [row, 0], "__0_0.distcp", b"", length=48)
    write_safetensors(save.write(tmp_path) / "__0_0.distcp", {"w": MATRIX[2:]})
    expect(check(tmp_path, status=1), "error", "damaged", "cannot hold")


def test_a_git_lfs_pointer_is_named(tmp_path):
    (halves().write(tmp_path) / "__1_0.distcp").write_text("version https://git-lfs.github.com/spec/v1\n")
    expect(check(tmp_path, status=1), "error", "lfs_pointer", "__1_0.distcp")


@pytest.mark.parametrize("length", [4, 300_000])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_flipped_bit_is_never_served(length, is_compressed, tmp_path):
    array = np.arange(2.0 * length).reshape(length, 2)
    save = Save(is_compressed=is_compressed).tensor("w", array, grid((0, length), (0, 1, 2)))
    file = save.write(tmp_path / "save") / "__1_0.distcp"
    replace(file, struct.pack("<d", 5), struct.pack("<d", 5.5))
    findings = check(file.parent, status=1)
    assert findings == [expect(findings, "error", "checksum", file)] and findings[0]["file"] == str(file)
    require_refused_everywhere(file.parent, "w", tmp_path / "out", "checksum")


def test_check_verifies_what_no_tensor_needs(tmp_path):
    save = halves().value("name", zip_of("tiny"), rank=1).value("step", zip_of(3)).write(tmp_path)
    replace(save / "__1_0.distcp", b"tiny", b"tinx")
    replace(save / "__0_0.distcp", b"version3\n", b"version4\n")
    assert [finding["message"].split()[:2] for finding in having(check(save, status=1), "checksum")] == [
        ["value", "name"], ["tensor", "w"]]
    assert metadata(save) == {"name": "(unreadable)", "step": 3}
    assert raw(save, "w") == MATRIX.tobytes()


def test_a_file_that_is_too_long_is_noted(tmp_path):
    save = halves()
    save.files["__1_0.distcp"] += b"more"
    expect(check(save.write(tmp_path), status=0), "warning", "trailing_bytes", "4 bytes")


def test_python_code_is_noted_wherever_it_is(tmp_path):
    save = halves().value("config", zip_of(call("my.Config")))
    flat = MATRIX[0]
    save.place("b", [0], "__0_0.distcp",
               zip_of(Opcodes(call("os.getpid") + pickle.POP + view_of(flat, "0", flat)), {"0": flat}))
    findings = check(save.write(tmp_path, version=call("pathlib.os.getuid")), status=0)
    assert [finding["message"].partition(" import ")[2].partition(";")[0]
            for finding in having(findings, "python_code")] == ["pathlib.os.getuid", "my.Config, os.getpid"]


def test_tensors_within_a_plain_value_are_not_passed_over_in_silence(tmp_path):
    flat = MATRIX[0]
    halves().value("pair", zip_of((view_of(flat, "0", flat), 1), {"0": flat})).write(tmp_path)
    expect(check(tmp_path, status=0), "warning", "unlisted_tensors", "value pair holds 1 array")
    for arguments in (["diff", tmp_path, tmp_path], ["edit", tmp_path, tmp_path / "a.npz"],
                      ["cat", tmp_path, "export/weights.npz"]):
        refused = smtool(*arguments, status=None)
        assert refused.status and "value pair holds floats in a tuple" in refused.stderr
    smtool("diff", "-o", "noverify", tmp_path, tmp_path)


@pytest.mark.parametrize("name, flat", [("rng", MATRIX[0]), ("seen", np.arange(6))])
def test_arrays_that_are_no_weights_keep_no_save_from_being_copied(tmp_path, name, flat):
    halves().value(name, zip_of((view_of(flat, "0", flat), 1), {"0": flat})).write(tmp_path)
    smtool("edit", tmp_path, tmp_path / "model.safetensors")
    assert "over the file model.safetensors" in smtool("info", tmp_path).stderr


def test_latest_of_a_trainer_is_the_model_of_its_highest_step(run):
    assert "latest -> checkpoint-100/pytorch_model_fsdp_0" in smtool("ls", "-l", "-o", "all", run).stdout


def test_values_are_nested_by_their_paths(tmp_path):
    paths = {"a.b.c": ("a.b", "c"), "l.10.x": ("l", 10, "x"), "l.2": ("l", 2), "odd": 5}
    save = Save(paths=paths)
    for number, name in enumerate([*paths, "no.path"]):
        save.value(name, zip_of(number))
    assert metadata(save.write(tmp_path)) == {
        "a.b": {"c": 0}, "l": [None, None, 2, *[None] * 7, {"x": 1}], "odd": 3, "no.path": 4}


@pytest.mark.parametrize("lost", [["__1.metadata"], ["__3.metadata"], ["__1.metadata", "__1_0.distcp"]])
def test_a_rank_without_its_metadata_is_named(lost, tmp_path):
    save = copy_fixture("dcp/per-rank", tmp_path)
    for name in lost:
        (save / name).unlink()
    expect(check(save, status=1), "error", "missing_shard", save / lost[0])
    require_not_whole(save, tmp_path / "out")
    assert raw(save, "model/turned") == raw(WHOLE, "model/turned")


def test_ranks_that_saved_different_things_under_one_name_are_noted(tmp_path):
    for rank in range(3):
        save = Save().tensor("w", MATRIX + rank, first_rank=rank).tensor("same", MATRIX, first_rank=rank)
        save.value("seed", zip_of(rank // 2), rank).tensor("local", MATRIX[rank:], first_rank=rank)
        save.write(tmp_path, f"__{rank}.metadata")
    findings = check(tmp_path, status=1)
    differences = having(findings, "different_ranks")
    assert [finding["message"].partition(" than ")[0] for finding in differences] == [
        f"{tmp_path}/__2_0.distcp has other values for seed",
        f"{tmp_path}/__1_0.distcp has other values for w"]
    assert expect(findings, "error", "unsupported", "differs between ranks")["tensor"] == "local"
    assert raw(tmp_path, "w") == MATRIX.tobytes()
    assert "lowest rank" in cat(tmp_path, "summary.txt")


def test_a_value_that_is_fetched_again_outlives_its_record(tmp_path):
    """The memory of a record is used again, unless something else points into it."""
    def kept(value, slot):
        return Opcodes(encode(value) + pickle.BINPUT + bytes([slot]))

    def fetched(slot):
        return Opcodes(pickle.BINGET + bytes([slot]))

    def chunk(offsets, sizes):
        return Opcodes(fetched(10) + b")\x81" + encode({"offsets": offsets, "sizes": sizes}) + pickle.BUILD)

    def made_size(*numbers):
        return Opcodes(fetched(11) + encode((numbers,)) + pickle.REDUCE)

    array = np.arange(3000.0)
    save = Save().tensor("w", array, grid(range(0, 3001, 300)))
    chunks = [chunk(made_size(start), kept(made_size(300), 12) if start == 300 else
                    fetched(12) if start > 1500 else made_size(300)) for start in range(0, 3000, 300)]
    save.entries["w"] = instance(f"{MODULE}.metadata.TensorStorageMetadata", {
        "classes": [kept(named(f"{MODULE}.metadata.ChunkStorageMetadata"), 10),
                    kept(named("torch.Size"), 11)],
        "properties": instance("torch.TensorProperties", (named("torch.float64"),)),
        "size": size(array.shape), "chunks": chunks})
    require_arrays(save.write(tmp_path), {"w": array})


@pytest.mark.parametrize("content", [b"", bytes(300), b"\x80\4N.", halves().metadata()[:-40],
                                     halves().metadata(storage_data=None)], ids=len)
def test_destroyed_metadata_is_named(content, tmp_path):
    (halves().write(tmp_path) / ".metadata").write_bytes(content)
    for given in tmp_path, tmp_path / ".metadata":
        expect(check(given, status=1), "error", "damaged", tmp_path / ".metadata")


def test_metadata_past_the_limit_is_refused_unread(tmp_path):
    os.truncate(halves().write(tmp_path) / ".metadata", (1 << 30) + 1)
    assert "more than 1073741824 bytes" in capped("check", tmp_path, status=1).stdout


def test_a_tensor_with_too_many_pieces_is_refused(tmp_path):
    save = halves()
    save.describe("w", "float32", (4, 6), itertools.repeat((slice(0, 4), slice(0, 3)), 65537))
    assert "more pieces than the limit" in capped("check", save.write(tmp_path), status=1).stdout
    assert set(rows(tmp_path)) == {"w", "b"}


def test_entries_cannot_share_one_piece(tmp_path):
    save = Save().value("v", zip_of(1))
    for name in "abc":
        save.value(name, b"")
        save.place(name, None, "__0_0.distcp", b"", offset=0, length=len(save.files["__0_0.distcp"]))
    expect(check(save.write(tmp_path), status=1), "error", "damaged", "but the metadata places")


def test_no_output_overwrites_a_file_of_the_save(tmp_path):
    save = halves().write(tmp_path / "save")
    before = archives.files_of(save)
    os.link(save / "__1_0.distcp", tmp_path / "linked.safetensors")
    assert "linked.safetensors" in smtool("edit", "--force", save, tmp_path / "linked.safetensors",
                                          status=2).stderr
    for name in "__1_0.distcp", ".metadata":
        assert "own files" in smtool("cp", save, "npy/w.npy", save / name, status=None).stderr
    assert archives.files_of(save) == before
