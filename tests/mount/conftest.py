"""Every test in this folder mounts something."""
import pytest

from support.mount import fuse_is_available


@pytest.fixture(autouse=True, scope="session")
def require_fuse():
    if not fuse_is_available():
        pytest.skip("FUSE is not available here")
