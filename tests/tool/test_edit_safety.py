"""smtool edit: whatever goes wrong, the source and an old copy stay whole, and no part of a new one shows."""
import itertools
import os
import pty
import resource
import signal
import subprocess

import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.calls import can_trace
from support.editing import array, edit, keys, saved
from support.fixtures import FIXTURES
from support.folder_contents import contents, names
from support.graph import const, graph_def, node
from support.polling import eventually
from support.programs import BUILD, require_no_sanitizer_report, smtool
from support.saved_model import meta_graph, write_saved_model
from support.tensor import Sparse

MIB = 1 << 20
each_kind = pytest.mark.parametrize("name", ["ckpt", "a.safetensors", "a.npz", "saved/"])


def model_of(folder, tensors):
    return write_saved_model(folder, meta_graph(graph_def([node("w", "VarHandleOp")])), variables=tensors)


@pytest.fixture
def old(tmp_path):
    return model_of(tmp_path / "old", {"w": np.float32([1])})


@pytest.fixture
def large(tmp_path):
    return model_of(tmp_path / "large", {"w": Sparse("uint8", [9 * MIB])})


@each_kind
def test_an_existing_copy_needs_force(old, large, dest, name):
    edit(old, f"{dest}/{name}")
    before = contents(dest)
    for dry_run in [], ["-n"]:
        assert "--force" in edit(*dry_run, large, f"{dest}/{name}", status=2).stderr
    assert contents(dest) == before
    edit(large, f"{dest}/{name}", "--force")
    assert contents(dest).keys() == before.keys()
    smtool("diff", large, dest / name)


def test_force_removes_the_old_shards_and_no_others(old, dest):
    write_bundle(dest / "ckpt", {"a": [1], "b": [2]}, shards=2)
    write_bundle(dest / "ckpt-1", {"a": [1]})
    edit(old, dest / "ckpt", "--force")
    assert names(dest) == ["ckpt-1.data-00000-of-00001", "ckpt-1.index",
                           "ckpt.data-00000-of-00001", "ckpt.index"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("part", ["index", "data-00000-of-00001"])
def test_no_file_of_the_source_is_replaced(tmp_path, dest, link, part):
    model = write_bundle(tmp_path / "a", {"w": [1]})
    link(f"{model}.{part}", dest / f"ckpt.{part}")
    link(f"{model}.{part}", dest / "a.npz")
    before = contents(tmp_path)
    for target in model, dest / "ckpt", dest / "a.npz":
        assert "made from" in edit(model, target, "--force", status=2).stderr
    assert contents(tmp_path) == before


def test_nor_is_a_file_of_new_values(old, dest):
    os.rename(saved(dest / "w.npy", np.float32([2])), dest / "w.npz")
    assert "made from" in edit(old, dest / "w.npz", "--force", "--set", f"w={dest}/w.npz", status=2).stderr


def test_a_directory_is_no_prefix(old, dest):
    assert f"{dest}/ckpt" in edit(old, dest, "--force", status=2).stderr


@pytest.mark.threads
@each_kind
@pytest.mark.parametrize("position", [0, -1])
def test_a_damaged_tensor_leaves_all_as_it_was(old, large, dest, name, position):
    with (large / "variables/variables.data-00000-of-00001").open("r+b") as shard:
        shard.seek(position % (9 * MIB))
        shard.write(b"x")
    assert "checksum" in edit(large, f"{dest}/new/{name}", status=1).stderr
    assert names(dest) == []
    edit(old, f"{dest}/{name}")
    before = contents(dest)
    edit(large, f"{dest}/{name}", "--force", status=1)
    assert contents(dest) == before


@pytest.mark.parametrize("value", [np.float32([0, 0]), ["ab", "c"]])
def test_what_is_sound_can_be_rescued(tmp_path, dest, value):
    bundle = Bundle(tmp_path / "a")
    entry = bundle.add("damaged", value)
    bundle.add("sound", np.float32(1))
    bundle.write()
    bundle.corrupt(entry, -1)
    assert "checksum" in edit(bundle.prefix, dest / "ckpt", "--cast", "float16", status=1).stderr
    edit(bundle.prefix, dest / "ckpt", "--drop", "damaged")
    assert keys(dest) == ["sound"]
    edit("-o", "noverify", bundle.prefix, dest / "ckpt", "--force")
    assert keys(dest) == ["damaged", "sound"]


@each_kind
def test_a_limit_on_file_size_leaves_all_as_it_was(old, large, dest, name):
    edit(old, f"{dest}/{name}")
    before = contents(dest)
    result = edit(large, f"{dest}/{name}", "--force", status=2,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5 * MIB, 5 * MIB)))
    assert "File too large" in result.stderr and contents(dest) == before


@each_kind
def test_a_full_disk_leaves_all_as_it_was(old, large, tiny_disk, name):
    edit(old, f"{tiny_disk}/{name}")
    before = contents(tiny_disk)
    assert "No space left" in edit(large, f"{tiny_disk}/{name}", "--force", status=2).stderr
    assert contents(tiny_disk) == before


def test_room_for_the_data_but_not_the_index(tmp_path, tiny_disk):
    edit(write_bundle(tmp_path / "a", {"w": Sparse("uint8", [MIB])}), tiny_disk / "ckpt", status=2)
    assert names(tiny_disk) == []


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_terminal_shows_progress_and_a_signal_leaves_nothing(tmp_path, dest, number):
    """An npz starts with a checksum, so this reads terabytes before it has anything to write."""
    (tmp_path / "huge.pb").write_bytes(graph_def([const("huge", [1.0], "packed", shape=[1 << 42])]))
    screen, terminal = pty.openpty()
    with subprocess.Popen([BUILD / "smtool", "edit", tmp_path / "huge.pb", dest / "new/a.npz"],
                          stderr=terminal,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            assert eventually(lambda: names(dest))
            assert b"writing [" in os.read(screen, 100)
            process.send_signal(number)
            assert process.wait(30) == -number
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)
    assert names(dest) == []


def traced(call, fault, *arguments):
    command = ["strace", "-o", os.devnull, "-e", f"trace={call}", "-e", f"inject={call}:{fault}"]
    # LeakSanitizer cannot work in a traced process.
    result = subprocess.run([*command, BUILD / "smtool", "edit", *arguments], capture_output=True, text=True,
                            env={**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}, timeout=60)
    require_no_sanitizer_report(result.stderr)
    return result.returncode


@pytest.fixture(scope="module")
def strace():
    if not can_trace():
        pytest.skip("needs strace")


@each_kind
@pytest.mark.parametrize("fault", ["signal=KILL", "error=EIO"])
def test_at_whichever_step_it_ends_the_old_or_the_new_is_whole(strace, tmp_path, old, dest, name, fault):
    new = model_of(tmp_path / "new", {"w": np.float32([2])})
    seen = []
    for step in itertools.count(1):
        target = f"{dest}/{step}/{name}"
        edit(old, target)
        status = traced("fsync", f"{fault}:when={step}", new, target, "--force")
        seen.append(array(target, "w")[0])
        if status == 0:
            break
    assert seen == sorted(seen) and set(seen) == {1, 2}


def test_without_hard_links_a_replaced_checkpoint_keeps_two_shards(strace, old, dest):
    edit(FIXTURES / "all-dtypes", dest / "ckpt")
    assert traced("linkat", "error=EPERM:when=5+", old, dest / "ckpt", "--force") == 0
    assert names(dest) == ["ckpt.data-00000-of-00002", "ckpt.data-00001-of-00002", "ckpt.index"]
    smtool("check", dest / "ckpt")
    smtool("diff", old, dest / "ckpt")
