"""Finds and runs the programs under test, in $SMFS_BUILD or else build/."""
import os
import re
import resource
import subprocess
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SMFS_BUILD", REPOSITORY / "build")).resolve()
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|: runtime error: ")
VERIFIED_FIRST = 16 << 20  # the largest tensor that is verified before any of it is served

# Output must not depend on the terminal that the tests are started from.
for variable in "COLUMNS", "NO_COLOR":
    os.environ.pop(variable, None)

Argument = str | Path


def require_no_sanitizer_report(stderr: str) -> None:
    if SANITIZER_REPORT.search(stderr):
        raise AssertionError(f"sanitizer report:\n{stderr}")


class Result:
    def __init__(self, process: subprocess.CompletedProcess[bytes]) -> None:
        self.status = process.returncode
        self.data = process.stdout or b""
        self.stderr = (process.stderr or b"").decode(errors="replace")

    @property
    def stdout(self) -> str:
        return self.data.decode(errors="surrogateescape")


def run(program: str, *arguments: Argument, status: int | None = 0, **options: Any) -> Result:
    """Run a built program to its end and require `status`; None accepts any but death by a signal.

    `options` go to subprocess.run.
    """
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60, **options}
    result = Result(subprocess.run([BUILD / program, *arguments], **options))
    require_no_sanitizer_report(result.stderr)
    if result.status < 0 if status is None else result.status != status:
        raise AssertionError(f"{program} exited with {result.status}, not {status}:\n{result.stderr}")
    return result


def smtool(*arguments: Argument, status: int | None = 0, **options: Any) -> Result:
    return run("smtool", *arguments, status=status, **options)


def cap_memory() -> None:
    """To 2 GB of address space, except under a sanitizer, which maps terabytes for itself."""
    if not os.environ.get("SMFS_SANITIZER"):
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def capped(*arguments: Argument, status: int = 0) -> Result:
    return smtool(*arguments, status=status, preexec_fn=cap_memory)


def smfs(*arguments: Argument, status: int | None = 0, **options: Any) -> Result:
    """For refusals and background mounts; otherwise see mount.py."""
    return run("smfs", *arguments, status=status, **options)
