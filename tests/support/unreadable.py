"""What a mount must refuse to serve."""
from pathlib import Path

import pytest


def assert_unreadable(path: Path) -> None:
    with pytest.raises(OSError, match="Input/output error"):
        path.read_bytes()
