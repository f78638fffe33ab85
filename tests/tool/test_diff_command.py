"""smtool diff: --quick, exit statuses and progress."""
import os
import pty

import numpy as np
import pytest

from support.bundle import Bundle, flip_byte, write_bundle
from support.diffing import changes, diff, write_pair
from support.fixtures import FIXTURES, copy_fixture
from support.programs import smtool
from support.tensor import Sparse

VALUES = np.arange(1000, dtype=np.float32)
SHARD = "data-00000-of-00001"


def damaged(prefix, value=VALUES):
    bundle = Bundle(prefix)
    entry = bundle.add("bad", value)
    bundle.add("good", [1.0])
    bundle.write()
    bundle.corrupt(entry, -1)
    return prefix


@pytest.mark.parametrize("value", [VALUES, [b"some", b"strings"]], ids=["numbers", "strings"])
@pytest.mark.parametrize("flags", [[], ["--atol", "1e38"], ["--match", "content"]], ids=str)
@pytest.mark.parametrize("order", ["sd", "ds", "dd"], ids=["second", "first", "both"])
def test_a_damaged_tensor_is_never_equal(tmp_path, value, flags, order):
    write_bundle(tmp_path / "s", {"bad": value, "good": [1.0]})
    damaged(tmp_path / "d", value)
    assert changes(diff(*flags, *(tmp_path / name for name in order), status=2)) == {"bad": "unreadable"}


def test_the_rest_is_still_compared_and_the_damage_is_named(tmp_path):
    other = write_bundle(tmp_path / "a", {"bad": VALUES + 1, "good": [2.0]})
    result = smtool("diff", other, damaged(tmp_path / "b"), status=2)
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [
        ["unreadable", "bad"], ["changed", "good"]]
    assert f"b.{SHARD}" in result.stderr and "checksum" in result.stderr


def test_noverify_compares_the_damaged_bytes(tmp_path):
    sound = write_bundle(tmp_path / "a", {"bad": VALUES, "good": [1.0]})
    entry, = diff("-o", "noverify", sound, damaged(tmp_path / "b"), status=1)["tensors"]
    assert (entry["differing"], entry["at"]) == (1, [999])


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: os.truncate(path, 10)], ids=["missing", "short"])
@pytest.mark.parametrize("flags", [[], ["--quick"]], ids=str)
def test_an_incomplete_shard_is_trouble(tmp_path, spoil, flags):
    models = write_pair(tmp_path, {"w": VALUES}, {"w": VALUES})
    spoil(tmp_path / f"b.{SHARD}")
    assert changes(diff(*flags, *models, status=2)) == {"w": "unreadable"}


def test_a_model_that_lacks_a_shard_equals_no_other_although_its_weights_do(tmp_path):
    models = [write_bundle(tmp_path / name, {"w": VALUES, "w/Adam": VALUES}, shards=2) for name in "ab"]
    os.unlink(tmp_path / "b.data-00001-of-00002")
    assert changes(diff("--weights", *models, status=2)) == {}
    assert "b.data-00001-of-00002" in smtool("diff", "--weights", *models, status=2).stderr


def test_models_whose_index_is_damaged_are_not_equal(tmp_path):
    model = write_bundle(tmp_path / "m", {f"t{number:03}": [number] for number in range(200)}, block_size=256)
    flip_byte(tmp_path / "m.index", 2000)
    assert "m.index" in smtool("diff", model, model, status=2).stderr


@pytest.mark.parametrize("lost", ["variables/variables.index", "saved_model.pb"])
def test_saved_models_with_an_unreadable_half_are_not_equal(tmp_path, lost):
    model = copy_fixture("many-signatures", tmp_path)
    os.truncate(model / lost, 100)
    assert lost in smtool("diff", model, model, status=2).stderr


def test_quick_reads_no_numbers(tmp_path):
    terabyte = [1 << 38]
    models = write_pair(tmp_path, {"same": Sparse("float32", terabyte), "w": Sparse("float32", terabyte)},
                        {"same": Sparse("float32", terabyte), "w": Sparse("float32", terabyte, {9: b"\1"})})
    entry, = diff("--quick", *models, status=1)["tensors"]
    assert (entry["path"], entry["change"], entry["differing"]) == ("w", "changed", None)


def test_quick_trusts_the_checksum_of_damaged_bytes(tmp_path):
    sound = write_bundle(tmp_path / "a", {"bad": VALUES, "good": [1.0]})
    assert diff("--quick", sound, damaged(tmp_path / "b"), status=0)["tensors"] == []


def test_quick_still_applies_a_tolerance(tmp_path):
    models = write_pair(tmp_path, {"near": [1.0], "far": [1.0]}, {"near": [1.01], "far": [2.0]})
    assert changes(diff("--quick", "--atol", "0.1", *models, status=1)) == {"far": "changed"}


@pytest.mark.parametrize("flags", [
    ["--atol", "-1"], ["--atol", "nan"], ["--atol", ""], ["--rtol", "1x"], ["--match", "size"], ["--serving"],
    ["--unknown"], ["third-model"]], ids=str)
def test_a_wrong_command_line_compares_nothing(flags):
    result = smtool("diff", *flags, FIXTURES / "twin-tf1", FIXTURES / "twin-tf1", status=2)
    assert result.stdout == "" and result.stderr.startswith(("smtool: ", "usage: "))


def test_a_missing_model_is_named(tmp_path):
    assert "nowhere" in smtool("diff", FIXTURES / "twin-tf1", tmp_path / "nowhere", status=2).stderr


def test_a_report_that_cannot_be_written_is_trouble(tmp_path):
    with open("/dev/full", "wb") as full:
        result = smtool("diff", *write_pair(tmp_path, {"w": [1]}, {"w": [2]}), stdout=full, status=2)
    assert "No space left" in result.stderr


@pytest.mark.threads
def test_progress_shows_only_on_a_terminal_and_is_erased(tmp_path):
    zeros = {"w": Sparse("float32", [1 << 25])}
    models = write_pair(tmp_path, zeros, zeros)
    assert smtool("diff", *models).stderr == ""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "wb", buffering=0) as writer:
        assert smtool("diff", *models, stderr=writer).stdout == ""
        writer.write(b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += reader.read(4096)
    assert b"comparing" in shown and b"%" in shown
    assert shown.endswith(b"\r\033[KEND")
