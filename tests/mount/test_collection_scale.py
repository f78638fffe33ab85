"""A long run costs little to list, and its models are closed again as others are opened."""
import os

import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.folder_contents import names
from support.mount import mount
from support.polling import eventually
from support.process_facts import held_files
from support.programs import VERIFIED_FIRST
from support.trainer import raw_path, save, shows_step

CHECKPOINTS = 1000
TENSORS = 300
MIB = 1 << 20


def write_run(run, tensors):
    write_bundle(run / "ckpt-0", {f"layer{number}": np.float32(number) for number in range(tensors)})
    for file in list(run.iterdir()):
        for step in range(1, CHECKPOINTS):
            os.link(file, run / f"ckpt-{step}{file.suffix}")
    return run


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"), TENSORS)


def test_listing_a_thousand_checkpoints_reads_only_their_footers(tmp_path):
    long_run = write_run(tmp_path / "run", 10_000)
    with mount(long_run, options="all") as m:
        assert sum((m / name).is_dir() for name in names(m)) == CHECKPOINTS + 1
        assert held_files(m.pid, long_run) == []
        # The rest of the allowance is for the kernel's requests, and for loading the program.
        assert m.bytes_read < CHECKPOINTS * (long_run / "ckpt-0.index").stat().st_size / 8


# find, du and tar keep a directory open while they are below it; a shell's glob does not.
@pytest.mark.parametrize("listing", [os.listdir, os.scandir])
def test_walking_a_thousand_checkpoints_keeps_descriptors_and_memory_bounded(long_run, listing):
    with mount(long_run, options="all") as m:
        resident = m.resident_bytes
        descriptors = []
        for entry in listing(m):
            assert (m / entry / "variables.tsv").read_text().count("\n") == TENSORS + 1
            descriptors.append(m.descriptor_count)
        assert len(descriptors) == CHECKPOINTS + 1
        assert max(descriptors) < 100
        if not os.environ.get("SMFS_SANITIZER"):  # sanitizers hold on to freed memory
            assert m.peak_resident_bytes - resident < 24 * MIB


def push_out(m, run, name):
    for step in range(40):
        assert shows_step(m / f"ckpt-{step}", step)
    assert eventually(lambda: not any(file.startswith(name) for file in held_files(m.pid, run)))


@pytest.fixture
def run_with_damage(tmp_path):
    for step in range(40):
        save(tmp_path / f"ckpt-{step}", step)
    bundle = Bundle(tmp_path / "damaged")
    entry = bundle.add("a", np.ones(VERIFIED_FIRST + MIB, np.uint8))
    bundle.add("b", np.arange(4, dtype=np.uint8))
    bundle.write()
    bundle.corrupt(entry, 5)
    # A shard that is newer than its index looks like a save under way, and is verified before any read.
    (tmp_path / "damaged.index").touch()
    return tmp_path


@pytest.mark.parametrize("first_read", ["part", "whole"])
def test_damage_is_still_found_after_its_model_was_closed_and_opened_again(run_with_damage, first_read):
    with mount(run_with_damage, options="all") as m:
        path = raw_path(m / "damaged")
        if first_read == "part":
            with path.open("rb") as file:
                assert len(file.read(MIB)) == MIB
        else:
            with pytest.raises(OSError, match="Input/output error"):
                path.read_bytes()
        for _ in range(2):
            push_out(m, run_with_damage, "damaged")
            with pytest.raises(OSError, match="Input/output error"):
                path.read_bytes()
        assert raw_path(m / "damaged", "b").read_bytes() == bytes(range(4))


def test_a_model_keeps_its_inode_numbers_when_it_is_opened_again(run_with_damage):
    def inodes(folder):
        return {entry.name: entry.inode() for entry in os.scandir(folder)}

    with mount(run_with_damage, options="all") as m:
        before = inodes(m / "damaged/npy")
        push_out(m, run_with_damage, "damaged")
        assert inodes(m / "damaged/npy") == before
        assert not set(before.values()) & set(inodes(m / "ckpt-0/npy").values())
