"""Archives and runs of plain files, mounted."""
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.archives import PACKERS, files_of, write, zip_of
from support.fixtures import FIXTURES
from support.folder_contents import names
from support.keras import hdf5_of
from support.mount import mount
from support.polling import eventually
from support.programs import BUILD
from support.torch_file import write_state_dict
from support.trainer import raw_path, save, shows_step
from support.tree_reading import numpy_save

pytestmark = pytest.mark.threads

BLOCK = 1 << 16


def npz_of(value):
    return zip_of({"w.npy": numpy_save(np.int64(value))})


def value_in(model):
    return int.from_bytes(raw_path(model, "w").read_bytes(), "little")


@pytest.fixture(scope="module")
def large():
    """Larger than the cache of inflated blocks, and packed large enough to be spooled."""
    data = np.arange(3 << 20, dtype=np.int64) * 2654435761 % (1 << 24)
    return data.tobytes(), {"w.npy": numpy_save(data)}


@pytest.mark.parametrize("kind, has_spool", [("zip", False), ("tar.gz", True), ("tar.gz", False)])
def test_readers_at_scattered_offsets(tmp_path, large, kind, has_spool):
    data, files = large
    archive = write(tmp_path / "a", PACKERS[kind](files))
    environment = os.environ | {"TMPDIR": str(tmp_path if has_spool else tmp_path / "absent")}
    offsets = np.random.default_rng(1).integers(0, len(data), 120).tolist()
    with mount(archive, options="direct_io", env=environment) as m:
        path, = (m / "variables").glob("*/value.raw")
        with path.open("rb") as file, ThreadPoolExecutor(4) as pool:
            parts = list(pool.map(lambda offset: os.pread(file.fileno(), BLOCK, offset), offsets))
        assert parts == [data[offset:offset + BLOCK] for offset in offsets]
        assert path.read_bytes() == data
        assert names(tmp_path) == ["a"]


def test_deleting_the_archive_does_no_harm(tmp_path):
    save(tmp_path / "run/ckpt-1", 1)
    archive = write(tmp_path / "a.zip", zip_of(files_of(tmp_path / "run")))
    with mount(archive) as m:
        archive.unlink()
        assert shows_step(m, 1)


def test_run_follows_its_archive_when_that_is_replaced(tmp_path):
    archive = write(tmp_path / "run.tar", PACKERS["tar"]({"e-1.npz": npz_of(1)}))
    with mount(archive, options="all") as m:
        assert value_in(m / "latest") == 1
        write(tmp_path / "new", PACKERS["tar"]({"e-1.npz": npz_of(5), "e-2.npz": npz_of(2)})).replace(archive)
        assert eventually(lambda: (value_in(m / "e-1.npz"), value_in(m / "latest")) == (5, 2))


def test_run_of_files_follows_its_source(tmp_path):
    write(tmp_path / "e-9.npz", npz_of(9))
    with mount(tmp_path, options="all") as m:
        assert value_in(m / "latest") == 9
        write(tmp_path / "e-10.npz", b"")
        assert names(m) == ["e-9.npz", "latest"]
        write(tmp_path / "e-10.npz", npz_of(10))
        assert eventually(lambda: value_in(m / "latest") == 10)


def test_run_follows_its_folder_when_that_is_renamed(tmp_path):
    save(tmp_path / "run/ckpt-1", 1)
    with mount(tmp_path / "run", options="all") as m:
        assert shows_step(m / "ckpt-1", 1)
        (tmp_path / "run").rename(tmp_path / "old")
        save(tmp_path / "old/ckpt-2", 2)
        assert eventually(lambda: shows_step(m / "ckpt-2", 2) and shows_step(m / "ckpt-1", 1))
        save(tmp_path / "run/ckpt-3", 3)
        assert eventually(lambda: names(m) == ["ckpt-3", "latest"])


def test_archive_that_is_cut_under_a_mount_is_told_once(tmp_path):
    archive = write(tmp_path / "a.tar", PACKERS["tar"](files_of(FIXTURES / "many-signatures")))
    with mount(archive) as m:
        os.truncate(archive, 1000)
        assert (m / "problems.txt").read_text().count("holds 1000 now") == 1


@pytest.mark.parametrize("kind", ["tar", "zip-stored"])
def test_touching_a_small_archive_loses_nothing(tmp_path, kind):
    noise = np.random.default_rng(1).bytes(200_000)
    files = files_of(FIXTURES / "many-signatures") | {"assets/noise": noise}
    archive = write(tmp_path / "a", PACKERS[kind](files))
    with mount(archive) as m:
        os.utime(archive, (2e9, 2e9))
        assert (m / "assets/noise").read_bytes() == noise
        assert (m / "problems.txt").read_text() == ""


@pytest.mark.parametrize("name", ["m.npz", "m.pt"])
def test_df_counts_a_zips_members_once(tmp_path, name):
    values = np.ones(1 << 20, np.float32)
    np.savez(tmp_path / "m.npz", w=values)
    write_state_dict(tmp_path / "m.pt", {"w": values})
    with mount(tmp_path / name) as m:
        facts = os.statvfs(m.path)
    assert 0 <= facts.f_blocks * facts.f_frsize - (tmp_path / name).stat().st_size < facts.f_frsize


def test_a_listing_that_a_killed_helper_cut_short_is_not_kept(tmp_path, monkeypatch):
    write(tmp_path / "run/m.h5", hdf5_of({"w": [1.0]}))
    script = f"""#!/bin/sh
        [ -e {tmp_path}/is_well ] && exec {BUILD}/smfs-hdf5 "$@"
        printf '\\1\\0\\0\\0\\0\\0\\0\\0'; kill -KILL $$"""
    write(tmp_path / "helper", script.encode()).chmod(0o755)
    monkeypatch.setenv("SMFS_HDF5_HELPER", str(tmp_path / "helper"))
    with mount(tmp_path / "run", options="all") as m:
        with pytest.raises(OSError, match="Input/output error"):
            names(m / "m.h5/npy")
        (tmp_path / "is_well").touch()
        assert eventually(lambda: (m / "m.h5/npy/w.npy").exists())
        assert (m / "m.h5/problems.txt").read_text() == ""
