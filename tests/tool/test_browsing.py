"""smtool info, ls and cat."""
import json
import subprocess

import pytest

from support import wire
from support.bundle import Bundle
from support.fixtures import FIXTURES
from support.programs import BUILD, smtool
from support.saved_model import meta_graph, signature, write_saved_model
from support.tree_reading import cat, ls, summary

MODEL = FIXTURES / "keras2-saved-model"


def test_info_prints_the_summary_files():
    assert smtool("info", MODEL).stdout == cat(MODEL, "summary.txt")
    assert smtool("info", "--json", MODEL).stdout == cat(MODEL, "summary.json")


def test_summary_text():
    text = smtool("info", MODEL).stdout
    for phrase in ("SavedModel", str(MODEL), "2.18.0", "serving_default", "weight", "optimizer", "491"):
        assert phrase in text


def test_summary_json():
    found = summary(MODEL)
    assert found.items() >= {"format": "saved_model", "source": str(MODEL), "tensors": 27,
                             "default_meta_graph": "serve", "problems": []}.items()
    assert found["parameters"]["weight"] == 3 * 3 * 4 + 4 + 4 * 4 + 144 * 3 + 3
    graph = found["meta_graphs"]["serve"]
    assert (graph["tags"], graph["tensorflow_version"]) == (["serve"], "2.18.0")
    assert graph["signatures"] == {key: json.loads(cat(MODEL, f"signatures/{key}/signature.json"))
                                   for key in ("__saved_model_init_op", "serving_default")}


def test_summary_of_a_bare_checkpoint():
    found = summary(FIXTURES / "twin-tf1")
    assert (found["default_meta_graph"], found["meta_graphs"]) == (None, {})
    assert "graph" not in ls(FIXTURES / "twin-tf1")


def test_fingerprint_keeps_all_its_bits(tmp_path):
    fingerprint = wire.integer(1, 2 ** 64 - 1) + wire.integer(5, 12345)
    write_saved_model(tmp_path, meta_graph(), files={"fingerprint.pb": fingerprint})
    assert summary(tmp_path)["fingerprint"].items() >= {
        "saved_model_checksum": str(2 ** 64 - 1), "checkpoint_hash": "12345"}.items()
    assert str(2 ** 64 - 1) in smtool("cat", tmp_path, "metadata.json").stdout


def test_names_cannot_drive_the_terminal_or_break_json(tmp_path):
    name = "\x1b[2J\udcff"
    write_saved_model(tmp_path, meta_graph(tags=[name], signatures={name: signature({}, {}, name)},
                                           tensorflow_version=name), files={f"assets/{name}": b""})
    for command in (["info"], ["info", "--json"], ["ls", "-lR"]):
        output = smtool(*command, tmp_path).data.decode()
        assert "[2J" in output and "\x1b" not in output
    assert len(summary(tmp_path)["meta_graphs"]) == 1


def test_ls():
    assert ls(MODEL) == sorted("summary.txt summary.json problems.txt variables.tsv stats.tsv variables "
                               "by-name npy text plots export signatures meta_graphs graph "
                               "shapes.tsv metadata.json layers layers.tsv training.json "
                               "uses.tsv model.dot outline.txt index.html".split())
    assert ls(MODEL, "by-name/conv/bias") == ["dtype", "key", "shape", "stats", "value.npy", "value.raw"]
    assert ls(MODEL, "summary.txt") == ["summary.txt"]


def test_long_listing():
    line, = ls(MODEL, "by-name/conv/bias/value.raw", "-l")
    assert line.split()[:2] == ["-rw-r--r--", "16"]
    assert any(line.endswith("graph -> meta_graphs/serve") for line in ls(MODEL, "", "-l"))


def test_recursive_listing_follows_no_link():
    paths = ls(MODEL, "", "-R")
    assert len(set(paths)) == len(paths)
    assert "meta_graphs/serve/tags" in paths and "graph/tags" not in paths


@pytest.mark.parametrize("path", ["graph/tags", "/graph/tags", "./graph//tags", "graph/../serve/tags"])
def test_paths(path):
    assert cat(MODEL, path) == "serve\n"


def test_cat_joins_files_and_carries_on_past_a_missing_one():
    result = smtool("cat", MODEL, "graph/tags", "nothing", "by-name/conv/bias/shape", status=2)
    assert result.stdout == "serve\n[4]\n"
    assert "nothing" in result.stderr


@pytest.mark.parametrize("path", ["variables", "summary.txt/x", "../saved_model.pb"])
def test_cat_of_what_is_no_file(path):
    result = smtool("cat", MODEL, path, status=2)
    assert result.stdout == "" and result.stderr.startswith("smtool: ")


def test_cat_of_a_damaged_tensor(tmp_path):
    bundle = Bundle(tmp_path / "m")
    entry = bundle.add("w", [True])
    bundle.write()
    bundle.corrupt(entry)
    assert "checksum" in smtool("cat", bundle.prefix, "variables/w/value.raw", status=1).stderr
    assert smtool("cat", "-o", "noverify", bundle.prefix, "variables/w/value.raw").data == b"\xfe"


def test_tags_option():
    assert ls(FIXTURES / "tf1-tag-sets", "signatures", "-o", "tags=serve+gpu") == ["gpu"]
    assert "gpu+serve" in smtool("ls", "-o", "tags=tpu", FIXTURES / "tf1-tag-sets", status=2).stderr


@pytest.mark.parametrize("arguments", [
    [], ["bogus"], ["info"], ["info", MODEL, MODEL], ["info", "--serving", MODEL], ["cat", MODEL],
    ["ls", "--bogus", MODEL], ["ls", "-o", "bogus", MODEL], ["check"]])
def test_usage_errors(arguments):
    result = smtool(*arguments, status=2)
    assert "usage: smtool" in result.stderr and result.stdout == ""


def test_help_and_version():
    assert "smtool check" in smtool("--help").stdout
    assert "smtool ls" in smtool("ls", "--help").stdout
    assert smtool("--version").stdout.startswith("smtool ")


@pytest.mark.parametrize("command", ["info", "ls", "check"])
def test_failed_output_is_an_error(command):
    with open("/dev/full", "wb") as full:
        assert "standard output" in smtool(command, MODEL, stdout=full, status=2).stderr


def test_needs_no_libfuse():
    libraries = subprocess.run(["ldd", BUILD / "smtool"], capture_output=True, text=True, check=True).stdout
    assert "libc.so" in libraries and "libfuse" not in libraries
