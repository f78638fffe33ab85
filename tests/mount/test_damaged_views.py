"""A damaged tensor gives EIO through every computed view, and spoils no other tensor's."""
import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.mount import mount
from support.programs import smtool
from support.slices import grid
from support.view_readers import parse_safetensors

VALUES = np.random.default_rng(1).normal(size=(300, 400)).astype(np.float32)
OWN_VIEWS = ["text/{}.txt", "plots/{}.svg", "variables/{}/stats", "by-name/{}/stats"]
EXPORTS = [f"export/{stem}.{suffix}" for stem in ("variables", "weights")
           for suffix in ("safetensors", "npz")]
SPOILED = [*(view.format("bad") for view in OWN_VIEWS), "stats.tsv", *EXPORTS]
READ_MAPPED = "import mmap; mmap.mmap(0, 0, prot=mmap.PROT_READ).read()"


def write_damaged(folder, damage="flipped"):
    bundle = Bundle(folder / "m", shards=2)
    bundle.add("good", VALUES[:10])
    if damage == "flipped partition":
        entry = bundle.add_sliced("bad", VALUES, grid(VALUES.shape, {1: [100]}))[1]
    else:
        entry = bundle.add("bad", VALUES, shard=1)
    bundle.write()
    if damage == "missing shard":
        bundle.shard_path(1).unlink()
    elif damage == "short shard":
        os.truncate(bundle.shard_path(1), entry.size - 1)
    else:
        bundle.corrupt(entry, entry.size // 2)
    return bundle.prefix


def read_forwards(path):
    path.read_bytes()


def read_backwards(path, step=1 << 16):
    with path.open("rb", buffering=0) as file:
        for start in reversed(range(0, path.stat().st_size, step)):
            file.seek(start)
            # A read that fails part of the way is short, and the next one gives the error.
            left = step
            while left and (data := file.read(left)):
                left -= len(data)


def assert_eio(read, path):
    with pytest.raises(OSError) as failure:
        read(path)
    assert failure.value.errno == errno.EIO, path


@pytest.mark.parametrize("read", [read_forwards, read_backwards])
@pytest.mark.parametrize("name", SPOILED)
def test_the_first_reader_and_every_later_one_get_eio(tmp_path, name, read):
    with mount(write_damaged(tmp_path)) as tree:
        for _ in range(3):
            assert_eio(read, tree / name)
    assert "bad" in tree.stderr and "checksum" in tree.stderr


@pytest.mark.threads
@pytest.mark.parametrize("damage", ["flipped", "flipped partition", "missing shard", "short shard"])
def test_any_damage_spoils_each_view_of_that_tensor_alone(tmp_path, damage):
    sound = write_bundle(tmp_path / "sound", {"good": VALUES[:10]})
    with mount(write_damaged(tmp_path, damage)) as tree:
        for name in SPOILED:
            assert_eio(read_forwards, tree / name)
        for name in (view.format("good") for view in OWN_VIEWS):
            assert (tree / name).read_bytes() == smtool("cat", sound, name).data


@pytest.mark.parametrize("name", ["text/bad.txt", "export/variables.safetensors"])
def test_a_mapping_gets_sigbus(tmp_path, name):
    with mount(write_damaged(tmp_path)) as tree, (tree / name).open("rb") as file:
        reader = subprocess.run([sys.executable, "-c", READ_MAPPED], stdin=file, cwd=tmp_path)
    assert reader.returncode == -signal.SIGBUS


def test_reading_just_the_damaged_member_of_safetensors_gets_eio(tmp_path):
    name = "export/variables.safetensors"
    model = write_damaged(tmp_path)
    member = parse_safetensors(smtool("cat", "-o", "noverify", model, name).data)["bad"]

    def read_member(path):
        with path.open("rb") as file:
            file.seek(member.start)
            file.read(member.end - member.start)

    with mount(model) as tree:
        assert_eio(read_member, tree / name)


def test_damaged_strings_give_eio(tmp_path):
    bundle = Bundle(tmp_path / "m")
    entry = bundle.add("bad", [b"some", b"words"])
    bundle.write()
    bundle.corrupt(entry, -1)
    with mount(bundle.prefix) as tree:
        assert os.listdir(tree / "text") == ["bad.txt"]
        for name in ("text/bad.txt", "export/variables.npz"):
            assert_eio(read_forwards, tree / name)


def test_damaged_optimizer_state_leaves_the_weights_exportable(tmp_path):
    bundle = Bundle(tmp_path / "m")
    bundle.add("w", VALUES)
    entry = bundle.add("w/Adam", VALUES)
    bundle.write()
    bundle.corrupt(entry)
    with mount(bundle.prefix) as tree:
        assert_eio(read_forwards, tree / "export/variables.safetensors")
        assert list(parse_safetensors((tree / "export/weights.safetensors").read_bytes())) == ["w"]


def test_noverify_serves_every_view(tmp_path):
    with mount(write_damaged(tmp_path), options="noverify") as tree:
        for name in SPOILED:
            assert len((tree / name).read_bytes()) == (tree / name).stat().st_size > 0
