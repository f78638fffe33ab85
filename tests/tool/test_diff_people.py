"""smtool diff --outline and --shapes"""
import json
import shlex

import numpy as np
import pytest

from support import torch_file
from support.bundle import write_bundle
from support.fixtures import FIXTURES
from support.people import lines, on_terminal, transformer, width, words
from support.programs import smtool


@pytest.fixture
def tuned(write):
    a = transformer()
    b = {name: values * (1.5 if "q_proj" in name else 1.1 if "mlp" in name else 1)
         for name, values in a.items()}
    b["layers.10.self_attn.q_proj.weight"] *= 2
    b["layers.7.mlp.up_proj.weight"][0, 0] = np.nan
    return write(a), write(b | {"head.weight": np.ones((2, 4)), "embed_tokens.weight": np.ones((21, 4))})


def test_the_outline(tuned):
    assert words("diff", "--outline", *tuned, status=1)[:2] == [
        "changed layers.7.mlp.up_proj.weight 1 new NaN",
        "changed layers.{0..11}.self_attn.q_proj.weight drift 0.5 to 2"]
    assert sorted(words("diff", "--outline", *tuned, status=1)[2:5]) == [
        "changed layers.{0..11}.mlp.down_proj.weight drift 0.1",
        "changed layers.{0..11}.mlp.gate_proj.weight drift 0.1",
        "changed layers.{0..6,8..11}.mlp.up_proj.weight drift 0.1"]
    assert words("diff", "--outline", *tuned, status=1)[5:] == [
        "shape embed_tokens.weight [20,4] -> [21,4]",
        "added head.weight float32 [2,4]",
        "86 tensors: 48 changed, 1 of another shape, 1 added, 36 equal. "
        "The largest drift is 2, in layers.10.self_attn.q_proj.weight."]


def test_a_terminal_gets_the_outline_and_a_pipe_the_lines(tuned):
    piped = smtool("diff", *tuned, status=1).stdout
    assert len(piped.splitlines()) == 50
    assert on_terminal("diff", "--lines", *tuned) == piped
    outline = on_terminal("diff", *tuned, columns=60).splitlines()
    assert len(outline) < 16 and max(map(width, outline)) <= 60


def test_the_total_claims_only_what_was_shown(write):
    a = write(transformer())
    assert lines("diff", "--outline", a, a) == ["All 85 tensors are equal."]
    assert lines("diff", "--outline", "--atol", "1", a, a) == [
        "All 85 tensors are equal within the tolerance."]
    assert lines("diff", a, a) == []
    cut = write(transformer())
    cut.write_bytes(cut.read_bytes()[:-4])
    assert lines("diff", "--outline", a, cut, status=2)[-1] == (
        "85 tensors: 1 unreadable, 84 equal. A model is not whole, and so equals no other.")


def test_the_outline_gives_names_for_keys():
    run = FIXTURES.parents[1] / "examples/run"
    assert any(line.startswith("changed net/head/kernel drift")
               for line in words("diff", "--outline", run / "ckpt-1", run / "ckpt-2", status=1))


def test_names_pair_without_a_dotted_scope(write):
    assert "module._orig_mod." in smtool("diff", "--match", "name", write(transformer()),
                                         write(transformer(prefix="module._orig_mod."))).stderr
    smtool("diff", "--match", "name", write({"a.weight": [1]}), write({"b.weight": [1]}), status=1)


def test_why_it_will_not_load(write):
    a = write(transformer() | {"pooler.weight": np.ones(3), "fc.weight": np.ones((2, 3))})
    b = write(transformer(13, "model.", vocabulary=25) | {"model.fc.weight": np.ones((3, 2))})
    report = words("diff", "--shapes", a, b, status=1)
    assert report[:5] == [
        '86 names start with "model." in B, and not in A. This mends them:',
        f"smtool edit {a} renamed.safetensors --rename '=model.'", "",
        "shape model.embed_tokens.weight [20,4] in A, [25,4] in B",
        "shape model.fc.weight [2,3] in A, [3,2] in B: transposed"]
    assert "missing model.layers.12.mlp.{gate,up}_proj.weight [6,4] in B" in report
    assert report[-2:] == [
        "unexpected pooler.weight [3] in A",
        "Once renamed, 84 weights agree in name and shape; 2 of another shape; 7 missing from A; "
        "1 unexpected by B."]


