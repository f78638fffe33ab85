"""smtool edit on object-based checkpoints and SavedModels.

TensorFlow pairs the objects of the graph with the program's along equal edges. Its assert_consumed wants a
partner for each variable of the program, and for each object of the graph that has a value; in 1.14, for each
object of the graph whatever.
"""
import numpy as np
import pytest

from support import wire
from support.bundle import write_bundle
from support.editing import array, edit, keys, saved, variables
from support.fixtures import FIXTURES, copy_fixture
from support.folder_contents import contents, names
from support.object_graph import KEY, VALUE, Node, object_graph, objects_by_path, read_objects
from support.programs import smtool
from support.saved_model import meta_graph, write_saved_model

SLOT = "head/w/.OPTIMIZER_SLOT/optimizer/m"
ONES = np.ones(2, np.float32)


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "out/ckpt"


def small_model(folder, has_values):
    nodes = [Node({"optimizer": 1, "stem": 2, "relu": 3, "head": 4, "save_counter": 5}),
             Node({"iter": 6}, slots=[(8, "m", 9)]), Node({"w": 7, "parent": 0}), Node(), Node({"w": 8})]
    named = {"save_counter": "save_counter", "optimizer/iter": "Adam/iter", "stem/w": "stem/w",
             "head/w": "head/w", SLOT: "Adam/head/w/m"}
    nodes += [Node(attributes={key + VALUE: name}) for key, name in named.items()]
    for node in nodes:
        node.has_values = has_values
    values = {key + VALUE: ONES if "w" in key else np.int64(1) for key in named}
    return write_bundle(folder / "source/ckpt", {**values, **object_graph(nodes)})


def described_keys(objects):
    return sorted(key for node in objects for key in node.attributes)


@pytest.mark.parametrize("fixture", ["keras3-checkpoint", "keras-adam-checkpoint", "renamed-optimizer",
                                     "keras2-saved-model"])
def test_after_weights_a_model_finds_all_its_partners(fixture, copy):
    source = FIXTURES / fixture
    edit(source, copy, "--weights")
    smtool("check", copy)
    smtool("diff", "--weights", "--match", "name", source, copy)
    weights = sorted(row["key"] for row in variables(source) if row["role"] == "weight")
    before, after = read_objects(source), read_objects(copy)
    assert described_keys(after) == weights == [key for key in keys(copy) if key != KEY]
    assert described_keys(objects_by_path(after, avoiding="optimizer").values()) == weights
    old, new = objects_by_path(before), objects_by_path(after)
    assert list(new) == [path for path in old if ":" not in path] and len(new) == len(after)
    assert all(node.attributes in ({}, old[path].attributes) for path, node in new.items())
    assert all(node.has_values == old[path].has_values for path, node in new.items())


def test_an_early_graph_loses_its_optimizer_whole(tmp_path, copy):
    edit(small_model(tmp_path, None), copy, "--weights")
    nodes = read_objects(copy)
    objects = objects_by_path(nodes)
    assert list(objects) == ["", "stem", "relu", "head", "save_counter", "stem/w", "head/w"]
    assert len(nodes) == len(objects) and objects["head/w"].attributes == {"head/w" + VALUE: "head/w"}
    assert objects["save_counter"] == Node(has_values=True)


def test_a_dropped_weight_loses_its_object_and_its_slots(tmp_path, copy):
    assert "Adam/head/w/m" in edit(small_model(tmp_path, True), copy, "--drop", "head").stderr
    nodes = read_objects(copy)
    assert "head/w" not in objects_by_path(nodes) and not any(node.slots for node in nodes)
    assert described_keys(nodes) == [key for key in keys(copy) if key != KEY]


def test_slots_follow_their_objects_to_new_numbers(tmp_path, copy):
    edit(small_model(tmp_path, True), copy, "--drop", "stem")
    objects = objects_by_path(read_objects(copy))
    assert "stem/w" not in objects and objects["head/w:m"].attributes == {SLOT + VALUE: "Adam/head/w/m"}


def test_renaming_changes_names_and_neither_keys_nor_edges(tmp_path, copy):
    model = small_model(tmp_path, True)
    edit(model, copy, "--rename", "stem=encoder/fc")
    expected = read_objects(model)
    expected[7].attributes = {"stem/w" + VALUE: "encoder/fc/w"}
    assert read_objects(copy) == expected and keys(copy) == keys(model)


@pytest.mark.parametrize("stored", ["", "dense/kernel"])
def test_names_that_only_the_saved_model_has_go_into_a_checkpoint(tmp_path, copy, stored):
    nodes = [Node({"w": 1, "unused": 2}), Node(attributes={"w" + VALUE: stored}), Node(), Node()]
    objects = wire.repeated(1, [b"", wire.delimited(7, wire.delimited(6, "dense/kernel"))])
    model = write_saved_model(tmp_path / "old", meta_graph() + wire.delimited(7, objects),
                              variables={"w" + VALUE: ONES, **object_graph(nodes)})
    edit(model, copy)
    assert [row["name"] for row in variables(copy) if row["role"] == "weight"] == ["dense/kernel"]
    assert not stored or read_objects(copy) == nodes
    edit(model, f"{tmp_path}/new/")
    assert read_objects(tmp_path / "new") == nodes


def test_by_name_writes_a_name_based_checkpoint(tmp_path, copy):
    edit(small_model(tmp_path, True), copy, "--by-name", "--drop", "head", "--rename", "stem=fc")
    assert keys(copy) == ["Adam/head/w/m", "Adam/iter", "fc/w", "save_counter"]


