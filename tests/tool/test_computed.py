"""-o minus and -o average, and how the options for computed models go together."""
import json
import shutil

import numpy as np
import pytest

from support import hub
from support.arrays import write_safetensors
from support.bundle import Bundle, flip_byte, write_bundle
from support.computed import computed, facts, refusal, stored, write_adapter
from support.editing import edit
from support.findings import check, codes
from support.fixtures import FIXTURES
from support.programs import REPOSITORY, smtool
from support.torch_file import view_of, write_zip
from support.tree_reading import cat, ls, parse_tsv

RUN = REPOSITORY / "examples/run"
CONVERSIONS = FIXTURES / "conversions"


def require_same(found, wanted):
    assert {key: (value.dtype, value.shape, value.tobytes()) for key, value in found.items()} == \
        {key: (value.dtype, value.shape, value.tobytes()) for key, value in wanted.items()}


def mean_of(arrays):
    total = sum((array.astype(np.result_type(array, "d")) for array in arrays[1:]),
                arrays[0].astype(np.result_type(arrays[0], "d")))
    parts = total.reshape(-1).view("d") / len(arrays)
    return parts.view(total.dtype).reshape(total.shape).astype(arrays[-1].dtype)


def write_run(folder, steps):
    for step, arrays in enumerate(steps, 9):
        write_bundle(folder / f"ckpt-{step}", arrays)
    return folder


def test_a_difference_is_float32_unless_it_is_wider(tmp_path, draw):
    kinds = {"float16": "float32", "float32": "float32", "float64": "float64", "complex64": "complex64"}
    a, b = ({kind: (draw(70001) * (1 + 2j if "x" in kind else 1)).astype(kind) for kind in kinds}
            for _ in "ab")
    np.savez(tmp_path / "a.npz", **a, scalar=np.float32(3), empty=np.zeros((0, 2), "f"))
    np.savez(tmp_path / "b.npz", **b, scalar=np.float32(1), empty=np.zeros((0, 2), "f"))
    wanted = {kind: a[kind].astype(result) - b[kind].astype(result) for kind, result in kinds.items()}
    require_same(computed(f"minus={tmp_path}/b.npz", tmp_path / "a.npz"),
                 wanted | {"scalar": np.array(2, "f"), "empty": np.zeros((0, 2), "f")})


def test_a_difference_has_only_floats_with_a_namesake_and_lists_the_rest(tmp_path):
    write_bundle(tmp_path / "a", {"net/w": [3.0], "net/v": [2.0], "net/new": [1.0], "net/ids": [1, 2],
                                  "net/w/Adam": [5.0]})
    write_bundle(tmp_path / "b", {"net/w": [1.0], "net/v": [2.0], "net/old": [1.0], "net/ids": [1, 2],
                                  "net/w/Adam": [4.0]})
    option = f"minus={tmp_path}/b"
    found = computed(option, tmp_path / "a", "variables")
    assert {key: value.tolist() for key, value in found.items()} == {"net/w": [2], "net/v": [0]}
    unpaired = facts(option, tmp_path / "a", "No namesake")
    assert [line.split()[0] for line in unpaired] == ["net/new", "net/old"]
    assert facts(option, tmp_path / "a", "No floats") == ["net/ids (left out)"]
    assert facts(option, tmp_path / "a", "Minus") == [f"{tmp_path}/b"]
    assert "1 weight is left out" in smtool("info", "-o", option, tmp_path / "a").stderr


def test_a_namesake_is_found_under_another_key_or_prefix(write):
    twins = computed(f"minus={FIXTURES}/twin-tf1", FIXTURES / "twin-tf2")
    assert twins and not any(value.any() for value in twins.values())
    a, b = write({"bert.x.weight": [3], "bert.y.weight": [5]}), write({"x.weight": [1], "y.weight": [1]})
    assert computed(f"minus={b}", a) == {"bert.x.weight": [2], "bert.y.weight": [4]}


