"""Each model written by TensorFlow shows what TensorFlow reads from it."""
import json
import os
import stat
from urllib.parse import unquote

import numpy as np
import pytest

from support.fixtures import EXPECTED, FIXTURES, digest
from support.mount import mount
from support.tree_reading import numpy_save, read_tsv, shape_text, variables_by_key


@pytest.fixture(scope="module", params=sorted(EXPECTED))
def model(request):
    with mount(FIXTURES / request.param) as mounted:
        yield mounted.path, EXPECTED[request.param]


def check_values(root, row, expected):
    folder = root / "variables" / row["path"]
    assert digest((folder / "value.raw").read_bytes()) == expected["raw"]
    assert row["crc32c"] == expected["crc32c"]
    array = np.load(folder / "value.npy")
    assert (array.dtype.str, list(array.shape)) == (expected["descr"], expected["shape"])
    assert (folder / "value.npy").read_bytes() == numpy_save(array)
    assert (root / "npy" / f"{row['path']}.npy").read_bytes() == numpy_save(array)
    if array.dtype.kind in "fc":
        array[np.isnan(array)] = np.nan
    assert digest(array.tobytes()) == expected["values"]


def test_tensors(model):
    root, expected = model
    rows = variables_by_key(root)
    assert rows.keys() == expected["tensors"].keys()
    for key, row in rows.items():
        wanted = expected["tensors"][key]
        folder = root / "variables" / row["path"]
        assert (row["dtype"], row["shape"]) == (wanted["dtype"], shape_text(wanted["shape"]))
        assert int(row["elements"]) == np.prod(wanted["shape"])
        assert (folder / "dtype").read_text() == row["dtype"] + "\n"
        assert (folder / "shape").read_text() == row["shape"] + "\n"
        if wanted["dtype"] == "variant":
            assert not (folder / "value.npy").exists()
        else:
            check_values(root, row, wanted)


def check_signature(folder, key, expected):
    assert (folder / "method_name").read_text() == expected["method_name"] + "\n"
    described = json.loads((folder / "signature.json").read_text())
    assert (described["key"], described["method_name"]) == (key, expected["method_name"])
    for side in ("inputs", "outputs"):
        tensors = {unquote(path.name): path for path in (folder / side).iterdir()}
        assert tensors.keys() == expected[side].keys() == described[side].keys()
        for name, wanted in expected[side].items():
            assert described[side][name].items() >= wanted.items()
            files = {path.name: path.read_text() for path in tensors[name].iterdir()}
            assert files.pop("components", "").splitlines() == wanted.get("components", [])
            assert files == {"name": wanted["name"] + "\n", "dtype": wanted["dtype"] + "\n",
                             "shape": shape_text(wanted["shape"]) + "\n"}


def test_meta_graphs(model):
    root, expected = model
    assert set(os.listdir(root / "meta_graphs")) == expected["meta_graphs"].keys()
    is_session_bundle = json.loads((root / "summary.json").read_text())["format"] == "session_bundle"
    for tags, wanted in expected["meta_graphs"].items():
        graph = root / "meta_graphs" / tags
        ops = {row["op"]: int(row["count"]) for row in read_tsv(graph / "ops.tsv")}
        # A session bundle serves the graph in a collection, made before the exporter added its own node.
        assert ops.keys() == wanted["ops"].keys() if is_session_bundle else ops == wanted["ops"]
        assert len(read_tsv(graph / "nodes.tsv")) == sum(ops.values())
        assert ("+".join(sorted((graph / "tags").read_text().split())) or "untagged") == tags
        signatures = {unquote(path.name): path for path in (graph / "signatures").iterdir()}
        assert is_session_bundle or signatures.keys() == wanted["signatures"].keys()
        for key, signature in wanted["signatures"].items():
            check_signature(signatures[key], key, signature)


def test_every_file_has_its_announced_size_and_ordinary_modes(model):
    root, _ = model
    assert {"variables", "signatures", "meta_graphs"} <= {
        entry.name for entry in os.scandir(root) if entry.is_dir(follow_symlinks=False)}
    for path in root.rglob("*"):
        status = path.lstat()
        assert status.st_uid == os.getuid()
        if stat.S_ISLNK(status.st_mode):
            assert path == root / "graph"
        elif stat.S_ISDIR(status.st_mode):
            assert stat.S_IMODE(status.st_mode) == 0o755, path
        else:
            assert stat.S_IMODE(status.st_mode) == 0o644, path
            assert len(path.read_bytes()) == status.st_size, path


@pytest.mark.parametrize("first, second", [
    ("sliced", "sliced-as-whole"), ("v1-single-file", "v2-sharded"), ("v1-sharded", "v2-sharded"),
    ("frozen", "frozen-text"), ("tf1-add-accumulate", "tf1-add-accumulate-text")])
def test_storage_does_not_show(first, second):
    def contents(name):
        with mount(FIXTURES / name) as mounted:
            files = {path.relative_to(mounted.path): path.read_bytes()
                     for view in ("variables", "npy", "text")
                     for path in (mounted / view).rglob("*") if path.is_file()}
            return files, [list(row.values())[:5] for row in read_tsv(mounted / "variables.tsv")]

    assert contents(first) == contents(second)
