"""The recipes and the C program in examples/."""
import os
import re
import subprocess

import numpy as np
import pytest

from support import gguf, hub
from support.bundle import flip_byte, write_bundle
from support.computed import write_adapter
from support.fixtures import EXAMPLE_MODEL, FIXTURES
from support.programs import BUILD, REPOSITORY, require_no_sanitizer_report, run, smtool
from support.tensor import Sparse
from support.view_readers import FIGURES, parse_safetensors

EXAMPLES = REPOSITORY / "examples"
RECIPES = sorted(path.name for path in EXAMPLES.iterdir() if path.is_file() and os.access(path, os.X_OK))
ADAM = FIXTURES / "keras-adam-checkpoint"


@pytest.fixture
def call(tmp_path):
    """Runs a recipe or git in tmp_path, and requires that it leaves no temporary file or mount."""
    scratch = tmp_path / "temporary files"
    scratch.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment.update(PATH=f"{BUILD}:{EXAMPLES}:{os.environ['PATH']}", TMPDIR=str(scratch),
                       GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")

    def call(*command, status=0):
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True,
                                timeout=60)
        require_no_sanitizer_report(result.stderr)
        assert result.returncode == status, result.stderr
        assert list(scratch.iterdir()) == []
        return result

    return call


def rows(result):
    return [line.split("\t") for line in result.stdout.splitlines()]


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe_is_documented_and_explains_its_arguments(call, recipe):
    assert f"`{recipe} " in (EXAMPLES / "README.md").read_text()
    assert call(recipe, status=2).stderr.startswith(f"usage: {recipe} ")


@pytest.mark.parametrize("recipe, more", [
    ("changed-weights", [ADAM]), ("changed-weights", [ADAM, "w"]), ("find-nans", []),
    ("count-parameters", []), ("export-weights", ["w.npz"]), ("layer-history", ["w"])])
def test_a_missing_model_is_an_error(call, recipe, more):
    result = call(recipe, "nowhere", *more, status=2)
    assert result.stdout == "" and "nowhere" in result.stderr


def test_check_conversions_names_only_what_broke(call):
    model, good, bad = (FIXTURES / "conversions" / name
                        for name in ("cnn.keras", "cnn-int8.tflite", "cnn-port.safetensors"))
    passed = f"{good}: All 9 weights arrived, in the right place."
    assert call("check-conversions", model, good).stdout.splitlines() == [passed]
    problem, *sentences = call("check-conversions", model, bad, good, status=1).stdout.splitlines()
    assert problem.split()[:3] == ["wide/kernel", "4.weight", "suspect"]
    assert sentences == [f"{bad}: 1 of 9 weights did not arrive intact: 1 suspect.", passed]
    assert "nowhere" in call("check-conversions", model, "nowhere", bad, status=2).stderr


def test_check_conversions_names_misplaced_weights_at_any_width(call, tmp_path):
    hub.write_weights(tmp_path / "m.safetensors", gguf.llama())
    gguf.write_model(tmp_path / "m.gguf", gguf.converted(gguf.llama(), reorders=False))
    result = call("env", "COLUMNS=30", "check-conversions", "m.safetensors", "m.gguf", status=1)
    *problems, sentence = result.stdout.splitlines()
    assert [line.split()[2] for line in problems] == ["misplaced"] * 4
    assert sentence == "m.gguf: 4 of 21 weights did not arrive intact: 4 misplaced."


def test_the_transcripts_in_the_readme_are_true(call, tmp_path):
    for name in "examples", "tests":
        (tmp_path / name).symlink_to(REPOSITORY / name)
    blocks = re.findall(r"```console\n(.*?)```", (EXAMPLES / "README.md").read_text(), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks), re.MULTILINE)
    assert steps
    for command, output in steps:
        assert call("sh", "-c", command).stdout.split() == output.split(), command


def test_where_it_changed_ranks_the_weights(call, tmp_path):
    write_bundle(tmp_path / "base", {"a": [1.0, 1.0], "b": [1.0, 1.0], "c": [1.0]})
    write_bundle(tmp_path / "tuned", {"a": [1.0, 3.0], "b": [7.0, 9.0], "c": [1.0]})
    ranked = rows(call("where-it-changed", "base", "tuned", "page.html"))
    assert [(float(size), name) for size, name in ranked] == [(10, "b"), (2, "a"), (0, "c")]
    assert "Minus" in (tmp_path / "page.html").read_text()


