"""Everyday programs work on a fresh mount, where the kernel has cached nothing yet."""
import os
import shutil
import subprocess

import numpy as np
import pytest

from support.bundle import write_bundle
from support.fixtures import FIXTURES
from support.folder_contents import contents
from support.mount import mount
from support.programs import smtool

MODEL = FIXTURES / "many-signatures"


def run(*command, status=0, **options):
    """Requires silence on stderr, where these programs warn of files that change size or vanish."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (result.returncode, result.stderr) == (status, "")
    return result.stdout


@pytest.fixture(scope="module", params=[(MODEL, ""), (FIXTURES / "odd-names", ""),
                                        (FIXTURES / "training-run", "all")], ids=lambda case: case[0].name)
def case(request, tmp_path_factory):
    source, options = request.param
    copy = tmp_path_factory.mktemp("copy")
    smtool("cp", "-o", options, source, ".", copy)
    return source, options, contents(copy)


@pytest.fixture
def m(case):
    with mount(case[0], options=case[1]) as mounted:
        yield mounted


@pytest.fixture
def expected(case):
    return case[2]


def test_cp_r_makes_a_copy_that_its_owner_can_change(m, expected, tmp_path):
    run("cp", "-r", m, tmp_path / "copy")
    assert contents(tmp_path / "copy") == expected
    assert run("find", tmp_path / "copy", "!", "-perm", "-u+w") == ""


def test_rsync_a_copies_everything_and_then_has_nothing_to_do(m, expected, tmp_path):
    run("rsync", "-a", f"{m.path}/", tmp_path)
    assert contents(tmp_path) == expected
    assert run("rsync", "-a", "--itemize-changes", f"{m.path}/", tmp_path) == ""


def test_tar_round_trips(m, expected, tmp_path):
    (tmp_path / "copy").mkdir()
    run("tar", "--sparse", "-cf", tmp_path / "tree.tar", "-C", m, ".")
    run("tar", "--warning=no-timestamp", "-xf", tmp_path / "tree.tar", "-C", tmp_path / "copy")
    assert contents(tmp_path / "copy") == expected


def test_du_counts_each_file_once(m, expected):
    sizes = [len(value) for value in expected.values() if value is not None]
    assert int(run("du", "-s", "--bytes", m).split()[0]) == sum(sizes)
    assert sum(sizes) <= int(run("du", "-s", "--block-size=1", m).split()[0]) < sum(sizes) + 4096 * len(sizes)


def test_find_sees_every_kind_and_size_and_no_inode_twice(m, expected):
    lines = run("find", m, "-mindepth", "1", "-printf", r"%i\t%y\t%s\t%P\n").split("\n")[:-1]
    rows = [line.split("\t") for line in lines]
    kinds = {bytes: "f", str: "l", type(None): "d"}
    assert {path: (kind, kind != "d" and int(size)) for _, kind, size, path in rows} == {
        path: (kinds[type(value)], value is not None and len(value)) for path, value in expected.items()}
    assert len({row[0] for row in rows}) == len(expected)


def test_find_that_follows_links_meets_no_loop_or_dangling_link(m):
    assert run("find", "-L", m, "-type", "l") == ""


def test_df_lists_the_mount_with_its_source(m, case):
    # Naming no path shows that df does not hide it, as it does a filesystem without blocks.
    table = subprocess.run(["df", "-t", "fuse.smfs", "--output=source,avail,target"], capture_output=True,
                           text=True, timeout=120).stdout
    assert [str(case[0]), "0", str(m.path)] in [line.rsplit(None, 2) for line in table.splitlines()]


def test_git_diff_shows_the_element_that_changed(tmp_path):
    write_bundle(tmp_path / "old", {"same": np.int32([1, 2]), "w": np.int32([10, 20, 30])})
    write_bundle(tmp_path / "new", {"same": np.int32([1, 2]), "w": np.int32([10, 21, 30])})
    environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    with mount(tmp_path / "old", tmp_path / "new") as m:
        patch = run("git", "diff", "--no-index", "old/text", "new/text", cwd=m, env=environment, status=1)
    changes = [(line[0], *line[1:].split()) for line in patch.splitlines() if line[0] in "+-"]
    assert changes[2:] == [("-", "1", "20"), ("+", "1", "21")]
    assert "same.txt" not in patch


@pytest.mark.parametrize("mode", ["r", "c"])
def test_numpy_maps_a_tensor(tmp_path, mode):
    kernel = np.arange(300_000, dtype=np.float32).reshape(600, 500)
    with mount(write_bundle(tmp_path / "ckpt", {"kernel": kernel})) as m:
        mapped = np.load(m / "npy/kernel.npy", mmap_mode=mode)
        assert isinstance(mapped, np.memmap) and mapped[-1, -1] == kernel[-1, -1]
        assert np.array_equal(mapped, kernel)
        del mapped  # or the mount is busy
