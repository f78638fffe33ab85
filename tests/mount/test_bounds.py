"""With allow_other, nothing private outside the given path is shown."""
import os

import pytest

from support.archives import files_of, tar_of, write
from support.folder_contents import names
from support.mount import mount
from support.programs import smfs
from support.state_file import write_state_file
from support.trainer import save, shows_step

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="allow_other needs root")


@pytest.fixture
def public(tmp_path):
    """Beside it lies a run that only its owner can read."""
    save(tmp_path / "private/ckpt-1", 1)
    write(tmp_path / "private/run.tar", tar_of(files_of(tmp_path / "private")))
    (tmp_path / "private").chmod(0o700)
    (tmp_path / "public").mkdir()
    return tmp_path / "public"


def refusal(model, mountpoint):
    return smfs("-f", "-o", "allow_other", model, mountpoint, status=1, timeout=20).stderr


def test_linked_folder_is_left_out_of_a_run(public):
    save(public / "v2/ckpt-2", 2)
    (public / "v1").symlink_to("../private")
    (public / "v3").symlink_to("v2")
    with mount(public, options="all,allow_other") as m:
        assert set(names(m)) - {"latest"} == {"v2", "v3"} and shows_step(m / "v3/ckpt-2", 2)
    with mount(public, options="all") as m:
        assert shows_step(m / "v1/ckpt-1", 1)


@pytest.mark.parametrize("absolute", [False, True])
def test_state_file_cannot_lead_outside(public, tmp_path, absolute):
    write_state_file(public, f"{tmp_path if absolute else '..'}/private/ckpt-1")
    assert "private file outside" in refusal(public, tmp_path / "m")


@pytest.mark.parametrize("name, target", [("1", "../private"), ("run.tar", "../private/run.tar")])
def test_linked_version_or_archive_cannot_lead_outside(public, tmp_path, name, target):
    (public / name).symlink_to(target)
    assert "private file outside" in refusal(public, tmp_path / "m")


def test_linked_shard_cannot_lead_outside(public, tmp_path):
    save(public / "ckpt-1", 1)
    shard = public / "ckpt-1.data-00000-of-00002"
    shard.unlink()
    shard.symlink_to(f"../private/{shard.name}")
    assert "private file outside" in refusal(public, tmp_path / "m")


@pytest.mark.parametrize("given", ["private", "private/ckpt-1", "private/run.tar/ckpt-1"])
def test_what_was_given_is_shown(public, tmp_path, given):
    with mount(tmp_path / given, options="allow_other") as m:
        assert shows_step(m, 1)
