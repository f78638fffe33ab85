"""Every test in this folder mounts something."""
import os

import pytest

from support.mount import fuse_is_available


@pytest.fixture(autouse=True, scope="session")
def require_fuse():
    if fuse_is_available():
        return
    if os.environ.get("CI"):
        pytest.fail("FUSE is not available, and CI may not skip mount tests")
    pytest.skip("FUSE is not available here")
