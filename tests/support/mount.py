"""Runs a FUSE daemon in the foreground for the length of a `with` block."""
import contextlib
import os
import re
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from .programs import BUILD, Argument, require_no_sanitizer_report

TIMEOUT_SECONDS = 60
POLL_MILLISECONDS = 20
MOUNT_TABLE = Path("/proc/self/mounts")


def fuse_is_available() -> bool:
    return os.access("/dev/fuse", os.R_OK | os.W_OK) and shutil.which("fusermount3") is not None


def is_mounted(path: Path) -> bool:
    """Asks the kernel and not the daemon, so a dead or stuck mount counts too."""
    escaped = re.sub(rb"[ \t\n\\]", lambda match: b"\\%03o" % ord(match[0]), os.fsencode(path))
    return any(line.split(b" ")[1] == escaped for line in MOUNT_TABLE.read_bytes().splitlines())


def unmount(path: Path, *, lazy: bool = False) -> None:
    subprocess.run(["fusermount3", "-uz" if lazy else "-u", path], check=not lazy, timeout=TIMEOUT_SECONDS)


class Mount:
    """A running daemon. `mount / "variables.tsv"` is a path inside its tree."""

    def __init__(self, process: subprocess.Popen[bytes], path: Path, log: IO[bytes]) -> None:
        self.process = process
        self.pid = process.pid
        self.path = path
        self._log = log
        self._final_stderr: str | None = None

    def __truediv__(self, relative: Argument) -> Path:
        return self.path / relative

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def stderr(self) -> str:
        """All that the daemon has printed so far; still there after the block."""
        if self._final_stderr is not None:
            return self._final_stderr
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    @property
    def resident_bytes(self) -> int:
        return self._counter("status", "VmRSS") * 1024

    @property
    def peak_resident_bytes(self) -> int:
        return self._counter("status", "VmHWM") * 1024

    @property
    def bytes_read(self) -> int:
        """Through read and pread, the kernel's requests included."""
        return self._counter("io", "rchar")

    @property
    def descriptor_count(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def _counter(self, file: str, name: str) -> int:
        lines = Path(f"/proc/{self.pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))

    def _wait_until_mounted(self) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with MOUNT_TABLE.open() as table:
            # The table signals each change, so a benchmark does not pay for the polling interval.
            changes = select.poll()
            changes.register(table, select.POLLPRI)
            while not is_mounted(self.path):
                if self.process.poll() is not None:
                    raise AssertionError(f"not mounted, status {self.process.returncode}:\n{self.stderr}")
                if time.monotonic() > deadline:
                    raise AssertionError(f"not mounted after {TIMEOUT_SECONDS} s:\n{self.stderr}")
                changes.poll(POLL_MILLISECONDS)
        self.path.stat()

    def _stop(self) -> None:
        if is_mounted(self.path):
            unmount(self.path)
        self.process.wait(TIMEOUT_SECONDS)

    def _clean_up(self) -> None:
        self.process.kill()
        self.process.wait()
        if is_mounted(self.path):
            unmount(self.path, lazy=True)
        self._final_stderr = self.stderr


@contextlib.contextmanager
def serve(command: Sequence[Argument], *, mountpoint: Path | None = None, status: int = 0,
          **popen_options: Any) -> Iterator[Mount]:
    """Run `command MOUNTPOINT`; afterwards unmount, and require `status` and no sanitizer report."""
    with contextlib.ExitStack() as stack:
        if mountpoint is None:
            mountpoint = Path(tempfile.mkdtemp(prefix="smfs-"))
            stack.callback(mountpoint.rmdir)
        log = stack.enter_context(tempfile.TemporaryFile())
        path = mountpoint.resolve()
        process = subprocess.Popen([*command, path], stdin=subprocess.DEVNULL, stderr=log, **popen_options)
        daemon = Mount(process, path, log)
        try:
            daemon._wait_until_mounted()
            yield daemon
            daemon._stop()
        finally:
            daemon._clean_up()
            # Checked after a failure too, since a crashed daemon is then its likely cause.
            require_no_sanitizer_report(daemon.stderr)
        if process.returncode != status:
            raise AssertionError(f"exit status {process.returncode}, not {status}:\n{daemon.stderr}")


def mount(*models: Argument, options: str = "", flags: Sequence[str] = (), wrapper: Sequence[str] = (),
          mountpoint: Path | None = None, status: int = 0,
          **popen_options: Any) -> contextlib.AbstractContextManager[Mount]:
    """Run `WRAPPER smfs -f FLAGS -o OPTIONS MODEL... MOUNTPOINT`. A wrapper must exec, as prlimit does."""
    flags = [*flags, "-o", options] if options else flags
    command: list[Argument] = [*wrapper, BUILD / "smfs", "-f", *flags, *models]
    return serve(command, mountpoint=mountpoint, status=status, **popen_options)