def test_another_shape_spoils_only_its_own_difference(write, dest):
    a, b = write({"table": np.ones((5, 2)), "w": [3]}), write({"table": np.ones((4, 2)), "w": [1]})
    assert smtool("show", "-o", f"minus={b}", a, "w").stdout == "[2.]\n"
    for command in ("cat", a, "npy/table.npy"), ("edit", a, dest / "d.npz"):
        message = smtool(*command, "-o", f"minus={b}", status=None)
        assert message.status
        assert "tensor table is float32 [5,2]" in message.stderr and "[4,2]" in message.stderr
    assert "such as table" in refusal(f"minus={write({'other': [1]})}", a)


def test_a_difference_undoes_quantization():
    a, b = CONVERSIONS / "cnn-int8.tflite", FIXTURES / "gguf/llama-q4_k_m.gguf"
    for model in a, b:
        found = computed(f"minus={model}", model)
        assert found.keys() == {key for key, value in stored(model).items() if value.dtype.kind == "f"}
        assert all(value.dtype == "float32" and not value.any() for value in found.values())


@pytest.mark.parametrize("option, count", [("average", 4), ("average=3", 3), ("average=1", 1)])
def test_floats_are_summed_in_float64_and_the_rest_is_the_last_ones(tmp_path, draw, option, count):
    kinds = "float16", "float32", "float64", "complex64"
    steps = [{kind: (draw(3, 11001) * (1 - 3j if "x" in kind else 1)).astype(kind) for kind in kinds}
             | {"global_step": np.array(step), "w/Adam": draw(2)} for step in range(4)]
    found = computed(option, write_run(tmp_path, steps), "variables")
    wanted = {key: mean_of([step[key] for step in steps[-count:]]) for key in steps[0]}
    require_same(found, wanted | {"global_step": np.array(3)})
    assert facts(option, tmp_path, "Mean of")[0].endswith("ckpt-12")


def test_an_average_of_checkpoints_keeps_their_objects(dest):
    run = dest / "run"
    shutil.copytree(RUN, run, ignore=shutil.ignore_patterns("ckpt-1[0-2]*", "checkpoint"))
    edit("-o", "average=2", run, dest / "mean")
    steps = [stored(run / f"ckpt-{step}", "variables") for step in (8, 9)]
    require_same(stored(dest / "mean", "variables"),
                 {key: mean_of([step[key] for step in steps]) if value.dtype.kind == "f" else value
                  for key, value in steps[1].items()})
    for path in "variables/_CHECKPOINTABLE_OBJECT_GRAPH/value.raw", "shapes.tsv":
        assert smtool("cat", dest / "mean", path).data == smtool("cat", run / "ckpt-9", path).data


def test_an_average_keeps_partitions(tmp_path):
    for step in 1, 2:
        bundle = Bundle(tmp_path / f"ckpt-{step}")
        bundle.add_sliced("w", np.arange(8, dtype="f").reshape(4, 2) * step,
                          [[(0, 1), (0, 2)], [(1, 3), (0, 2)]])
        bundle.write()
    edit("-o", "average", tmp_path, tmp_path / "out/mean")
    assert np.array_equal(stored(tmp_path / "out/mean")["w"], np.arange(8).reshape(4, 2) * 1.5)
    assert "1 partitioned" in cat(tmp_path / "out/mean", "summary.txt")


def test_an_average_of_saved_models_is_one_whose_copies_follow(tmp_path, dest):
    first = FIXTURES / "keras3-export"
    name, old = next(iter(stored(first).items()))
    np.save(tmp_path / "new.npy", old + 2)
    shutil.copytree(first, tmp_path / "run/1")
    edit(first, f"{tmp_path}/run/2/", "--set", f"{name}={tmp_path}/new.npy")
    assert ls(tmp_path / "run", "signatures", "-o", "average") == ls(first, "signatures")
    edit("-o", "average", tmp_path / "run", f"{dest}/mean/")
    assert np.array_equal(stored(dest / "mean")[name], mean_of([old, old + 2]))
    assert cat(dest / "mean", "shapes.tsv") == cat(first, "shapes.tsv")


