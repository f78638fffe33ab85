"""Variables' own names, their roles, and by-name/."""
import json
from collections import Counter

import numpy as np
import pytest

from support import wire
from support.bundle import flip_byte, write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.mount import mount
from support.programs import smtool
from support.tree_reading import read_tsv

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


def dense(*layers):
    return {f"{layer}/{name}" for layer in layers for name in ("kernel", "bias")}


NORM = {f"norm/{name}" for name in ("beta", "gamma", "moving_mean", "moving_variance")}
# The weights' names, and the number of tensors in each other role.
MODELS = {
    "keras-adam-checkpoint": (dense("my_dense_1", "my_dense_2"), {"optimizer": 13, "other": 1}),
    "keras2-saved-model": (dense("conv", "head") | NORM, {"optimizer": 14, "other": 5}),
    "renamed-optimizer": (dense("hidden", "out"), {"optimizer": 10, "other": 2}),
    "keras3-export": (dense("sequential/hidden", "sequential/out"), {"copy": 4, "other": 2}),
    "keras3-checkpoint": (dense("net/hidden", "net/out"), {"optimizer": 10, "other": 2}),
    "twin-tf1": (dense("hidden", "out"), {}),
    "twin-tf2": (dense("hidden", "out"), {"other": 1}),
    "tf1-adam-run": (dense("dense"), {"optimizer": 6, "other": 1}),
}


def by_name(mounted):
    """The key behind each tensor directory."""
    root = mounted / "by-name"
    return {str(path.parent.relative_to(root)): path.read_text()[:-1]
            for path in root.rglob("key") if path.is_file()}


@pytest.mark.parametrize("name", MODELS)
def test_fixture(name):
    weights, others = MODELS[name]
    with mount(FIXTURES / name) as mounted:
        rows = read_tsv(mounted / "variables.tsv")
        assert Counter(row["role"] for row in rows) == {"weight": len(weights), **others}
        assert {row["name"] for row in rows if row["role"] == "weight"} == weights
        assert sorted(by_name(mounted).values()) == sorted(
            row["key"] for row in rows if row["role"] != "copy")
        parameters = json.loads((mounted / "summary.json").read_text())["parameters"]
        for role in ("weight", *others):
            assert parameters[role] == sum(int(row["elements"]) for row in rows if row["role"] == role)
        for row in rows:
            if row["role"] == "weight":
                assert ((mounted / "by-name" / row["name"] / "value.npy").read_bytes()
                        == (mounted / "variables" / row["path"] / "value.npy").read_bytes())


def test_missing_and_shared_names_fall_back_to_the_path():
    with mount(FIXTURES / "training-run") as mounted:
        rows = read_tsv(mounted / "variables.tsv")
        assert by_name(mounted) == {row["path"]: row["key"] for row in rows}
        assert {row["path"] for row in rows if row["role"] == "other"} == {
            OBJECT_GRAPH, "iterator/ATTRIBUTES/ITERATOR_STATE", "save_counter", "step"}


def write_object_checkpoint(prefix, variables):
    """`variables` gives the name and value at each path."""
    children = (wire.integer(1, i + 1) + wire.delimited(2, path) for i, path in enumerate(variables))
    nodes = [wire.delimited(2, wire.delimited(1, "VARIABLE_VALUE") + wire.delimited(2, name)
                            + wire.delimited(3, path + VALUE)) for path, (name, _) in variables.items()]
    graph = wire.repeated(1, [wire.repeated(1, children), *nodes])
    tensors = {path + VALUE: value for path, (_, value) in variables.items()}
    return write_bundle(prefix, {OBJECT_GRAPH: graph, **tensors})


def test_names_are_escaped_and_never_take_each_others_place(tmp_path):
    variables = {"a": ("../up", 1.0), "b": ("", 2.0), "c": ("b", 3.0), "d": ("b/shape", 4.0)}
    with mount(write_object_checkpoint(tmp_path / "m", variables)) as mounted:
        keys = by_name(mounted)
        assert keys["%2E./up"] == "a" + VALUE
        assert sorted(keys.values()) == [OBJECT_GRAPH, *(path + VALUE for path in variables)]


def test_only_an_equal_variable_is_a_copy(tmp_path):
    variables = {"variables/0": ("k", [1.0]), "_all_variables/0": ("k", [1.0]),
                 "_all_variables/1": ("k", [2.0]), "_all_variables/2": ("alone", [1.0])}
    with mount(write_object_checkpoint(tmp_path / "m", variables)) as mounted:
        assert [row["path"] for row in read_tsv(mounted / "variables.tsv") if row["role"] == "copy"] == [
            "_all_variables/0"]


def test_roles_in_a_name_based_checkpoint(tmp_path):
    roles = {"w": "weight", "w/Adam_1": "optimizer", "w/Momentum": "optimizer", "w/RMSProp_1": "optimizer",
             "w/adam_m": "optimizer", "beta1_power": "optimizer", "global_step": "other",
             "bn/moving_mean": "weight", "Adamant/kernel": "weight", "step/kernel": "weight"}
    with mount(write_bundle(tmp_path / "m", dict.fromkeys(roles, np.float32(1)))) as mounted:
        assert {row["name"]: row["role"] for row in read_tsv(mounted / "variables.tsv")} == roles


@pytest.mark.parametrize("damage", ["malformed", "checksum", "missing shard"])
def test_unreadable_names_fail_what_depends_on_them(tmp_path, damage):
    if damage == "malformed":
        source = write_bundle(tmp_path / "m", {OBJECT_GRAPH: b"\x0a\xff\xff", "w" + VALUE: [1.0]})
    else:
        source = copy_fixture("keras2-saved-model", tmp_path)
        shard, = source.glob("variables/*.data-*")
        flip_byte(shard, shard.stat().st_size - 5) if damage == "checksum" else shard.unlink()
    with mount(source) as m:
        for view in ["export/weights.safetensors", "export/weights.npz"]:
            with pytest.raises(OSError, match="Input/output error"):
                (m / view).read_bytes()
        with pytest.raises(OSError, match="Input/output error"):
            list((m / "by-name").iterdir())
        assert "names of the tensors cannot be read" in (m / "problems.txt").read_text()
        assert {row["name"] for row in read_tsv(m / "variables.tsv")} == {"-"}
        if damage != "missing shard":
            assert (m / "export/variables.safetensors").read_bytes()
    smtool("diff", "--weights", "--match", "name", source, source, status=2)
