"""Counts the system calls that touch a folder. On a bucket, each may be a round trip."""
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .mount import Mount, mount
from .programs import BUILD, Argument

# The kernel answers these by itself.
LOCAL = re.compile(r'(close|dup\d?|execve|fcntl|getcwd)\(|readlink\("/proc/')


class Calls(NamedTuple):
    total: int
    reads: int
    bytes_read: int


def can_trace() -> bool:
    return bool(shutil.which("strace")) and subprocess.run(["strace", "true"],
                                                           capture_output=True).returncode == 0


def _strace(logs: str) -> list[str]:
    """A log for each thread, so that no line is split. The leak checker cannot run under a tracer."""
    return ["strace", "-D", "-ff", "-qq", "-y", "-s0", "-e", "trace=%file,%desc", "-o", f"{logs}/log",
            "-E", f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0"]


def _count(logs: str, folder: Path) -> Calls:
    touches = re.compile(f'(?<!AT_FDCWD)["<]{re.escape(str(folder))}[/">]')
    lines = [line for log in Path(logs).iterdir() for line in log.read_text().split("\n")[:-1]
             if touches.search(line) and not LOCAL.match(line)]
    sizes = [max(int(line.rpartition(") = ")[2].split()[0]), 0) for line in lines
             if re.match(r"p?read(64)?\(", line)]
    return Calls(len(lines), len(sizes), sum(sizes))


def calls_of_smtool(folder: Path, *arguments: Argument) -> Calls:
    with tempfile.TemporaryDirectory() as logs:
        # Its output ends only when strace has gone, and the logs are then complete.
        subprocess.run([*_strace(logs), BUILD / "smtool", *arguments], check=True, capture_output=True)
        return _count(logs, folder)


def calls_of_mount(folder: Path, model: Path, *steps: Callable[[Mount], object],
                   options: str = "") -> list[Calls]:
    """Those of mounting, and then of each step. Needs root: fusermount3 loses its rights when traced."""
    with tempfile.TemporaryDirectory() as logs, mount(model, options=options, wrapper=_strace(logs)) as tree:
        sums = [Calls(0, 0, 0), _count(logs, folder)]
        for step in steps:
            step(tree)
            sums.append(_count(logs, folder))
    return [Calls(*(now - then for now, then in zip(after, before))) for before, after in zip(sums, sums[1:])]


def list_long(folder: Path | Mount) -> None:
    """As `ls -l` does."""
    for entry in os.scandir(folder):
        entry.stat(follow_symlinks=False)