@pytest.mark.parametrize("head", [{}, {"head.weight": [1.0]}], ids=["bare", "with a head"])
@pytest.mark.parametrize("old, new", [
    ("module.", ""), ("", "bert."), ("net.", "base_model.model."), ("state_dict/", "model."),
    ("module.", "tower/"), ("ckpt/_orig_mod.", ""), ("it's $a*.", "b c."),
    ("model.", "model.language_model.")])
def test_the_command_mends_the_names(write, dest, old, new, head):
    a, b = write(transformer(prefix=old) | head), write(transformer(prefix=new) | head)
    report = json.loads(smtool("diff", "--shapes", "--json", a, b, status=1).stdout)
    assert (report["agree"], report["weights"]) == (False, [])
    assert (report["prefix"]["a"], report["prefix"]["b"]) == (old, new)
    smtool(*shlex.split(report["prefix"]["command"])[1:], cwd=dest)
    smtool("diff", dest / "renamed.safetensors", b)
    smtool("diff", "--shapes", "--match", "name", a, b)


def test_the_command_leaves_out_an_optimizer(write, dest):
    a = write(transformer(prefix="model/") | {"optimizer/state/0/exp_avg": [1.0]})
    b = write(transformer())
    smtool(*shlex.split(lines("diff", "--shapes", a, b, status=1)[1])[1:], cwd=dest)
    smtool("diff", dest / "renamed.safetensors", b)


def test_the_command_keeps_a_checkpoint_one(tmp_path, dest):
    for name, scope in ("a", "old"), ("b", "new"):
        write_bundle(tmp_path / name, {f"{scope}/fc/kernel": [1.0], f"{scope}/fc/bias": [2.0]})
    smtool(*shlex.split(lines("diff", "--shapes", tmp_path / "a", tmp_path / "b", status=1)[1])[1:], cwd=dest)
    smtool("diff", dest / "renamed.ckpt", tmp_path / "b")


def test_few_names_make_no_prefix(write):
    shared = transformer(layers=2)
    report = lines("diff", "--shapes", write(shared | {"old.fc.w": [1]}), write(shared | {"new.fc.w": [1]}),
                   status=1)
    assert [line.split()[:2] for line in report[:2]] == [["missing", "new.fc.w"], ["unexpected", "old.fc.w"]]


def test_a_skeleton_serves_and_values_do_not_count(write, tmp_path):
    arrays = transformer()
    dtype = torch_file.named("torch.bfloat16")
    skeleton = torch_file.write_zip(tmp_path / "skeleton.pt", {
        name: torch_file.call("torch._utils._rebuild_meta_tensor_no_storage", dtype,
                              values.shape, (1,) * values.ndim, False) for name, values in arrays.items()})
    assert lines("diff", "--shapes", write(arrays), skeleton) == ["All 85 weights agree in name and shape."]


def test_a_cut_model_agrees_with_none(write):
    a, b = write(transformer()), write(transformer())
    a.write_bytes(a.read_bytes()[:-4])
    assert "not whole" in lines("diff", "--shapes", a, b, status=2)[-1]
    assert not json.loads(smtool("diff", "--shapes", "--json", a, b, status=2).stdout)["agree"]


@pytest.mark.parametrize("options", ["--shapes --graph", "--shapes --atol=1", "--outline --json",
                                     "--outline --lines"])
def test_options_that_contradict_are_refused(write, options):
    model = write({"w": [1]})
    assert smtool("diff", *options.split(), model, model, status=2).stdout == ""


def test_history_folds_long_lists(write):
    a = transformer()
    b = {name: values + ("q_proj" in name) for name, values in a.items()}
    assert "layers.{0..11}.mlp.* 36 weights" in words("history", write(a), write(b))