def test_average_checkpoints_stops_at_a_run_that_diverged(call, tmp_path):
    call("average-checkpoints", EXAMPLES / "run", "3", "mean.npz", status=1)
    for step in 1, 2, 4:
        write_bundle(tmp_path / f"run/ckpt-{step}", {"w": [float(step)]})
    call("average-checkpoints", "run", "2", "mean.npz")
    assert np.load(tmp_path / "mean.npz")["w"] == [3]


def test_merge_adapter_merges_and_then_checks(call, tmp_path):
    hub.write_model(tmp_path / "base")
    write_adapter(tmp_path / "lora", {"lm_head": (np.ones((2, 8)), np.ones((12, 2)))})
    assert "weights arrived" in call("merge-adapter", "base", "lora", "merged").stdout
    assert "unmerged" in call("merge-adapter", "base", "lora", "base", status=1).stdout


def test_port_to_pytorch_prints_the_modules(call, tmp_path):
    model = FIXTURES / "conversions/cnn.keras"
    assert call("port-to-pytorch", model, "port.safetensors").stdout.startswith("self.stem = nn.Conv2d(")
    smtool("match", model, tmp_path / "port.safetensors")


def test_changed_weights_lists_tensors_and_then_elements(call, tmp_path):
    write_bundle(tmp_path / "old one", {"same": [1.0], "a/w": [1.0, 2.0, 3.0], "global_step": 1})
    write_bundle(tmp_path / "new one", {"same": [1.0], "a/w": [1.0, 2.5, 3.0], "global_step": 2})
    lines = call("changed-weights", "old one", "new one", status=1).stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["changed", "a/w"]]
    lines = call("changed-weights", "old one", "new one", "a/w", status=1).stdout.splitlines()
    assert [(side, index, float(value)) for side, index, value in map(str.split, lines[1::2])] == [
        ("<", "1", 2), (">", "1", 2.5)]
    assert call("changed-weights", "old one", "new one", "same").stdout == ""


def test_find_nans(call, tmp_path):
    write_bundle(tmp_path / "m", {"clean": [0.0], "a b": [np.nan, np.nan, 1], "c": [-np.inf], "s": [b"nan"]})
    assert rows(call("find-nans", "m", status=1)) == [["a b", "2 NaN", "0 Inf"], ["c", "0 NaN", "1 Inf"]]
    assert call("find-nans", EXAMPLE_MODEL).stdout == ""


def test_recipes_go_by_name_and_not_by_key(call):
    before, after = EXAMPLES / "run/ckpt-10", EXAMPLES / "run/ckpt-11"
    assert rows(call("find-nans", after, status=1)) == [
        ["net/hidden/bias", "8 NaN", "0 Inf"], ["net/hidden/kernel", "64 NaN", "0 Inf"]]
    assert [line.split()[1] for line in call("changed-weights", before, after, status=1).stdout.splitlines()
            if line.startswith("changed")] == [
        "net/head/bias", "net/head/kernel", "net/hidden/bias", "net/hidden/kernel"]
    assert call("changed-weights", before, after, "net/hidden/bias", status=1).stdout.count("nan") == 8
    assert rows(call("count-parameters", after)) == [
        ["9", "net/head"], ["72", "net/hidden"], ["40", "net/stem"], ["121", "total"]]


def test_count_parameters_knows_the_dots_of_pytorch(call, tmp_path):
    np.savez(tmp_path / "m.npz", **{"net.0.weight": np.ones((2, 3)), "net.0.bias": np.ones(2)})
    assert rows(call("count-parameters", "m.npz")) == [["8", "net.0"], ["8", "total"]]


def test_find_nans_does_not_call_a_damaged_model_clean(call, tmp_path):
    write_bundle(tmp_path / "m", {"w": [1.0]})
    flip_byte(tmp_path / "m.data-00000-of-00001", 0)
    assert "checksum" in call("find-nans", "m", status=2).stderr


def test_export_weights_goes_by_the_extension(call, tmp_path):
    call("export-weights", ADAM, "w.safetensors")
    call("export-weights", ADAM, "w.npz")
    call("export-weights", ADAM, "w.h5", status=2)
    data = (tmp_path / "w.safetensors").read_bytes()
    with np.load(tmp_path / "w.npz") as arrays:
        assert arrays["my_dense_1/kernel"].shape == (784, 4)
        assert {name: array.tobytes() for name, array in arrays.items()} == {
            name: data[member.start:member.end] for name, member in parse_safetensors(data).items()}


def test_count_parameters_leaves_out_the_optimizer(call):
    assert rows(call("count-parameters", ADAM)) == [
        ["3140", "my_dense_1"], ["50", "my_dense_2"], ["3190", "total"]]


def test_count_parameters_counts_past_32_bits(call, tmp_path):
    write_bundle(tmp_path / "m", {"embedding": Sparse("int8", [5_000_000_001])})
    assert rows(call("count-parameters", "m")) == [["5000000001", "embedding"], ["5000000001", "total"]]


