"""smtool diff --outline and --shapes"""
import json
import shlex

import numpy as np
import pytest

from support import torch_file
from support.bundle import write_bundle
from support.fixtures import FIXTURES
from support.keras import layer, sequential, write_keras
from support.object_graph import VALUE, Node, object_graph
from support.people import lines, on_terminal, transformer, width, words
from support.programs import smtool
from support.torch_file import write_state_dict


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
        "86 tensors: 48 changed, 1 of another shape, 1 added, 36 equal. 1 has new NaN or Inf. "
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


@pytest.mark.parametrize("beside", [{"optimizer/state/0/exp_avg": [1.0]}, {"rng": [1.0, 2.0], "step": 5},
                                    transformer(prefix="ema/", vocabulary=21)])
def test_the_command_leaves_out_what_a_trainer_adds(write, dest, beside):
    a = write(transformer(prefix="model/") | beside)
    b = write(transformer())
    smtool(*shlex.split(lines("diff", "--shapes", a, b, status=1)[1])[1:], cwd=dest)
    smtool("diff", dest / "renamed.safetensors", b)


@pytest.mark.parametrize("old", ["old/", ""])
def test_the_command_keeps_a_checkpoint_one(tmp_path, dest, old):
    for name, scope in ("a", old), ("b", "new/"):
        write_bundle(tmp_path / name, {f"{scope}fc/kernel": [1.0], f"{scope}fc/bias": [2.0],
                                       "beta1_power": 0.9, "global_step": 3})
    smtool(*shlex.split(lines("diff", "--shapes", tmp_path / "a", tmp_path / "b", status=1)[1])[1:], cwd=dest)
    smtool("diff", dest / "renamed.ckpt", tmp_path / "b")


@pytest.mark.parametrize("prefix, beside, obstacle", [("module.", {"embed_tokens.weight": [1]}, "both ways"),
                                                      ("lr=1.", {}, "equals sign")])
def test_no_command_is_given_that_would_fail(write, prefix, beside, obstacle):
    report = lines("diff", "--shapes", write(transformer(prefix=prefix) | beside), write(transformer()),
                   status=1)
    assert obstacle in report[0] and report[1] == ""


def test_objects_are_restored_by_their_attributes(tmp_path):
    def save(file, attribute, scope):
        keys = {f"{attribute}/fc/{name}{VALUE}": f"{scope}fc/{name}" for name in "wb"}
        nodes = [Node({attribute: 1}), Node({"fc": 2}), Node({"w": 3, "b": 4}),
                 *(Node(attributes={key: name}) for key, name in keys.items())]
        write_bundle(tmp_path / file, dict.fromkeys(keys, [1.0]) | object_graph(nodes))
        return tmp_path / file

    net, model, tower = save("a", "net", ""), save("b", "model", ""), save("c", "model", "tower/")
    report = lines("diff", "--shapes", net, model, status=1)
    assert '"net/" in A, and with "model/" in B' in report[0] and report[1] == ""
    assert lines("diff", "--shapes", tower, model) == ["All 2 weights agree in path and shape."]
    smtool("diff", "--shapes", "--match", "name", net, model)


def test_keras_3_loads_by_position(tmp_path):
    a, b = (write_keras(tmp_path / f"{name}.keras", sequential(layer("Dense", name, use_bias=False)),
                        {"layers/dense/vars/0": np.ones((2, 2), np.float32)}) for name in "ab")
    assert lines("diff", "--shapes", a, b) == ["1 weight agrees in path and shape."]
    smtool("diff", "--shapes", "--match", "name", a, b, status=1)


def test_buffers(write):
    def with_ids(length):
        return write_state_dict(write({}), transformer() | {"position_ids": np.arange(length)})

    assert words("diff", "--shapes", with_ids(8), with_ids(16), status=1)[0] == (
        "shape position_ids [8] in A, [16] in B")
    report = words("diff", "--shapes", with_ids(8), write(transformer()))
    assert report[0] == "unexpected position_ids [8] in A; no weight" and "strict load" in report[1]


def test_a_pointer_is_no_shard(tmp_path):
    write_bundle(tmp_path / "m", {"w": [1.0]})
    (tmp_path / "m.data-00000-of-00001").write_text(
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 8\n")
    for option in "--shapes", "--quick":
        assert "git lfs pull" in smtool("diff", option, tmp_path / "m", tmp_path / "m", status=2).stderr


def test_a_counter_does_not_lead_the_outline(write):
    report = words("diff", "--outline", write({"a.w": [1], "b.w": [1, 1], "global_step": 1}),
                   write({"a.w": [2], "b.w": [3, 3], "global_step": 100}), status=1)
    assert [line.split()[1] for line in report[:3]] == ["b.w", "a.w", "global_step"]
    assert report[-1].endswith("The largest drift is 2, in b.w.")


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
    assert "skeleton second" in lines("diff", "--shapes", skeleton, write(transformer(prefix="m.")),
                                      status=1)[0]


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
