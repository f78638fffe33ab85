"""Places for the commands that write."""
import subprocess

import pytest


@pytest.fixture
def dest(tmp_path):
    (tmp_path / "dest").mkdir()
    return tmp_path / "dest"


@pytest.fixture
def tiny_disk(dest):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tiny", dest]).returncode != 0:
        pytest.skip("mounting a tmpfs needs root")
    yield dest
    subprocess.run(["umount", dest], check=True)