def test_layer_history_is_in_order_of_step(call, tmp_path):
    for step in (9, 10, 100):
        write_bundle(tmp_path / f"my run/ckpt-{step}", {"dense/kernel": [3.0 * step, 4.0 * step]})
    header, *history = rows(call("layer-history", "my run", "dense/kernel"))
    assert header == ["checkpoint", *FIGURES]
    assert [(row[0], float(row[-1])) for row in history] == [
        ("ckpt-9", 45), ("ckpt-10", 50), ("ckpt-100", 500)]
    assert "dense/typo" in call("layer-history", "my run", "dense/typo", status=2).stderr
    flip_byte(tmp_path / "my run/ckpt-10.data-00000-of-00001", 0)
    _, *history = rows(call("layer-history", "my run", "dense/kernel", status=2))
    assert [row[0] for row in history] == ["ckpt-9"]


def test_git_shows_the_tensors_that_changed_in_any_revision(call, tmp_path):
    def save(**tensors):
        write_bundle(tmp_path / "m", {"same": [1.0], "vocabulary": [b"a", b"b"], **tensors})

    def commit():
        call("git", "add", ".")
        call("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "Save")

    def changed(*revisions):
        result = call("git", "diff", *revisions, "--", "m.index")
        assert result.stderr == ""
        return [row[0] for row in rows(result) if row[0][0] in "+-" and len(row) == 5]

    call("git", "init")
    call("git", "config", "diff.checkpoint.textconv", "git-textconv")
    (tmp_path / ".gitattributes").write_text("*.index diff=checkpoint\n")
    save(w=[1.0])
    commit()
    save(w=[2.0], x=[1])
    assert changed() == ["-w", "+w", "+x"]
    commit()
    save(w=[3.0])
    commit()
    assert changed("HEAD~2", "HEAD~1") == ["-w", "+w", "+x"]


def test_the_git_driver_shows_what_a_lone_graph_computes(call, tmp_path):
    (tmp_path / "a1B2_saved_model.pb").write_bytes((FIXTURES / "keras3-export/saved_model.pb").read_bytes())
    result = call("git-textconv", "a1B2_saved_model.pb")
    computation = smtool("cat", FIXTURES / "keras3-export", "signatures/serve/computation.txt").stdout
    assert f"# meta_graphs/serve/signatures/serve\n{computation}" in result.stdout
    assert "init_op" not in result.stdout and result.stderr == ""
    assert "MatMul\t1" in call("git-textconv", FIXTURES / "frozen/model.pb").stdout


@pytest.mark.parametrize("file, expected", [
    ("cnn.keras", ["stem/kernel\tfloat32", "# layers/norm/config.json"]),
    ("cnn-port.safetensors", ["0.weight\tfloat32"]),
    ("../frozen/model.pb", ["dense/kernel\tfloat32"]),
])
def test_the_git_driver_shows_the_tensors_of_other_formats(call, file, expected):
    result = call("git-textconv", FIXTURES / "conversions" / file)
    assert all(text in result.stdout for text in expected) and result.stderr == ""


@pytest.mark.parametrize("folder, pattern", [("onnx", "*.onnx"), ("tflite", "*.tflite"), ("pytorch", "*.pt"),
                                             ("numpy", "*.npz"), ("tfjs", "model.json"),
                                             ("safetensors", "types.*")])
def test_the_git_driver_gives_the_same_for_a_revision_without_its_folder(call, tmp_path, folder, pattern):
    model = min((FIXTURES / folder).rglob(pattern))
    (tmp_path / f"a1B2_{model.name}").write_bytes(model.read_bytes())
    shown = call("git-textconv", model).stdout
    assert shown.count("\n") > 1 and call("git-textconv", f"a1B2_{model.name}").stdout == shown


def test_the_git_driver_explains_a_file_that_is_no_index(call, tmp_path):
    (tmp_path / "m.index").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "LFS" in call("git-textconv", "m.index", status=2).stderr


@pytest.mark.parametrize("model", [EXAMPLE_MODEL, FIXTURES / "frozen"], ids=lambda path: path.name)
def test_the_c_example_agrees_with_variables_tsv(model):
    assert rows(run("examples/list_tensors", model)) == [
        [path, role, dtype, shape]
        for path, dtype, shape, _, _, role, *_ in rows(smtool("cat", model, "variables.tsv"))[1:]]


def test_the_c_example_prints_the_message_of_the_library(tmp_path):
    assert "nowhere" in run("examples/list_tensors", tmp_path / "nowhere", status=1).stderr
