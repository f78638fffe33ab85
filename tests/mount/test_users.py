"""smfs as a system tool: mount(8), fstab, other users and syslog. All in a private mount namespace."""
import re
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from support.fixtures import copy_fixture
from support.namespace import namespaces_are_available, private_namespace
from support.programs import BUILD

pytestmark = pytest.mark.skipif(not namespaces_are_available(),
                                reason="needs root, and the right to make a mount namespace")

OWNER = (61001, 61100)
COLLEAGUE = (61002, 61100)
STRANGER = (61003, 61003)
SMFS = "/usr/local/bin/smfs"
DAEMON_ERROR = 3 << 3 | 3


@pytest.fixture
def public():
    """Other users cannot enter tmp_path."""
    with tempfile.TemporaryDirectory(prefix="smfs-", dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for child in ("bin", "dev", "mnt"):
            (folder / child).mkdir()
        yield folder


@pytest.fixture
def model(public):
    return copy_fixture("many-signatures", public)


@pytest.fixture
def mountpoint(public):
    return public / "mnt"


@pytest.fixture
def system(public, mountpoint):
    """A machine on which smfs is installed."""
    shutil.copy(BUILD / "smfs", public / "bin")
    with private_namespace() as namespace:
        namespace.run("mount", "--bind", public / "bin", "/usr/local/bin")
        yield namespace
        namespace.run("umount", "--lazy", mountpoint, status=None)


def may_read(system, user, path):
    result = system.run("cat", path, user=user, status=None)
    assert result.status == 0 or "Permission denied" in result.stderr
    return result.status == 0


def test_mount_command_mounts_and_umount_unmounts(system, model, mountpoint):
    system.run("mount", "-t", "fuse.smfs", model, mountpoint)
    assert system.run("cat", mountpoint / "graph/tags").stdout == "serve\n"
    source, kind, options = system.run("findmnt", "-no", "SOURCE,FSTYPE,OPTIONS", mountpoint).stdout.split()
    assert (source, kind) == (str(model), "fuse.smfs")
    # mount.fuse3 asks for dev and suid on root's behalf.
    assert {"ro", "nosuid", "nodev"} <= set(options.split(","))
    system.run("umount", mountpoint)
    assert system.run("ls", mountpoint).stdout == ""


def test_mount_command_passes_on_a_refusal(system, public, mountpoint):
    result = system.run("mount", "-t", "fuse.smfs", public / "absent", mountpoint, status=1)
    assert str(public / "absent") in result.stderr
    system.run("findmnt", mountpoint, status=1)


@pytest.mark.parametrize("options", ["defaults", "ro,noatime,nofail,_netdev,x-systemd.automount",
                                     "noauto,user,noexec", "relatime,nodiratime,async,comment=models"])
def test_fstab_takes_the_usual_options(system, public, mountpoint, options):
    model = copy_fixture("tf1-tag-sets", public).rename(public / "my model")
    fstab = public / "fstab"
    fstab.write_text(f"{public}/my\\040model {mountpoint} fuse.smfs {options},tags=serve+gpu 0 0\n")
    system.run("mount", "-T", fstab, mountpoint)
    assert system.run("readlink", mountpoint / "graph").stdout == "meta_graphs/gpu+serve\n"
    assert system.run("findmnt", "-no", "SOURCE", mountpoint).stdout == f"{model}\n"


def test_mounting_all_of_fstab_twice_is_harmless(system, public, model, mountpoint):
    fstab = public / "fstab"
    fstab.write_text(f"{model} {mountpoint} fuse.smfs defaults 0 0\n")
    system.run("mount", "-T", fstab, "-a")
    system.run("mount", "-T", fstab, "-a")
    assert system.run("findmnt", "-no", "FSTYPE", mountpoint).stdout == "fuse.smfs\n"


@pytest.mark.parametrize("umask, modes, readers", [
    ("022", ["755", "644"], [OWNER, COLLEAGUE, STRANGER]),
    ("027", ["750", "640"], [OWNER, COLLEAGUE]),
    ("077", ["700", "600"], [OWNER]),
])
def test_fstab_owner_and_umask_decide_who_reads(system, public, model, mountpoint, umask, modes, readers):
    fstab = public / "fstab"
    options = f"allow_other,uid={OWNER[0]},gid={OWNER[1]},umask={umask}"
    fstab.write_text(f"{model} {mountpoint} fuse.smfs {options} 0 0\n")
    system.run("mount", "-T", fstab, mountpoint)
    file = mountpoint / "export/variables.safetensors"
    listed = system.run("stat", "-c", "%a %u %g", mountpoint, file).stdout.splitlines()
    assert listed == [f"{mode} {OWNER[0]} {OWNER[1]}" for mode in modes]
    assert [user for user in (OWNER, COLLEAGUE, STRANGER) if may_read(system, user, file)] == readers


def test_others_are_kept_out_without_allow_other(system, model, mountpoint):
    system.run(SMFS, "-o", f"uid={OWNER[0]}", model, mountpoint)
    assert may_read(system, None, mountpoint / "summary.txt")
    assert not may_read(system, OWNER, mountpoint / "summary.txt")


@pytest.mark.parametrize("place, folder_mode, file_mode", [
    ("private", 0o755, 0o600),
    ("private", 0o700, 0o644),
    ("many-signatures/private", 0o755, 0o600),
    ("many-signatures/private", 0o700, 0o644),
], ids=["closed file outside", "closed folder outside", "closed file inside", "closed folder inside"])
def test_a_link_to_a_root_only_file_is_not_served(system, public, model, mountpoint, place, folder_mode,
                                                  file_mode):
    target = public / place / "notes.txt"
    target.parent.mkdir(folder_mode)
    target.write_text("for root only\n")
    target.chmod(file_mode)
    (model / "assets/notes.txt").symlink_to(target)
    assert not may_read(system, STRANGER, model / "assets/notes.txt")

    system.run(SMFS, "-o", "allow_other", model, mountpoint)
    assert system.run("cat", mountpoint / "assets/notes.txt").stdout == "for root only\n"
    assert may_read(system, STRANGER, mountpoint / "assets/vocab.txt")
    assert not may_read(system, STRANGER, mountpoint / "assets/notes.txt")


def test_errors_go_to_syslog_after_daemonizing(system, public, mountpoint):
    model = copy_fixture("twin-tf1", public)
    shard = model / "model.ckpt.data-00000-of-00001"
    shard.write_bytes(bytes(byte ^ 1 for byte in shard.read_bytes()))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(public / "dev/log"))
        syslog.settimeout(30)
        system.replace_dev(public / "dev", ["null", "fuse"])
        assert system.run(SMFS, model, mountpoint).status == 0
        failure = system.run("cat", mountpoint / "export/variables.npz", status=1)
        message = syslog.recv(4096).decode()
    assert "Input/output error" in failure.stderr
    assert re.match(rf"<{DAEMON_ERROR}>.* smfs\[\d+\]: ", message)
    assert str(shard) in message and "checksum" in message


def test_without_fuse_smfs_points_to_smtool(system, public, model):
    system.replace_dev(public / "dev", ["null"])
    result = system.run(SMFS, model, public / "new", status=1)
    assert "/dev/fuse" in result.stderr and "modprobe" not in result.stderr
    assert f"smtool ls {model}" in result.stderr
    assert not (public / "new").exists()
