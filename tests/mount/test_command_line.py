"""What smfs does with its arguments."""
import errno
import os

import pytest

from support.fixtures import FIXTURES, copy_fixture
from support.mount import is_mounted, mount, unmount
from support.polling import eventually
from support.programs import smfs

MODEL = FIXTURES / "tf1-add-accumulate"


@pytest.fixture
def point(tmp_path):
    """A mountpoint that does not exist yet, and is unmounted whatever happens."""
    path = tmp_path / "mount point"
    yield path
    if is_mounted(path):
        unmount(path, lazy=True)


@pytest.mark.parametrize("arguments", [[], [MODEL], ["--bogus", MODEL, "mount point"],
                                       ["-o", "bogus", MODEL, "mount point"],
                                       ["-o", "uid=me", MODEL, "mount point"], [MODEL, "mount point", "-o"]])
def test_usage_errors(tmp_path, point, arguments):
    result = smfs(*arguments, status=2, cwd=tmp_path)
    assert "smfs --help" in result.stderr and result.stdout == ""
    assert not point.exists()


def test_help_and_version():
    assert "MODEL... MOUNTPOINT" in smfs("--help").stdout
    assert smfs("--version").stdout.startswith("smfs ")


def test_returns_once_mounted_and_removes_the_mountpoint_that_it_made(point):
    # Returning at all shows that the daemon let go of the pipes.
    result = smfs(MODEL, point)
    assert sorted(os.listdir(point / "signatures")) == ["accumulate", "add"]
    assert result.stdout + result.stderr == ""
    unmount(point)
    assert eventually(lambda: not point.exists())


def test_relative_paths_survive_daemonizing(tmp_path, point):
    copy_fixture("many-signatures", tmp_path)
    smfs("many-signatures/", point.name + "/", cwd=tmp_path)
    assert (point / "assets/vocab.txt").read_bytes() == (
        FIXTURES / "many-signatures/assets/vocab.txt").read_bytes()
    assert (point / "npy/_CHECKPOINTABLE_OBJECT_GRAPH.npy").read_bytes().startswith(b"\x93NUMPY")
    unmount(point)
    assert eventually(lambda: not point.exists())


def test_choice_is_told_before_daemonizing(point):
    assert "ckpt-10" in smfs(FIXTURES / "training-run", point).stderr


def test_existing_mountpoint_is_kept(point):
    point.mkdir()
    with mount(MODEL, mountpoint=point, flags=["-s"]):
        assert (point / "summary.txt").exists()
    assert os.listdir(point) == []


def test_failure_leaves_no_mountpoint(tmp_path, point):
    result = smfs(tmp_path / "nothing", point / "deeper", status=1)
    assert result.stderr.startswith(f"smfs: {tmp_path / 'nothing'}")
    assert not point.exists()


def test_non_empty_mountpoint(point):
    point.mkdir()
    (point / ".file").touch()
    assert "-o nonempty" in smfs(MODEL, point, status=1).stderr
    with mount(MODEL, mountpoint=point, options="nonempty"):
        assert not (point / ".file").exists()
    assert os.listdir(point) == [".file"]


@pytest.mark.parametrize("options", [[], ["-o", "nonempty"]])
def test_checkpoint_prefix_is_no_mountpoint(point, options):
    for path in (FIXTURES / "twin-tf2").iterdir():
        point.with_suffix(path.suffix).write_bytes(path.read_bytes())
    assert "checkpoint prefix" in smfs(*options, MODEL, point, status=1).stderr
    assert not point.exists()


def test_file_is_no_mountpoint(point):
    point.touch()
    assert "not a directory" in smfs(MODEL, point, status=1).stderr


def test_second_mount_on_one_point_is_refused(point):
    smfs(MODEL, point)
    assert "fusermount3 -u" in smfs(MODEL, point, status=1).stderr
    assert (point / "signatures/add").is_dir()


@pytest.mark.parametrize("options, tags, signatures", [
    ("", "serve", ["serving_default"]), ("tags=serve+gpu", "gpu+serve", ["gpu"]),
    ("tags=gpu+serve", "gpu+serve", ["gpu"]), ("tags=train", "train", []), ("tags=untagged", "untagged", [])])
def test_tags(options, tags, signatures):
    with mount(FIXTURES / "tf1-tag-sets", options=options) as mounted:
        assert os.readlink(mounted / "graph") == f"meta_graphs/{tags}"
        assert os.listdir(mounted / "signatures") == signatures


def test_unknown_tags_list_the_choices(point):
    stderr = smfs("-o", "tags=gpu", FIXTURES / "tf1-tag-sets", point, status=1).stderr
    assert "gpu+serve" in stderr and "train" in stderr


def test_owner_mask_and_time(tmp_path):
    model = copy_fixture("twin-tf2", tmp_path)
    for path in model.iterdir():
        os.utime(path, (1e9, 1e9))
    with mount(model, options="uid=1234,gid=5678,umask=002") as mounted:
        status = (mounted / "variables.tsv").stat()
        assert (status.st_uid, status.st_gid, status.st_mtime) == (1234, 5678, 1e9)
    with mount(model, options="umask=077") as mounted:
        assert (mounted / "variables.tsv").stat().st_mode & 0o777 == 0o600
        assert (mounted / "variables").stat().st_mode & 0o777 == 0o700


def test_read_only_even_if_asked_otherwise():
    with mount(MODEL, options="rw") as mounted:
        for change in ((mounted / "new").touch, (mounted / "new").mkdir, (mounted / "summary.txt").unlink,
                       lambda: (mounted / "summary.txt").open("a")):
            with pytest.raises(OSError) as raised:
                change()
            assert raised.value.errno == errno.EROFS


def test_the_tuning_options_of_libfuse_are_accepted():
    with mount(FIXTURES / "frozen", options="attr_timeout=5,entry_timeout=1,auto_cache,use_ino") as m:
        assert (m / "summary.txt").read_text()
