"""assets/ and assets.extra/, and the links in them."""
import os

import numpy as np
import pytest

from support.mount import mount
from support.saved_model import asset_file_def, meta_graph, saver_def, write_saved_model

FILES = {"assets/vocab.txt": b"a\nb\n", "assets/deep/er/.x y%": b"\0\1", "assets/empty": b"",
         "assets.extra/notes": b"n" * 300_000}


@pytest.fixture
def model(tmp_path):
    graph = meta_graph(assets=[asset_file_def("vocab.txt")], saver=saver_def())
    return write_saved_model(tmp_path / "m", graph, variables={"w": [1.0]}, files=FILES)


def served_files(mounted):
    """What the daemon itself serves, with no link followed."""
    paths = [mounted / folder / name for top in ("assets", "assets.extra") if not (mounted / top).is_symlink()
             for folder, _, names in os.walk(mounted / top) for name in names]
    return {str(path.relative_to(mounted.path)): path.read_bytes() for path in paths if not path.is_symlink()}


def test_assets_keep_their_names_and_bytes(model):
    with mount(model) as mounted:
        assert served_files(mounted) == FILES


def test_no_asset_folders_without_assets(tmp_path):
    with mount(write_saved_model(tmp_path / "m", meta_graph())) as mounted:
        assert not {"assets", "assets.extra"} & set(os.listdir(mounted))


def test_hugging_face_cache(tmp_path, model):
    cache = tmp_path / "models--org--name"
    snapshot = cache / "snapshots/0123abc"
    (cache / "blobs").mkdir(parents=True)
    for number, path in enumerate([path for path in model.rglob("*") if path.is_file()]):
        blob = path.rename(cache / f"blobs/{number:040x}")
        link = snapshot / path.relative_to(model)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(blob, link.parent))
    for name in (snapshot, snapshot / "saved_model.pb"):
        with mount(name) as mounted:
            assert (mounted / "problems.txt").read_text() == ""
            assert served_files(mounted) == FILES
            assert np.load(mounted / "npy/w.npy").tolist() == [1]


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("target", ["m-outside/file", "m-outside", "nowhere"])
def test_link_to_the_outside_stays_a_link(tmp_path, model, target, relative):
    (tmp_path / "m-outside").mkdir()
    (tmp_path / "m-outside/file").write_text("private")
    (model / "assets/link").symlink_to(f"../../{target}" if relative else tmp_path / target)
    with mount(model) as mounted:
        assert (mounted / "assets/link").is_symlink()
        assert (mounted / "assets/link").resolve() == (tmp_path / target).resolve()
        assert served_files(mounted) == FILES


def test_link_that_leaves_by_way_of_another(tmp_path, model):
    (tmp_path / "file").write_text("private")
    (model / "door").symlink_to(tmp_path)
    (model / "assets/link").symlink_to("../door/file")
    with mount(model) as mounted:
        assert (mounted / "assets/link").is_symlink()


def test_asset_folder_that_is_a_link(tmp_path, model):
    (model / "assets").rename(tmp_path / "elsewhere")
    (model / "assets").symlink_to(tmp_path / "elsewhere")
    with mount(model) as mounted:
        assert (mounted / "assets").is_symlink()
        assert (mounted / "assets/vocab.txt").read_bytes() == FILES["assets/vocab.txt"]
        assert (mounted / "problems.txt").read_text() == ""


def test_asset_replaced_by_a_link_after_mounting(tmp_path, model):
    (tmp_path / "file").write_text("private")
    with mount(model) as mounted:
        (model / "assets/vocab.txt").unlink()
        (model / "assets/vocab.txt").symlink_to(tmp_path / "file")
        assert served_files(mounted) == FILES


def test_fifo_and_link_loop_do_not_hang_the_mount(model):
    os.mkfifo(model / "assets/fifo")
    (model / "assets/loop").symlink_to("loop")
    (model / "assets/up").symlink_to("..")
    with mount(model) as mounted:
        assert served_files(mounted) == FILES