def test_an_average_of_frozen_graphs_leaves_the_old_values_behind(tmp_path, dest):
    for version in "1", "2":
        shutil.copytree(FIXTURES / "no-variables", tmp_path / "run" / version)
    assert ls(tmp_path / "run/2", "meta_graphs") and not ls(tmp_path / "run", "meta_graphs", "-o", "average")
    edit("-o", "average", tmp_path / "run", f"{dest}/mean/", status=2)
    require_same(computed("average", tmp_path / "run"), stored(tmp_path / "run/2"))


def test_an_average_of_a_trainers_run_is_a_folder_again(tmp_path, dest):
    for step in 2, 10, 30:
        hub.write_step(tmp_path / "run", step)
    edit("-o", "average=2", tmp_path / "run", f"{dest}/mean/")
    assert hub.mark_of(dest / "mean") == 20 and (dest / "mean/config.json").exists()


def test_only_state_may_be_missing_from_an_earlier_checkpoint(tmp_path):
    write_run(tmp_path / "a", [{"w": [1.0]}, {"w": [2.0], "w/Adam": [7.0]}])
    assert computed("average", tmp_path / "a", "variables") == {"w": [1.5], "w/Adam": [7]}
    assert facts("average", tmp_path / "a", "Not averaged")[0].startswith("w/Adam")
    for number, (steps, cause) in enumerate([
            ([{"w": [1.0]}, {"w": [2.0], "v": [1.0]}], "weight v is in"),
            ([{"w": [1.0], "v": [1.0]}, {"w": [2.0]}], "weight v is in"),
            ([{"w": [1.0, 1.0]}, {"w": [2.0]}], "tensor w is float"),
            ([{"w": [1]}, {"w": [2.0]}], "tensor w is float")]):
        assert cause in refusal("average", write_run(tmp_path / str(number), steps))


def test_an_average_needs_as_many_sound_checkpoints(tmp_path):
    run = write_run(tmp_path, [{"w": [1.0]}] * 3)
    assert "has 3 checkpoints" in refusal("average=4", run)
    assert "is one checkpoint" in refusal("average", run / "ckpt-10")
    (run / "ckpt-9.index").write_bytes(b"")
    assert "ckpt-9" in refusal("average", run)
    assert computed("average=2", run) == {"w": [1]}


@pytest.mark.parametrize("victim", [9, 10])
@pytest.mark.parametrize("option, model", [("average", "."), ("minus=ckpt-9", "ckpt-10"),
                                           ("average,layout=pytorch", ".")])
def test_damage_in_any_source_fails_the_result(tmp_path, dest, victim, option, model):
    run = write_run(tmp_path / "run", [{"dense/kernel": np.ones((3, 2), "f")}] * 2)
    shard = f"ckpt-{victim}.data-00000-of-00001"
    flip_byte(run / shard, 5)
    for command in ("cat", model, "export/weights.npz"), ("edit", model, dest / "out.npz"), ("check", model):
        result = smtool(*command, "-o", option, cwd=run, status=1)
        assert shard in result.stderr + result.stdout
    assert list(dest.iterdir()) == []
    smtool("cat", "-o", f"{option},noverify", model, "export/weights.npz", cwd=run)


def test_a_lost_shard_of_any_source_is_no_smaller_model(tmp_path):
    whole, cut = hub.write_shards(tmp_path / "whole"), hub.write_shards(tmp_path / "cut")
    (cut / "model-00002-of-00002.safetensors").unlink()
    for a, b in (whole, cut), (cut, whole):
        assert "model-00002-of-00002" in refusal(f"minus={b}", a)


