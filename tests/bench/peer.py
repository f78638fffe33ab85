"""A real library as the benchmark's peer, in an interpreter of its own."""
import json
import os
import subprocess
import sys
from pathlib import Path

from .measure import Sample
from .sizes import Size

ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONDONTWRITEBYTECODE": "1",
               "PYTHONPATH": str(Path(__file__).resolve().parents[1])}


class Peer:
    """Runs peers/NAME_tasks.py and peers/NAME_models.py. Without a Python, every sample is unknown."""

    def __init__(self, name: str, python: Path | None) -> None:
        self.name = name
        self.python = python
        self._worker: subprocess.Popen[str] | None = None

    def _command(self, script: str) -> list[str]:
        return [str(self.python), "-m", f"bench.peers.{self.name}_{script}"]

    def write_model(self, writer: str, size: Size, folder: Path) -> None:
        if self.python is None:
            raise RuntimeError(f"its models are not written yet; give --{self.name} to write them")
        subprocess.run([*self._command("models"), writer, str(folder), *map(str, size)], env=ENVIRONMENT,
                       stdout=sys.stderr, check=True)

    def task(self, name: str, *arguments: object) -> Sample:
        """Timed inside one long-lived process, so the import is not counted."""
        if self.python is None:
            return Sample()
        if self._worker is None:
            self._worker = subprocess.Popen(self._command("tasks"), text=True, stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, env=ENVIRONMENT)
        assert self._worker.stdin and self._worker.stdout
        print(json.dumps([name, *map(str, arguments)]), file=self._worker.stdin, flush=True)
        reply = self._worker.stdout.readline()
        if not reply:
            self.close()
            raise RuntimeError(f"{self.name} failed in {name}")
        seconds, answer = json.loads(reply)
        return Sample(seconds, answer=answer)

    def close(self) -> None:
        if self._worker:
            self._worker.communicate()
            self._worker = None
