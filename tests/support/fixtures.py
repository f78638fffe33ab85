"""The committed models, and what TensorFlow reads from them."""
import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from .programs import REPOSITORY

FIXTURES = REPOSITORY / "tests/fixtures"
EXAMPLE_MODEL = REPOSITORY / "examples/model"
EXPECTED: dict[str, Any] = json.loads((FIXTURES / "expected.json").read_text())


def digest(data: bytes) -> str:
    """As in the `raw` and `values` fields of EXPECTED."""
    return hashlib.sha256(data).hexdigest()[:16]


def copy_fixture(name: str, parent: Path) -> Path:
    """A copy that a test may damage."""
    return Path(shutil.copytree(FIXTURES / name, parent / name))