def test_no_output_replaces_any_source(tmp_path):
    base, other = hub.write_model(tmp_path / "base"), hub.write_model(tmp_path / "other")
    lora = write_adapter(tmp_path / "lora", {"lm_head": (np.ones((2, 8)), np.ones((12, 2)))})
    for step in 1, 2:
        hub.write_step(tmp_path / "run", step)
    for option, model, source in [
            (f"minus={other}", base, other / "model.safetensors"),
            (f"adapter={lora}", base, lora / "adapter_model.safetensors"),
            ("average", tmp_path / "run", tmp_path / "run/checkpoint-1/model.safetensors")]:
        before = source.read_bytes()
        edit("--force", "-o", option, model, source, status=2)
        edit("--force", "-o", option, model, f"{source.parent}/", status=2)
        smtool("cp", "-o", option, model, "export/weights.safetensors", source, status=2)
        assert source.read_bytes() == before


def test_the_options_apply_in_one_order_however_they_are_given(tmp_path, draw):
    for step in 1, 3:
        hub.write_step(tmp_path / "run", step)
    down, up = draw(2, 8), draw(12, 2)
    lora = write_adapter(tmp_path / "lora", {"lm_head": (down, up)})
    options = [f"minus={tmp_path}/run/checkpoint-1", f"adapter={lora}", "average"]
    found = computed(",".join(options), tmp_path / "run")
    require_same(computed(",".join(reversed(options)), tmp_path / "run"), found)
    assert np.allclose(found["lm_head.weight"], 2 * up @ down, atol=1e-5) and (found[hub.MARK] == 1).all()
    assert all(facts(",".join(options), tmp_path / "run", label) for label in ("Mean of", "Merged", "Minus"))


def test_a_comparison_computes_only_its_first_model(write):
    three, two, one = write({"w": [3, 6]}), write({"w": [2, 4]}), write({"w": [1, 2]})
    for command in "diff", "match":
        smtool(command, "-o", f"minus={one}", three, two)
        smtool(command, "-o", f"minus={one}", two, three, status=1)


def test_check_reads_the_computed_model(write):
    a = write({"w": [np.inf, 1]})
    assert "not_finite" in codes(check("-o", f"minus={a}", write({"w": [1, 1]}), status=0))


def test_tied_weights_stay_tied_only_if_they_are_in_every_source(tmp_path):
    table = np.ones((3, 2), "f")
    tied = write_zip(tmp_path / "tied.pt", {name: view_of(table, "0", table) for name in "ab"}, {"0": table})
    edit(tied, tmp_path / "apart.npz")

    def tied_parameters(*arguments):
        return json.loads(smtool("info", "--json", *arguments).stdout)["tied_weight_parameters"]

    assert tied_parameters("-o", f"minus={tied}", tied) == tied_parameters(tied) > 0
    assert tied_parameters("-o", f"minus={tmp_path}/apart.npz", tied) == 0


def test_the_checksums_in_the_table_are_those_of_the_computed_values(tmp_path):
    run = write_run(tmp_path / "run", [{"w": np.float32([1])}, {"w": np.float32([3])}])
    write_safetensors(tmp_path / "two.safetensors", {"w": [2]})
    found, = parse_tsv(cat(run, "variables.tsv", "-o", "average"))
    assert found["crc32c"] == parse_tsv(cat(tmp_path / "two.safetensors", "variables.tsv"))[0]["crc32c"]
    smtool("diff", "--quick", "-o", "average", run, run / "ckpt-10", status=1)


@pytest.mark.parametrize("arguments, cause", [
    (["info", "-o", "average=0"], "no number of checkpoints"), (["info", "-o", "average=x"], "no number"),
    (["info", "-o", "layout=jax"], "give -o layout=pytorch"), (["info", "-o", "minus"], "needs a model"),
    (["info", "-o", "adapter="], "needs a folder"),
    (["info", "-o", "adapter=a", "-o", "adapter=b"], "only once"),
    (["info", "-o", "adapter=a,layout=pytorch"], "leave out -o layout"),
    (["ls", "-o", "all,average"], "-o all"),
    (["history", "-o", "average"], "as they are saved"),
    (["check", "--serving", "-o", "average"], "smtool edit"),
    (["info", "-o", "minus=nowhere"], "nowhere")])
def test_what_means_nothing_is_refused(arguments, cause):
    assert cause in smtool(*arguments, RUN, status=2).stderr
