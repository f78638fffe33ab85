"""A mountpoint inside the source: the daemon must neither show itself nor wait for itself."""
import contextlib
import os
import shutil
import threading

import pytest

from support.fixtures import FIXTURES
from support.folder_contents import contents, names
from support.mount import mount
from support.polling import eventually
from support.trainer import save, shows_step

pytestmark = pytest.mark.parametrize("flags", [[], ["-s"]], ids=["threads", "one thread"])

SAVED_MODEL = FIXTURES / "many-signatures"
DEADLOCK_SECONDS = 10


@contextlib.contextmanager
def watched_mount(*models, **options):
    """Kills a daemon that hangs, which fails the test instead of hanging it too."""
    with mount(*models, **options) as m:
        watchdog = threading.Timer(DEADLOCK_SECONDS, m.process.kill)
        watchdog.start()
        try:
            yield m
        finally:
            watchdog.cancel()


def assert_is_the_saved_model(model):
    with mount(SAVED_MODEL) as reference:
        assert contents(model / "npy") == contents(reference / "npy")
    assert contents(model / "assets").items() >= contents(SAVED_MODEL / "assets").items()
    assert not any("summary.txt" in path for path in contents(model / "assets"))
    assert (model / "problems.txt").read_text() == ""


@pytest.mark.parametrize("inside", ["m", "assets/m", "variables/m"])
@pytest.mark.parametrize("options, model", [("", "."), ("all", "saved_model")], ids=["plain", "all"])
def test_inside_a_saved_model(tmp_path, flags, options, model, inside):
    source = shutil.copytree(SAVED_MODEL, tmp_path / "model")
    with watched_mount(source, flags=flags, options=options, mountpoint=source / inside) as m:
        assert_is_the_saved_model(m / model)


@pytest.mark.parametrize("inside", ["m", "views/m", "7"])
def test_inside_a_run_that_starts_empty(tmp_path, flags, inside):
    with watched_mount(tmp_path, flags=flags, options="all", mountpoint=tmp_path / inside) as m:
        save(tmp_path / "early/ckpt-1", 1)
        assert eventually(lambda: "early" in names(m), DEADLOCK_SECONDS)
        save(tmp_path / "ckpt-2", 2)
        assert eventually(lambda: shows_step(m / "latest", 2), DEADLOCK_SECONDS)
        assert names(m) == ["ckpt-2", "early", "latest"]


def test_named_like_the_highest_serving_version(tmp_path, flags):
    shutil.copytree(SAVED_MODEL, tmp_path / "1")
    with watched_mount(tmp_path, flags=flags, options="all", mountpoint=tmp_path / "9") as m:
        shutil.copytree(SAVED_MODEL, tmp_path / "2")
        assert eventually(lambda: os.readlink(m / "latest") == "2", DEADLOCK_SECONDS)
        assert names(m) == ["1", "2", "latest"]


@pytest.mark.parametrize("target", ["../m", "../m/latest", "../alias"])
def test_reached_by_a_link_in_the_source(tmp_path, flags, target):
    run = save(tmp_path / "run/ckpt-1", 1).parent
    (tmp_path / "alias").symlink_to("m")
    (run / "view").symlink_to(target)
    with watched_mount(run, flags=flags, options="all", mountpoint=tmp_path / "m") as m:
        save(run / "ckpt-2", 2)
        assert eventually(lambda: shows_step(m / "latest", 2), DEADLOCK_SECONDS)
        assert names(m) == ["ckpt-1", "ckpt-2", "latest"]
