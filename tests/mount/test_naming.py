"""How keys become paths and TSV fields."""
import os
import re

import numpy as np
import pytest

from support.bundle import write_bundle
from support.mount import mount
from support.saved_model import meta_graph, node_list, signature, tensor_info, write_saved_model
from support.tree_reading import read_tsv

VALUE = b"/.ATTRIBUTES/VARIABLE_VALUE"
CASES = {
    "attributes": {
        b"layer/kernel" + VALUE: "layer/kernel",
        b"layer/kernel/.OPTIMIZER_SLOT/opt/m" + VALUE: "layer/kernel/OPTIMIZER_SLOT/opt/m",
        b"it/.ATTRIBUTES/ITERATOR_STATE": "it/ATTRIBUTES/ITERATOR_STATE",
        b"a" + VALUE + b"/b": "a/ATTRIBUTES/VARIABLE_VALUE/b"},
    "escapes": {
        b"100%": "100%25", b"a\\b": "a%5Cb", b"a\tb\nc\x7f": "a%09b%0Ac%7F", b"nul\0x": "nul%00x",
        b"\xff\xfe": "%FF%FE", b"over\xc0\xaf": "over%C0%AF", b"half\xed\xa0\x80": "half%ED%A0%80",
        "重み/é".encode(): "重み/é", b"a b:0": "a b:0", b"a.b-c=d+e@f": "a.b-c=d+e@f"},
    "leading": {
        b".": "%2E", b"..": "%2E.", b"x/../y": "x/%2E./y", b"-rf": "%2Drf", b"=1": "%3D1", b"+1": "%2B1",
        b"x/@y": "x/%40y"},
    "empty": {b"/a": "%/a", b"b//c": "b/%/c", b"d/": "d/%", b"%": "%25"},
    "nesting": {b"dense/kernel": "dense/kernel", b"dense/kernel/Adam": "dense/kernel/Adam"},
    "collisions": {
        b"w": "w", b"w" + VALUE: "w~2", b"x/.ATTRIBUTES/a": "x/ATTRIBUTES/a", b"Case": "Case",
        b"case": "case"},
    "reserved": {
        b"w": "w", b"w/key": "w/key~2", b"w/dtype": "w/dtype~2", b"w/shape": "w/shape~2",
        b"w/stats": "w/stats~2", b"w/value.raw": "w/value.raw~2", b"w/value.later": "w/value.later~2",
        b"w.npy/x": "w.npy~2/x", b"w.txt/x": "w.txt~2/x", b"w.svg": "w.svg~2", b"scope/shape": "scope/shape"},
}


def mount_keys(tmp_path, keys):
    return mount(write_bundle(tmp_path / "m", {key: np.int32(i) for i, key in enumerate(keys)}))


def paths_in_order(mounted):
    """Each tensor's path by its value, after checking that it is the same in every view."""
    paths = [row["path"] for row in read_tsv(mounted / "variables.tsv")]
    assert paths == sorted(set(paths), key=str.encode)
    for view, suffix in (("npy", ".npy"), ("text", ".txt")):
        files = {str(path.relative_to(mounted / view)) for path in (mounted / view).rglob("*")
                 if path.is_file()}
        assert files == {path + suffix for path in paths}
    for path in paths:
        assert np.load(mounted / f"variables/{path}/value.npy") == np.load(mounted / f"npy/{path}.npy")
    return sorted(paths, key=lambda path: np.load(mounted / f"npy/{path}.npy"))


@pytest.mark.parametrize("case", CASES)
def test_paths(tmp_path, case):
    with mount_keys(tmp_path, CASES[case]) as mounted:
        assert paths_in_order(mounted) == list(CASES[case].values())
        for key, path in CASES[case].items():
            assert (mounted / "variables" / path / "key").read_bytes() == key + b"\n"


def test_keys_that_look_like_the_result_of_a_collision_stay_apart(tmp_path):
    keys = [b"w", b"w" + VALUE, b"w~2", b"w/shape", b"w/shape~2", b"x/.ATTRIBUTES/a", b"x/ATTRIBUTES/a"]
    with mount_keys(tmp_path, keys) as mounted:
        assert len(paths_in_order(mounted)) == len(keys)


def test_long_components_are_cut_and_hashed(tmp_path):
    keys = ["k" * 300 + "a", "k" * 300 + "b", "重" * 100, "%" * 100, "k" * 255, "k" * 252]
    with mount_keys(tmp_path, keys) as mounted:
        paths = paths_in_order(mounted)
        assert len(paths) == len(keys)
        for path in paths:
            assert re.fullmatch(r"(k+|重+|(%25)+)~[0-9a-f]+", path)
            assert len(f"{path}.npy".encode()) <= 255


def test_tsv_fields_are_escaped(tmp_path):
    fields = {b"a\\b": r"a\\b", b"a\tb\nc": r"a\tb\nc", b"a\rb\x1b": r"a\x0db\x1b", b"\xff": r"\xff",
              b"=cmd": r"\x3dcmd", b"-": r"\x2d", b"+a": r"\x2ba", b"@a": r"\x40a", b"a=b": "a=b",
              "é".encode(): "é"}
    with mount_keys(tmp_path, fields) as mounted:
        assert {row["key"] for row in read_tsv(mounted / "variables.tsv")} == set(fields.values())


def test_names_in_graphs_are_one_component(tmp_path):
    signatures = {"a/b": signature({"in/x:0": tensor_info("x:0")}, {"..": tensor_info("y:0")}),
                  "": signature({}, {})}
    model = write_saved_model(tmp_path / "m", meta_graph(
        tags=["z", "a/b"], signatures=signatures, collections={"c/d": node_list("x")}))
    with mount(model) as mounted:
        assert os.listdir(mounted / "meta_graphs") == ["a%2Fb+z"]
        assert os.readlink(mounted / "graph") == "meta_graphs/a%2Fb+z"
        assert sorted(os.listdir(mounted / "signatures")) == ["%", "a%2Fb"]
        assert (mounted / "signatures/a%2Fb/inputs/in%2Fx:0/name").read_text() == "x:0\n"
        assert (mounted / "signatures/a%2Fb/outputs/%2E./name").read_text() == "y:0\n"
        assert (mounted / "graph/collections/c%2Fd").read_text() == "x\n"


def test_tag_sets_with_one_spelling_stay_apart(tmp_path):
    sets = [["a", "b"], ["a+b"], [], ["untagged"]]
    with mount(write_saved_model(tmp_path / "m", *(meta_graph(tags=tags) for tags in sets))) as mounted:
        shown = [(graph / "tags").read_text().split() for graph in (mounted / "meta_graphs").iterdir()]
        assert sorted(shown) == sorted(sets)
