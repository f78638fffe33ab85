"""What /proc says about a running process."""
import contextlib
import os
import time
from pathlib import Path

IDLE_SAMPLE_SECONDS = 0.2


def held_files(pid: int, folder: Path) -> list[str]:
    """Those below `folder`, relative to it. A deleted one ends in " (deleted)"."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(link.readlink())
    return sorted(str(target.relative_to(folder)) for target in targets if folder in target.parents)


def held_deleted_files(pid: int, folder: Path) -> list[str]:
    return [name for name in held_files(pid, folder) if name.endswith(" (deleted)")]


def _stat_field(pid: int, number: int) -> int:
    """Numbered as in proc(5)."""
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[number - 3])


def cpu_seconds(pid: int) -> float:
    return (_stat_field(pid, 14) + _stat_field(pid, 15)) / os.sysconf("SC_CLK_TCK")


def mapped_bytes(pid: int) -> int:
    return _stat_field(pid, 23)


def peak_resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) << 10


def is_idle(pid: int) -> bool:
    before = cpu_seconds(pid)
    time.sleep(IDLE_SAMPLE_SECONDS)
    return cpu_seconds(pid) == before
