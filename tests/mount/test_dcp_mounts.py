"""A distributed checkpoint of more files than may be open, and files that change under a mount."""
import os
import shutil

import numpy as np
import pytest

from support.dcp import Save, grid
from support.mount import mount
from support.polling import eventually
from support.programs import smfs

RANKS = 1100
FEW_DESCRIPTORS = ["prlimit", "--nofile=1024:1024"]
MATRIX = np.arange(RANKS * RANKS, dtype=np.float32).reshape(RANKS, RANKS)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    save = Save().tensor("rows", MATRIX, grid(range(RANKS + 1), (0, RANKS)))
    save.tensor("columns", MATRIX, grid((0, RANKS), range(RANKS + 1)))
    return save.tensor("last", MATRIX[0], first_rank=RANKS - 1).write(tmp_path_factory.mktemp("wide"))


def test_more_ranks_than_descriptors_are_read_whole(wide):
    with mount(wide, wrapper=FEW_DESCRIPTORS) as m:
        for name in "rows", "columns":
            assert np.array_equal(np.load(m / f"npy/{name}.npy"), MATRIX)
        assert (m / "problems.txt").read_text() == ""


def test_opening_reads_the_metadata_and_a_tensor_its_own_pieces(wide):
    with mount(wide) as m:
        opened = m.bytes_read
        assert opened < 2 * (wide / ".metadata").stat().st_size + 200_000
        assert np.array_equal(np.load(m / "npy/last.npy"), MATRIX[0])
        assert m.bytes_read - opened < 12_000


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_file_that_is_not_held_open_is_never_taken_for_another(wide, is_replaced, tmp_path):
    save = shutil.copytree(wide, tmp_path / "save")
    file = save / f"__{RANKS - 1}_0.distcp"
    with mount(save, wrapper=FEW_DESCRIPTORS) as m:
        if is_replaced:
            file.unlink()
        shutil.copy(save / "__0_0.distcp", file)
        for name in "rows", "columns":
            with pytest.raises(OSError):
                (m / f"variables/{name}/value.raw").read_bytes()
        assert file.name in (m / "problems.txt").read_text()


def test_a_save_that_is_written_again_becomes_a_new_member(tmp_path):
    def save(array):
        Save().tensor("w", array, grid((0, 1, 2))).write(tmp_path / "step")

    def shown():
        return list(np.load(m / "step/npy/w.npy"))

    save(np.zeros(2))
    with mount(tmp_path, options="all") as m:
        assert shown() == [0, 0]
        save(np.ones(2))
        assert eventually(lambda: shown() == [1, 1])


@pytest.mark.skipif(os.geteuid() != 0, reason="allow_other needs root")
def test_a_linked_piece_cannot_lead_outside(tmp_path):
    save = Save().tensor("w", np.zeros(2), grid((0, 1, 2))).write(tmp_path / "save")
    private = (save / "__1_0.distcp").rename(tmp_path / "private")
    private.chmod(0o600)
    (save / "__1_0.distcp").symlink_to(private)
    (tmp_path / "mnt").mkdir()
    refusal = smfs("-f", "-o", "allow_other", save, tmp_path / "mnt", status=1, timeout=20).stderr
    assert "__1_0.distcp" in refusal and "private file outside" in refusal
