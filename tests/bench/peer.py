"""Real TensorFlow as the benchmark's peer."""
import json
import os
import subprocess
from pathlib import Path

from .measure import Sample, timed

HERE = Path(__file__).parent


class TensorFlow:
    """Without a Python to run it in, every sample is unknown."""

    def __init__(self, python: Path | None) -> None:
        self._python = python
        self._environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
        self._worker: subprocess.Popen[str] | None = None

    def make_large_models(self, folder: Path) -> None:
        if self._python is None:
            raise RuntimeError(f"{folder} lacks the large models; give --tensorflow to write them")
        subprocess.run([self._python, HERE / "make_large_models.py", folder], env=self._environment,
                       check=True)

    def saved_model_cli(self, model: Path) -> Sample:
        if self._python is None:
            return Sample()
        command = [str(self._python.with_name("saved_model_cli")), "show", "--dir", str(model),
                   "--tag_set", "serve", "--signature_def", "serving_default"]
        return timed(lambda: subprocess.run(command, env=self._environment, capture_output=True, check=True))

    def task(self, name: str, *arguments: object) -> Sample:
        """Timed inside one long-lived process, so the import is not counted."""
        if self._python is None:
            return Sample()
        if self._worker is None:
            self._worker = subprocess.Popen([self._python, HERE / "tensorflow_worker.py"], text=True,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                            env=self._environment)
        assert self._worker.stdin and self._worker.stdout
        print(json.dumps([name, *map(str, arguments)]), file=self._worker.stdin, flush=True)
        reply = self._worker.stdout.readline()
        if not reply:
            self.close()
            raise RuntimeError(f"TensorFlow failed in {name}")
        return Sample(float(reply))

    def close(self) -> None:
        if self._worker:
            self._worker.communicate()
            self._worker = None
