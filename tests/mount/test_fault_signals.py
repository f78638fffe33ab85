"""The daemon or a reader is killed."""
import contextlib
import os
import signal
import subprocess

import pytest

from support.graph import const, graph_def
from support.mount import is_mounted, mount
from support.polling import eventually
from support.process_facts import cpu_seconds, is_idle
from support.programs import smfs
from support.trainer import raw_path, save, shows_step

with_and_without_threads = pytest.mark.parametrize("flags", [[], ["-s"]], ids=["threads", "one thread"])


@pytest.fixture
def huge_constant(tmp_path):
    """64 TiB, so that no machine finishes with it while a test waits."""
    path = tmp_path / "model.pb"
    path.write_bytes(graph_def([const("huge", [1.0], "packed", shape=[1 << 44]), const("small", [2.0])]))
    return path


@contextlib.contextmanager
def long_read(m, path="variables/huge/stats"):
    """Runs once the daemon is at work on it."""
    before = cpu_seconds(m.pid)
    with subprocess.Popen(["cat", m / path], stdout=subprocess.DEVNULL) as reader:
        try:
            assert eventually(lambda: cpu_seconds(m.pid) > before + 0.1)
            yield reader
        except BaseException:
            m.process.kill()  # or the reader might never be let go
            raise
        finally:
            reader.kill()


@pytest.mark.threads
@pytest.mark.parametrize("options, model", [("", "."), ("all", "ckpt")], ids=["plain", "all"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_unmounts_cleanly_with_files_open(tmp_path, options, model, number):
    save(tmp_path / "run/ckpt", 1)
    with mount(tmp_path / "run", options=options, mountpoint=tmp_path / "m",
               preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as m:
        with raw_path(m / model).open("rb") as file, os.scandir(m / model / "npy"):
            m.process.send_signal(number)
            assert m.process.wait(30) == 0
            assert not is_mounted(m.path) and not m.path.exists()
            with pytest.raises(OSError, match="not connected"):
                file.read()


@pytest.mark.threads
@with_and_without_threads
def test_sigterm_does_not_wait_for_a_long_computation(huge_constant, flags):
    with mount(huge_constant, flags=flags) as m, long_read(m) as reader:
        m.process.terminate()
        assert m.process.wait(20) == 0
        assert reader.wait(20) == 1


@pytest.mark.threads
@with_and_without_threads
@pytest.mark.parametrize("path", ["variables/huge/stats", "stats.tsv", "plots/huge.svg"])
def test_the_daemon_drops_the_work_of_a_killed_reader(huge_constant, flags, path):
    with mount(huge_constant, flags=flags) as m:
        with long_read(m, path) as reader:
            reader.kill()
            reader.wait(20)
        assert eventually(lambda: is_idle(m.pid))
        assert "2" in (m / "variables/small/stats").read_text()


def test_the_daemon_drops_the_work_of_a_killed_reader_that_nobody_has_waited_for(huge_constant):
    with mount(huge_constant) as m, long_read(m) as reader:
        reader.kill()
        assert eventually(lambda: is_idle(m.pid), seconds=5)


def test_other_files_are_served_during_a_long_computation(huge_constant):
    with mount(huge_constant) as m:
        with long_read(m) as reader:
            subprocess.run(["cat", m / "variables/small/stats", m / "npy/small.npy"], check=True, timeout=20)
            assert reader.poll() is None
        assert eventually(lambda: is_idle(m.pid))


@pytest.mark.parametrize("name", ["m", "it's a $mount"])
def test_the_command_printed_for_a_stale_mountpoint_mends_it(tmp_path, name):
    prefix = save(tmp_path / "ckpt", 1)
    with mount(prefix, mountpoint=tmp_path / name, status=-signal.SIGKILL) as m:
        assert shows_step(m.path, 1)
        m.process.kill()
        m.process.wait()
        message = smfs(prefix, name, cwd=tmp_path, status=1).stderr
        assert "stale" in message and is_mounted(m.path)
        subprocess.run(message[message.index("fusermount3"):], shell=True, cwd=tmp_path, check=True)
        assert not is_mounted(m.path)
    with mount(prefix, mountpoint=tmp_path / name) as m:
        assert shows_step(m.path, 1)