def test_a_table_has_no_name_to_change_and_goes_whole(tmp_path, copy):
    nodes = [Node({"t": 1, "w": 2}), Node(attributes={"t/.ATTRIBUTES/table": ""}),
             Node(attributes={"w" + VALUE: "w"})]
    model = write_bundle(tmp_path / "a", {"t/.ATTRIBUTES/table-keys": [1], "t/.ATTRIBUTES/table-values": [2],
                                          "w" + VALUE: ONES, **object_graph(nodes)})
    assert "--by-name" in edit(model, copy, "--rename", "t=u", status=2).stderr
    edit(model, copy, "--drop", "t")
    assert list(objects_by_path(read_objects(copy))) == ["", "w"]
    edit(model, copy, "--drop", "w", "--force")
    assert objects_by_path(read_objects(copy))["t"] == nodes[1]


def test_a_graph_that_names_a_missing_object_is_damage(tmp_path, copy):
    nodes = [Node({"w": 1, "lost": 9}), Node(attributes={"w" + VALUE: "w"})]
    model = write_bundle(tmp_path / "a", {"w" + VALUE: ONES, **object_graph(nodes)})
    assert "object graph" in edit(model, copy, "--rename", "w=v", status=1).stderr


def test_copies_follow_their_originals(copy):
    source = FIXTURES / "keras3-export"
    dropped, renamed = [row["name"] for row in variables(source) if row["role"] == "weight"][:2]
    edit(source, copy, "--drop", dropped, "--rename", f"{renamed}=new", "--cast", "float16")
    found = [(row["name"], row["role"], row["dtype"]) for row in variables(copy)]
    assert sorted(row for row in found if row[0] in (dropped, renamed, "new")) == [
        ("new", "copy", "float16"), ("new", "weight", "float16")]


def test_a_copy_that_could_be_of_either_variable_is_not_set(tmp_path, copy):
    paths = ["variables/0", "variables/1", "_all_variables/0", "_all_variables/1"]
    nodes = [Node({path: n + 1 for n, path in enumerate(paths)})]
    nodes += [Node(attributes={path + VALUE: "bias"}) for path in paths]
    model = write_bundle(tmp_path / "a", {**{path + VALUE: ONES for path in paths}, **object_graph(nodes)})
    new = saved(tmp_path / "a.npy", -ONES)
    assert "copy" in edit(model, copy, "--set", f"variables/1={new}", status=2).stderr


def test_set_writes_a_whole_saved_model_with_the_copies_set_too(tmp_path):
    source, dest = FIXTURES / "keras3-export", tmp_path / "export/2"
    old = next(row for row in variables(source) if row["role"] == "weight")
    new = array(source, old["path"]) + 1
    result = edit(source, f"{dest}/", "--set", f"{old['name']}={saved(tmp_path / 'a.npy', new)}")
    smtool("check", "--serving", dest.parent)
    changed = [row["path"] for row in variables(dest) if row["name"] == old["name"]]
    assert len(changed) == 2 and all(np.array_equal(array(dest, path), new) for path in changed)
    assert read_objects(dest) == read_objects(source)
    assert "fingerprint.pb" in result.stderr and "fingerprint.pb" not in names(dest)


@pytest.mark.parametrize("fixture", ["many-signatures", "ragged-warmup", "keras2-saved-model", "no-variables",
                                     "tf1-add-accumulate-text"])
def test_a_saved_model_keeps_its_other_files(tmp_path, fixture):
    def others(folder):
        return {path: data for path, data in contents(folder).items()
                if not path.startswith(("variables/", "fingerprint.pb"))}

    edit(FIXTURES / fixture, f"{tmp_path}/new/")
    assert others(tmp_path / "new") == others(FIXTURES / fixture) and names(tmp_path) == ["new"]
    smtool("diff", FIXTURES / fixture, tmp_path / "new")


@pytest.mark.parametrize("fixture, changes, phrase", [
    ("keras3-export", "--weights", "only --set"), ("keras3-export", "--by-name", "only --set"),
    ("keras3-export", "--cast float16", "only --set"), ("training-run", "", "new/ckpt")])
def test_only_set_applies_and_only_to_a_saved_model(tmp_path, fixture, changes, phrase):
    assert phrase in edit(FIXTURES / fixture, f"{tmp_path}/new/", *changes.split(), status=2).stderr
    assert names(tmp_path) == []


def test_constants_cannot_be_set(tmp_path):
    source = FIXTURES / "no-variables"
    path = next(row["path"] for row in variables(source) if row["dtype"] == "float32")
    change = f"{path}={saved(tmp_path / 'a.npy', array(source, path))}"
    assert "constants" in edit(source, f"{tmp_path}/new/", "--set", change, status=2).stderr


def test_force_replaces_a_saved_model_and_no_other_folder(tmp_path):
    source, old = copy_fixture("keras3-export", tmp_path / "base"), copy_fixture("many-signatures", tmp_path)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/todo").touch()
    before = contents(tmp_path)
    assert "--force" in edit(source, f"{old}/", status=2).stderr
    for dest in "notes/", "base/", "base/keras3-export/", "base/keras3-export/variables/", "./":
        edit(source, dest, "--force", status=2, cwd=tmp_path)
    assert contents(tmp_path) == before
    edit(source, f"{old}/", "--force")
    smtool("diff", source, old)
    assert names(tmp_path) == ["base", "many-signatures", "notes"] and not list(old.glob("assets/*"))
