"""The daemon or a reader is killed."""
import contextlib
import os
import signal
import subprocess
import sys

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
def long_read(m, path="variables/huge/stats", program=("cat",)):
    """Runs once the daemon is at work on it."""
    before = cpu_seconds(m.pid)
    with subprocess.Popen([*program, m / path], stdout=subprocess.DEVNULL) as reader:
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


@pytest.mark.parametrize("options", ["", "direct_io"])
def test_a_reader_that_handles_sigint_can_be_interrupted(huge_constant, options):
    script = "import sys\ntry: open(sys.argv[1]).read()\nexcept KeyboardInterrupt: sys.exit(7)"
    with mount(huge_constant, options=options) as m:
        with long_read(m, "stats.tsv", [sys.executable, "-c", script]) as reader:
            reader.send_signal(signal.SIGINT)
            assert reader.wait(20) == 7
        assert eventually(lambda: is_idle(m.pid))


def test_a_reader_with_a_timer_finishes_slow_work(tmp_path):
    script = ("import signal, sys\nsignal.signal(signal.SIGALRM, lambda *_: None)\n"
              "signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)\nprint(open(sys.argv[1]).read())\n"
              "signal.setitimer(signal.ITIMER_REAL, 0)")
    elements = 1 << (27 if os.environ.get("SMFS_SANITIZER") else 31)
    (tmp_path / "model.pb").write_bytes(graph_def([const("slow", [0.0], "packed", shape=[elements])]))
    with mount(tmp_path / "model.pb", options="direct_io") as m:
        assert str(elements) in subprocess.run([sys.executable, "-c", script, m / "variables/slow/stats"],
                                               capture_output=True, text=True, timeout=120).stdout


def test_many_slow_readers_hold_up_no_other(tmp_path):
    slow = [const(f"huge{number}", [1.0], "packed", shape=[1 << 44]) for number in range(14)]
    (tmp_path / "model.pb").write_bytes(graph_def([*slow, const("small", [2.0])]))
    with mount(tmp_path / "model.pb") as m, contextlib.ExitStack() as readers:
        for number in range(len(slow)):
            readers.enter_context(long_read(m, f"variables/huge{number}/stats"))
        assert subprocess.run(["cat", m / "variables/small/shape"], capture_output=True,
                              timeout=60).stdout == b"[1]\n"
