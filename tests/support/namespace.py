"""A private mount namespace, in which a test may change /dev and /usr without touching the machine."""
import contextlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from .programs import Argument, Result, require_no_sanitizer_report

TIMEOUT_SECONDS = 60
UNSHARE = ["unshare", "--mount", "--propagation", "private"]


def namespaces_are_available() -> bool:
    return os.geteuid() == 0 and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


class Namespace:
    def __init__(self, pid: int) -> None:
        # Entering a namespace would otherwise leave a chroot.
        self._enter = ["nsenter", f"--target={pid}", "--mount", "--root", "--wd"]

    def run(self, *command: Argument, user: tuple[int, int] | None = None, status: int | None = 0) -> Result:
        """Run a command inside, as root or as a (uid, gid). A `status` of None accepts any."""
        become = ["setpriv", f"--reuid={user[0]}", f"--regid={user[1]}", "--clear-groups"] if user else []
        result = Result(subprocess.run([*self._enter, *become, *command], capture_output=True,
                                       env={**os.environ, "LC_ALL": "C"}, timeout=TIMEOUT_SECONDS))
        require_no_sanitizer_report(result.stderr)
        if status not in (None, result.status):
            raise AssertionError(f"{command} exited with {result.status}, not {status}:\n{result.stderr}")
        return result

    def replace_dev(self, folder: Path, devices: Sequence[str]) -> None:
        """Make the folder /dev, with those of the machine's devices added to what it holds."""
        for name in devices:
            (folder / name).touch()
            self.run("mount", "--bind", f"/dev/{name}", folder / name)
        self.run("mount", "--rbind", folder, "/dev")


@contextlib.contextmanager
def private_namespace() -> Iterator[Namespace]:
    command = [*UNSHARE, "sh", "-c", "echo ready; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout or holder.stdout.readline() != b"ready\n":
            raise AssertionError("unshare made no namespace")
        namespace = Namespace(holder.pid)
        # mount(8) keeps notes there.
        namespace.run("mount", "-n", "-t", "tmpfs", "none", "/run")
        yield namespace
