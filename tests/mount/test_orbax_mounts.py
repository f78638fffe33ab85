"""What a mounted Orbax save reads and keeps, and how it follows its files."""
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import orbax
from support.archives import write
from support.folder_contents import names
from support.mount import mount
from support.polling import eventually
from support.programs import smfs
from support.trainer import raw_path

MIB = 1 << 20
FEW_DESCRIPTORS = ["prlimit", "--nofile=1024:1024"]
WRITERS = [orbax.write_files, orbax.write_database]


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def save(folder, value):
    return orbax.write_database(folder, orbax.zarr2("w", np.full(4, value, np.uint8), [2]))


def shows(model, value):
    return raw_path(model, "w").read_bytes() == bytes([value] * 4)


@pytest.mark.parametrize("write_item", WRITERS)
def test_a_tensor_reads_only_its_own_pieces(tmp_path, write_item):
    array = noise(8, 128 << 10)
    values = {}
    for number in range(8):
        values |= orbax.zarr3(f"w{number}", array, [1, 128 << 10], [1, 128 << 10])
    with mount(write_item(tmp_path, values)) as m:
        assert m.bytes_read < MIB / 2
        assert raw_path(m, "w3").read_bytes() == array.tobytes()
        assert m.bytes_read < 2 * MIB


@pytest.mark.parametrize("write_item", WRITERS)
def test_thousands_of_files_with_few_descriptors(tmp_path, write_item):
    array = noise(2000, 3)
    item = write_item(tmp_path, orbax.zarr2("w", array, [1, 3]) | orbax.zarr2("x", array, [1, 3]))
    with mount(item, wrapper=FEW_DESCRIPTORS) as m:
        assert raw_path(m, "w").read_bytes() == array.tobytes()
        os.replace(write(tmp_path / "fresh", orbax.frame(b"new")), next(item.rglob("x/999.0")))
        with pytest.raises(OSError):
            raw_path(m, "x").read_bytes()


def test_chunk_that_is_changed_gives_no_wrong_bytes(tmp_path):
    item = orbax.write_files(tmp_path, orbax.zarr2("w", noise(MIB), [MIB]))
    with mount(item) as m:
        (item / "w/0").write_bytes(orbax.frame(bytes(MIB)))
        with pytest.raises(OSError):
            raw_path(m, "w").read_bytes()


def test_huge_frame_takes_little_memory(tmp_path):
    fills = [number % 251 for number in range(8192)]
    values = {"w/.zarray": orbax.zarr2_metadata([1 << 30], [1 << 30], "|u1"),
              "w/0": orbax.frame_of_runs(fills)}
    with mount(orbax.write_files(tmp_path, values)) as m, raw_path(m, "w").open("rb") as file:
        for fill in fills:
            assert file.read(orbax.BLOCK_SIZE) == bytes([fill]) * orbax.BLOCK_SIZE
        assert os.environ.get("SMFS_SANITIZER") or m.peak_resident_bytes < 128 * MIB


@pytest.mark.parametrize("across", [1, 4, 32])
def test_large_frames_are_read_once_without_a_spool(tmp_path, across):
    array = noise(96, MIB)
    item = orbax.write_files(tmp_path, orbax.zarr2("w", array, [96, MIB // across]))
    with mount(item, env=os.environ | {"TMPDIR": str(tmp_path / "none")}) as m:
        assert raw_path(m, "w").read_bytes() == array.tobytes()
        assert m.bytes_read < 2.5 * array.size  # a small frame is tried to its end before it is served


@pytest.mark.needs_free_disk
def test_large_frame_is_read_in_any_order(tmp_path):
    size = 160 * MIB
    array = noise(size)
    offsets = random.Random(1).sample(range(size - 5000), 200)
    item = orbax.write_files(tmp_path, orbax.zarr2("w", array, [size]))
    with mount(item, env=os.environ | {"TMPDIR": str(tmp_path)}) as m, raw_path(m, "w").open("rb") as file:
        with ThreadPoolExecutor(4) as pool:
            parts = list(pool.map(lambda offset: os.pread(file.fileno(), 5000, offset), offsets))
        assert parts == [array[offset:offset + 5000].tobytes() for offset in offsets]
        has_spooled = any(" (deleted)" in os.readlink(link.path) and str(tmp_path) in os.readlink(link.path)
                          for link in os.scandir(f"/proc/{m.pid}/fd"))
        if not has_spooled:
            pytest.skip("the temporary folder is no disk with room for a spool")
        assert m.bytes_read < 6 * size


def test_run_is_followed(tmp_path):
    save(tmp_path / "1", 1)
    with mount(tmp_path, options="all") as m:
        assert shows(m / "latest", 1)
        draft = save(tmp_path / "2.orbax-checkpoint-tmp", 2)
        save(tmp_path / "0", 0)
        assert eventually(lambda: sorted(names(m)) == ["0", "1", "latest"])
        draft.rename(tmp_path / "2")
        assert eventually(lambda: shows(m / "latest", 2))
        shutil.rmtree(tmp_path / "1")
        assert eventually(lambda: "1" not in names(m))
        shutil.rmtree(tmp_path / "2")
        save(tmp_path / "2", 3)
        assert eventually(lambda: shows(m / "2", 3))


@pytest.mark.parametrize("write_item", WRITERS)
def test_chunk_that_comes_late(tmp_path, write_item):
    item = write_item(tmp_path / "run/1", orbax.zarr2("w", np.full(4, 7, np.uint8), [2]))
    chunk = next(item.rglob("w/1"))
    chunk.rename(tmp_path / "away")
    with mount(tmp_path / "run", options="all") as m:
        assert "is missing" in (m / "1/problems.txt").read_text()
        (tmp_path / "away").rename(chunk)
        assert eventually(lambda: shows(m / "1", 7))


@pytest.mark.skipif(os.geteuid() != 0, reason="allow_other needs root")
@pytest.mark.parametrize("write_item", WRITERS)
@pytest.mark.parametrize("linked", ["w/1", "w", "_METADATA"])
def test_link_cannot_lead_to_a_private_file(tmp_path, write_item, linked):
    item = write_item(tmp_path / "public", orbax.zarr2("w", np.full(4, 7, np.uint8), [2]))
    (tmp_path / "private").mkdir(0o700)
    path = next(item.rglob(linked))
    path.symlink_to(path.rename(tmp_path / "private/moved"))
    refusal = smfs("-f", "-o", "allow_other", item, tmp_path / "m", status=1, timeout=20).stderr
    assert "private file outside" in refusal
    with mount(item) as m:
        assert shows(m, 7)
